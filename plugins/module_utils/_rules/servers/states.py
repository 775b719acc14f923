"""GameServer states, and the patches that move a server between them."""

from __future__ import annotations

from typing import Final

from .. import names
from ..kube.objects import Json, annotations_of, dig, is_deleting, labels_of
from ..kube.patches import conditional
from ..kube.shapes import GameServer
from ..kube.timestamps import timestamp
from .allocation_count import counted_after_match, counted_in_match, last_allocated

PORT_ALLOCATION: Final = "PortAllocation"
CREATING: Final = "Creating"
STARTING: Final = "Starting"
SCHEDULED: Final = "Scheduled"
REQUEST_READY: Final = "RequestReady"
READY: Final = "Ready"
RESERVED: Final = "Reserved"
ALLOCATED: Final = "Allocated"
SHUTDOWN: Final = "Shutdown"
ERROR: Final = "Error"
UNHEALTHY: Final = "Unhealthy"

# The empty state is that of a server that the controller has not seen yet.
PENDING: Final = frozenset({"", PORT_ALLOCATION, CREATING, STARTING, SCHEDULED, REQUEST_READY})
IN_USE: Final = frozenset({ALLOCATED, RESERVED})
BROKEN: Final = frozenset({ERROR, UNHEALTHY})
ALL: Final = (
    PORT_ALLOCATION,
    CREATING,
    STARTING,
    SCHEDULED,
    REQUEST_READY,
    READY,
    RESERVED,
    ALLOCATED,
    SHUTDOWN,
    ERROR,
    UNHEALTHY,
)

FORCED: Final = "it was shut down by force while in use"
POD_GONE: Final = "its Pod is gone"
POD_FAILED: Final = "its Pod failed"
POD_DELETED: Final = "its Pod was deleted"

_MAX_REASON_LENGTH = 1024


def state_of(server: GameServer) -> str:
    status = server.get("status")
    return (status.get("state") or "") if status else ""


def node_of(server: GameServer) -> str:
    return dig(server, "status", "nodeName") or ""


def is_leaving(server: GameServer) -> bool:
    return state_of(server) == SHUTDOWN or is_deleting(server)


def is_in_use(server: GameServer) -> bool:
    """Whether players are on the server, or may be. Such a server is removed only when an operator forces it."""
    return state_of(server) in IN_USE and not is_deleting(server)


def has_current_requests(server: GameServer) -> bool:
    """Whether its request ids are those of the match in progress.

    Upstream leaves them on a server that it reuses, so they count only while it has made no allocation since.
    """
    annotations = annotations_of(server)
    requested_at = annotations.get(names.REQUESTED_AT_ANNOTATION)
    return (
        state_of(server) == ALLOCATED
        and requested_at is not None
        and requested_at == annotations.get(names.LAST_ALLOCATED_ANNOTATION)
    )


def shutdown_patch(server: GameServer) -> Json:
    """The only way to remove a server. The write fails if the server has changed, for example by being allocated."""
    return conditional(server, {"status": {"state": SHUTDOWN}})


def retire_patch(server: GameServer, author: str = "playbook") -> Json:
    """Shuts a server down without its game having asked. If that ends a match, the same write says so."""
    if not is_in_use(server):
        return shutdown_patch(server)
    annotations = {names.REASON_ANNOTATION: FORCED} | ended_by(server, "forced", author)
    return conditional(server, {"metadata": {"annotations": annotations}, "status": {"state": SHUTDOWN}})


def ended_by(server: GameServer, reason: str, author: str) -> dict[str, str]:
    """The mark of a write that ends a match in its game's place. It names the match, so it need not be removed."""
    return {names.ENDED_ANNOTATION: f"{reason} {author} {last_allocated(server)}"}


def end_mark(server: GameServer) -> tuple[str, str] | None:
    """The reason and the author that `ended_by` has stored for the server's last match."""
    words = annotations_of(server).get(names.ENDED_ANNOTATION, "").split(" ")
    return (words[0], words[1]) if words[2:] == [last_allocated(server)] else None


def ready_patch(server: GameServer) -> Json:
    """Makes a server Ready and forgets its last match, so that a repeated request id cannot join the next one."""
    metadata: Json = {}
    if labels := _forget_requests(server):
        metadata["labels"] = labels
    if annotations := counted_after_match(server) | _forget_pod_metadata(server):
        metadata["annotations"] = annotations
    return conditional(server, {"metadata": metadata, "status": {"state": READY, "reservedUntil": None}})


def allocated_patch(server: GameServer, now: float) -> Json:
    """Makes a server Allocated. A move from another state starts a new match, and the same write counts it."""
    annotations: Json = {names.LAST_ALLOCATED_ANNOTATION: timestamp(now, precise=True)} | counted_in_match(server)
    patch: Json = {"metadata": {"annotations": annotations}, "status": {"state": ALLOCATED}}
    if has_current_requests(server):
        annotations[names.REQUESTED_AT_ANNOTATION] = annotations[names.LAST_ALLOCATED_ANNOTATION]
    elif labels := _forget_requests(server):
        patch["metadata"]["labels"] = labels
    if state_of(server) != ALLOCATED:
        annotations |= _forget_pod_metadata(server)
        if dig(server, "status", "reservedUntil"):
            patch["status"]["reservedUntil"] = None
    return conditional(server, patch)


def unhealthy_patch(server: GameServer, reason: str) -> Json:
    annotations = {names.REASON_ANNOTATION: reason[:_MAX_REASON_LENGTH]}
    return conditional(server, {"metadata": {"annotations": annotations}, "status": {"state": UNHEALTHY}})


def error_patch(server: GameServer, reason: str, now: float) -> Json:
    annotations = {names.REASON_ANNOTATION: reason[:_MAX_REASON_LENGTH], names.ERRORED_AT_ANNOTATION: timestamp(now)}
    return conditional(server, {"metadata": {"annotations": annotations}, "status": {"state": ERROR}})


def _forget_pod_metadata(server: GameServer) -> dict[str, None]:
    return {names.POD_METADATA_ANNOTATION: None} if names.POD_METADATA_ANNOTATION in annotations_of(server) else {}


def _forget_requests(server: GameServer) -> dict[str, None]:
    return {
        key: None
        for key in labels_of(server)
        if key.startswith(names.REQUEST_LABEL_PREFIX) or key == names.UNDELIVERED_LABEL
    }
