"""Request ids, which the allocating write stores as labels: `muster/request-<id hash>: <serial>.<request hash>`."""

from __future__ import annotations

import hashlib
import json

from .. import names
from ..errors import InvalidError
from ..kube.objects import Json, labels_of
from ..kube.shapes import GameServer
from ..servers import states
from .request import Request
from .request_format import request_as_json

MAX_IDS_PER_SERVER = 512


class RequestIdReusedError(InvalidError):
    pass


def request_label(request_id: str) -> str:
    return names.REQUEST_LABEL_PREFIX + _digest(request_id, 32)


def request_labels_of(server: GameServer) -> list[str]:
    """The ids that lead to this server: those of its current match."""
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


def remember_request(server: GameServer, request: Request) -> Json:
    """The label changes that record `request` on an Allocated server, dropping the oldest id past the limit."""
    labels = labels_of(server)
    serials = {label: _serial(labels[label]) for label in request_labels_of(server)}
    changes: Json = {
        request_label(request.request_id): f"{max(serials.values(), default=0) + 1}.{fingerprint(request)}"
    }
    if len(serials) >= MAX_IDS_PER_SERVER:
        changes[min(serials, key=serials.__getitem__)] = None
    return changes


def fingerprint(request: Request) -> str:
    """The same through every door and in every cluster, so it leaves out what those change."""
    document = request_as_json(request)
    for name in ("requestId", "strict", "multiClusterSetting"):
        document.pop(name, None)
    return _digest(json.dumps(document, sort_keys=True, separators=(",", ":")), 12)


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:length]


def _serial(value: str) -> int:
    serial = value.partition(".")[0]
    return int(serial) if serial.isdecimal() and len(serial) < 19 else 0
