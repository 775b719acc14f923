"""Request ids, which make a retry safe: the same id gives the same server.

The allocating write stores the id on the server as the label `muster/request-<id hash>: <serial>.<fingerprint>`.
The serial is the time of the decision in milliseconds, raised if need be so that it orders the ids of a shared server.
The fingerprint shows when an id is reused for a different request.
"""

from __future__ import annotations

import hashlib
import json
from dataclasses import replace

from .. import names
from ..errors import InvalidError
from ..kube.objects import annotations_of, labels_of
from ..kube.shapes import GameServer
from ..kube.timestamps import parse_timestamp
from ..servers import states
from .request import Request
from .request_format import request_as_json

MAX_IDS_PER_SERVER = 512
# Serials below this are no times: they were stored by a Muster that counted from 1.
_FIRST_TIME = 10**12


class RequestIdReusedError(InvalidError):
    pass


def request_label(request_id: str) -> str:
    return names.REQUEST_LABEL_PREFIX + _digest(request_id, 32)


def numbered(request: Request, count: int) -> list[Request]:
    """One request for each of `count` servers. Their ids follow from the first, so a later run finds them again."""
    return [request, *(replace(request, request_id=f"{request.request_id} [{n}]") for n in range(2, count + 1))]


def request_labels_of(server: GameServer) -> list[str]:
    """The request labels of the server's current match. Those left over from an earlier match do not count."""
    if not states.has_current_requests(server) or states.is_leaving(server):
        return []
    return [key for key in labels_of(server) if key.startswith(names.REQUEST_LABEL_PREFIX)]


def is_answer_to(server: GameServer, request: Request) -> bool:
    """Whether `request` has already been given this server. The same id with another request is an error."""
    label = request_label(request.request_id)
    if label not in request_labels_of(server):
        return False
    if labels_of(server)[label].partition(".")[2] != fingerprint(request):
        raise RequestIdReusedError(
            "requestId", f"{request.request_id!r} was already used for a different request; use a new id"
        )
    return True


def remember_request(server: GameServer, request: Request) -> dict[str, str | None]:
    """The label changes that record `request` on an Allocated server, dropping the oldest id past the limit."""
    labels = labels_of(server)
    serials = {label: _serial(labels[label]) for label in request_labels_of(server)}
    serial = max(max(serials.values(), default=0) + 1, _last_allocated(server))
    changes: dict[str, str | None] = {request_label(request.request_id): f"{serial}.{fingerprint(request)}"}
    if len(serials) >= MAX_IDS_PER_SERVER:
        changes[min(serials, key=serials.__getitem__)] = None
    return changes


def requested_at(server: GameServer, label: str) -> int:
    """When the request with this label was given the server, in milliseconds. Later allocations do not change it."""
    serial = _serial(labels_of(server)[label])
    return serial if serial >= _FIRST_TIME else _last_allocated(server)


def is_latest_request(server: GameServer, label: str) -> bool:
    """Whether no allocation has followed that of the request with this label."""
    labels = labels_of(server)
    latest = max(request_labels_of(server), key=lambda each: _serial(labels[each]))
    return label == latest and requested_at(server, label) >= _last_allocated(server)


def fingerprint(request: Request) -> str:
    """A hash of what the request asks for. It leaves out the fields that differ between clients and clusters."""
    document = request_as_json(request)
    for name in ("requestId", "strict", "multiClusterSetting", "waitSeconds"):
        document.pop(name, None)
    return _digest(json.dumps(document, sort_keys=True, separators=(",", ":")), 12)


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:length]


def _last_allocated(server: GameServer) -> int:
    return int((parse_timestamp(annotations_of(server).get(names.LAST_ALLOCATED_ANNOTATION)) or 0) * 1000)


def _serial(value: str) -> int:
    serial = value.partition(".")[0]
    return int(serial) if serial.isdecimal() and len(serial) < 19 else 0
