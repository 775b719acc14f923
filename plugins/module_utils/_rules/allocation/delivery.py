"""The mark on a server that was allocated for a caller who never got the reply. Such a server is never shut down."""

from __future__ import annotations

from .. import names
from ..kube.objects import Json, annotations_of, labels_of
from ..kube.patches import conditional
from ..kube.shapes import GameServer
from ..servers import states


def is_undelivered(server: GameServer) -> bool:
    return names.UNDELIVERED_LABEL in labels_of(server)


def undelivered_patch(server: GameServer, allocated_at: str) -> Json | None:
    """Marks the server, unless the allocation made at that time has ended or another has followed it."""
    is_latest = annotations_of(server).get(names.LAST_ALLOCATED_ANNOTATION) == allocated_at
    if not is_latest or states.state_of(server) != states.ALLOCATED or is_undelivered(server):
        return None
    return conditional(server, {"metadata": {"labels": {names.UNDELIVERED_LABEL: "true"}}})


def delivered_patch() -> Json:
    """Removes the mark. It needs no condition, because it changes no state and a busy game could keep failing one."""
    return {"metadata": {"labels": {names.UNDELIVERED_LABEL: None}}}
