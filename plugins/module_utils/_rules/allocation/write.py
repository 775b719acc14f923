"""The allocating write, and the answer that follows from it."""

from __future__ import annotations

from collections.abc import Iterable

from .. import names
from ..kube.objects import Json, annotations_of, dig, labels_of, name_of
from ..kube.patches import conditional, difference, merged
from ..kube.shapes import GameServer
from ..servers import states
from ..servers.allocation_count import allocation_count
from ..servers.counters_and_lists import COUNTER, LIST, SECTIONS, CounterAction, ListAction, count_of, entry_of
from ..servers.pod_metadata import with_pod_metadata
from .request import Request
from .request_ids import remember_request

_SIGNATURES_KEPT = 8


def fits(server: GameServer, actions: Iterable[CounterAction | ListAction]) -> bool:
    """Whether every action finds its counter or list, and needs no clamping."""
    return all(
        (entry := entry_of(server, action.kind, action.key)) is not None and action.apply(entry)[1]
        for action in actions
    )


def allocated(server: GameServer, request: Request, now: float) -> Json:
    """`server` as it will be once `request` has it."""
    server = merged(server, {"metadata": request.metadata.as_json()})
    server = merged(server, states.allocated_patch(server, now))
    metadata: Json = {"annotations": {}}
    if request.request_id:
        metadata["labels"] = remember_request(server, request)
        metadata["annotations"][names.REQUESTED_AT_ANNOTATION] = annotations_of(server)[names.LAST_ALLOCATED_ANNOTATION]
    if wanted := request.pod_metadata.as_json():
        metadata["annotations"][names.POD_METADATA_ANNOTATION] = with_pod_metadata(server, wanted)
    status: Json = {}
    for action in request.actions:
        if (entry := entry_of(server, action.kind, action.key)) is not None:
            status.setdefault(SECTIONS[action.kind], {})[action.key] = action.apply(entry)[0]
    return merged(server, {"metadata": metadata, "status": status})


def allocating_patch(stored: Json, wanted: Json) -> Json:
    """The one conditional write that makes `stored` into `wanted`, the result of one or more `allocated` calls."""
    return conditional(stored, difference(stored, wanted))


def signed(wanted: Json, signature: str) -> Json:
    """For a write that may have no request id to be recognised by."""
    latest = [*annotations_of(wanted).get(names.WRITES_ANNOTATION, "").split(), signature][-_SIGNATURES_KEPT:]
    return merged(wanted, {"metadata": {"annotations": {names.WRITES_ANNOTATION: " ".join(latest)}}})


def has_landed(wanted: Json, current: Json) -> bool:
    """Whether `current` shows the signed write `wanted`, and is still in that match.

    Ask only once the write can no longer land, that is, once the server has a newer version.
    """
    signature = annotations_of(wanted)[names.WRITES_ANNOTATION].split()[-1]
    return (
        signature in annotations_of(current).get(names.WRITES_ANNOTATION, "").split()
        and states.is_in_use(current)
        and allocation_count(current) == allocation_count(wanted)
    )


def allocation_result(server: GameServer) -> Json:
    """What a caller is told, in the shape of a GameServerAllocation's status. Other callers' ids are left out."""
    status = server["status"]
    labels = {key: value for key, value in labels_of(server).items() if not key.startswith(names.REQUEST_LABEL_PREFIX)}
    annotations = {key: value for key, value in annotations_of(server).items() if key != names.WRITES_ANNOTATION}
    return {
        "gameServerName": name_of(server),
        "address": status.get("address") or "",
        "addresses": [_pick(each, type="", address="") for each in status.get("addresses") or ()],
        "ports": [_pick(each, name="", port=0) for each in status.get("ports") or ()],
        "nodeName": states.node_of(server),
        "source": "local",
        "metadata": {"labels": labels, "annotations": annotations},
        "counters": {
            key: {"count": count_of(entry, COUNTER)} | _pick(entry, capacity=0)
            for key, entry in (dig(status, SECTIONS[COUNTER]) or {}).items()
        },
        "lists": {
            key: _pick(entry, values=[], capacity=0) for key, entry in (dig(status, SECTIONS[LIST]) or {}).items()
        },
    }


def _pick(source: Json, **defaults: object) -> Json:
    return {name: source.get(name) or default for name, default in defaults.items()}
