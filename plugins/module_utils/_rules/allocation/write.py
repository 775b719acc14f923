"""The one write that allocates a server, and how to recognise it later if its reply is lost."""

from __future__ import annotations

from collections.abc import Iterable

from .. import names
from ..kube.objects import Json, annotations_of
from ..kube.patches import conditional, difference, merged
from ..kube.shapes import GameServer
from ..kube.syntax import MAX_ANNOTATION_BYTES, annotation_bytes
from ..matches.starting import with_match
from ..servers import states
from ..servers.allocation_count import allocation_count
from ..servers.counters_and_lists import SECTIONS, CounterAction, ListAction, entry_of
from ..servers.pods.pod_metadata import with_pod_metadata
from .delivery import is_undelivered
from .request import Request
from .request_ids import remember_request

_SIGNATURES_KEPT = 8
_SIGNATURE_BYTES = 100


def fits(server: GameServer, actions: Iterable[CounterAction | ListAction]) -> bool:
    """Whether every action finds its counter or list, and needs no clamping."""
    return all(
        (entry := entry_of(server, action.kind, action.key)) is not None and action.apply(entry)[1]
        for action in actions
    )


def allocated(server: GameServer, request: Request, now: float) -> GameServer:
    """`server` as it will be once `request` has it."""
    # The match is counted from the stored annotations, so that a request's own cannot change the count.
    before, asked = server, request.metadata.as_json()
    server = with_match(
        before, merged(merged(server, {"metadata": asked}), states.allocated_patch(server, now)), asked, now
    )
    metadata: Json = {"annotations": {}}
    if request.request_id:
        metadata["labels"] = remember_request(server, request)
        metadata["annotations"][names.REQUESTED_AT_ANNOTATION] = annotations_of(server)[names.LAST_ALLOCATED_ANNOTATION]
        if states.state_of(before) != states.ALLOCATED:
            metadata["annotations"][names.REQUEST_ID_ANNOTATION] = request.request_id
    if is_undelivered(server):
        metadata.setdefault("labels", {})[names.UNDELIVERED_LABEL] = None
    if wanted := request.pod_metadata.as_json():
        metadata["annotations"][names.POD_METADATA_ANNOTATION] = with_pod_metadata(server, wanted)
    status: Json = {}
    for action in request.actions:
        if (entry := entry_of(server, action.kind, action.key)) is not None:
            status.setdefault(SECTIONS[action.kind], {})[action.key] = action.apply(entry)[0]
    return merged(server, {"metadata": metadata, "status": status})


def allocating_patch(stored: GameServer, wanted: GameServer) -> Json:
    """The one conditional write that makes `stored` into `wanted`, the result of one or more `allocated` calls."""
    return conditional(stored, difference(stored, wanted))


def fencing_patch(stored: GameServer, signature: str) -> Json:
    """A harmless write that changes the server's version, so that a delayed write to `stored` can no longer land."""
    return allocating_patch(stored, signed(stored, signature))


def has_room_to_sign(wanted: GameServer) -> bool:
    """Whether the API server will accept the size of the annotations, with a signature added."""
    return annotation_bytes(annotations_of(wanted)) <= MAX_ANNOTATION_BYTES - _SIGNATURE_BYTES


def signed(wanted: GameServer, signature: str) -> GameServer:
    """Add a random mark by which `has_landed` recognises this write, even if its requests have no id."""
    latest = [*annotations_of(wanted).get(names.WRITES_ANNOTATION, "").split(), signature][-_SIGNATURES_KEPT:]
    return merged(wanted, {"metadata": {"annotations": {names.WRITES_ANNOTATION: " ".join(latest)}}})


def has_landed(wanted: GameServer, current: GameServer) -> bool:
    """Whether `current` shows the signed write `wanted`, and is still in that match.

    Ask only once the write can no longer land, that is, once the server has a newer version.
    """
    signature = annotations_of(wanted)[names.WRITES_ANNOTATION].split()[-1]
    return (
        signature in annotations_of(current).get(names.WRITES_ANNOTATION, "").split()
        and states.is_in_use(current)
        and allocation_count(current) == allocation_count(wanted)
    )


def is_as_written(wanted: GameServer, current: GameServer) -> bool:
    """Whether `current` is `wanted` but for its version and signature, so that nobody else has changed it."""
    ignored = {"metadata": {"resourceVersion": None, "annotations": {names.WRITES_ANNOTATION: None}}}
    return merged(wanted, ignored) == merged(current, ignored)
