"""The mark on a server that was allocated for a caller who never got the reply. Such a server is never shut down."""

from __future__ import annotations

from .. import names
from ..kube.objects import Json, annotations_of, labels_of
from ..kube.patches import conditional
from ..kube.shapes import GameServer
from ..servers import states
from .request_ids import is_latest_request


def is_undelivered(server: GameServer) -> bool:
    return names.UNDELIVERED_LABEL in labels_of(server)


def undelivered_patch(server: GameServer, allocated_at: str) -> Json | None:
    """Marks the server, unless the allocation made at that time has ended or another has followed it."""
    is_latest = annotations_of(server).get(names.LAST_ALLOCATED_ANNOTATION) == allocated_at
    if not is_latest or states.state_of(server) != states.ALLOCATED or is_undelivered(server):
        return None
    return conditional(server, {"metadata": {"labels": {names.UNDELIVERED_LABEL: "true"}}})


def surplus_patch(server: GameServer, label: str) -> Json:
    """Takes a request id from the second server that holds it, so that no repeat can ever be given that one.

    It marks the server too, unless another allocation has followed.
    """
    mark = {names.UNDELIVERED_LABEL: "true"} if is_latest_request(server, label) else {}
    return conditional(server, {"metadata": {"labels": {label: None, **mark}}})


def delivered_patch() -> Json:
    """Removes the mark. It needs no condition, because it changes no state and a busy game could keep failing one."""
    return {"metadata": {"labels": {names.UNDELIVERED_LABEL: None}}}
