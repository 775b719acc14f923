"""Objects as the modules return them."""

from __future__ import annotations

from ..kube.objects import Json, dig, key_of, labels_of, name_of
from ..kube.shapes import GameServer, Object
from ..names import FLEET_LABEL
from .states import node_of, state_of

_NAMES_SHOWN = 10


def presentable(obj: Object) -> Json:
    """The whole object but for `managedFields`, which kubectl also hides."""
    return obj | {"metadata": {key: value for key, value in obj["metadata"].items() if key != "managedFields"}}


def server_summary(server: GameServer) -> Json:
    return {
        "name": name_of(server),
        "namespace": key_of(server)[0],
        "state": state_of(server),
        "fleet": labels_of(server).get(FLEET_LABEL, ""),
        "node_name": node_of(server),
        "address": dig(server, "status", "address") or "",
    }


def listed(objects: list[Json]) -> str:
    """Their names, for a message."""
    shown = ", ".join(sorted(map(name_of, objects))[:_NAMES_SHOWN])
    return f"{shown} and {len(objects) - _NAMES_SHOWN} more" if len(objects) > _NAMES_SHOWN else shown
