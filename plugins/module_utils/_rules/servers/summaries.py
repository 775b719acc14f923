"""Objects as the modules return them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from ..kube.objects import dig, key_of, labels_of, name_of
from ..kube.patches import merged
from ..kube.shapes import GameServer, Object
from ..names import FLEET_LABEL
from .states import node_of, state_of

_NAMES_SHOWN = 10

_Shape = TypeVar("_Shape", bound=Object)


def presentable(obj: _Shape) -> _Shape:
    """The whole object but for `managedFields`, which kubectl also hides."""
    return merged(obj, {"metadata": {"managedFields": None}})


def server_summary(server: GameServer) -> dict[str, str]:
    return {
        "name": name_of(server),
        "namespace": key_of(server)[0],
        "state": state_of(server),
        "fleet": labels_of(server).get(FLEET_LABEL, ""),
        "node_name": node_of(server),
        "address": dig(server, "status", "address") or "",
    }


def listed(objects: Sequence[Object]) -> str:
    """Their names, for a message."""
    shown = ", ".join(sorted(map(name_of, objects))[:_NAMES_SHOWN])
    return f"{shown} and {len(objects) - _NAMES_SHOWN} more" if len(objects) > _NAMES_SHOWN else shown
