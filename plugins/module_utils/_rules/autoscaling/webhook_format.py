"""What a webhook or Wasm autoscaler is asked, and what may be made of its reply."""

from __future__ import annotations

import json
from typing import Any

from ..errors import InvalidError
from ..fields import as_count, as_flag, as_mapping
from ..kube.objects import Json, annotations_of, key_of, labels_of
from ..kube.shapes import Endpoint, Fleet

MAX_REPLICAS = 100_000
MAX_REPLY_BYTES = 2**20

_ALWAYS_SENT = ("replicas", "readyReplicas", "reservedReplicas", "allocatedReplicas", "allocations")
_PRIVATE = ("ledger",)
_DEFAULT_PORT = 8000


def url_of(endpoint: Endpoint) -> str:
    if url := endpoint.get("url"):
        return url
    service = endpoint["service"]
    scheme = "https" if endpoint.get("caBundle") else "http"
    host = f"{service['name']}.{service['namespace']}.svc:{service.get('port') or _DEFAULT_PORT}"
    return f"{scheme}://{host}/{(service.get('path') or '').removeprefix('/')}"


def scale_request(fleet: Fleet, uid: str) -> Json:
    namespace, name = key_of(fleet)
    status = {field: value for field, value in (fleet.get("status") or {}).items() if field not in _PRIVATE}
    request = {"uid": uid, "name": name, "namespace": namespace, "status": dict.fromkeys(_ALWAYS_SENT, 0) | status}
    metadata = {"labels": labels_of(fleet), "annotations": annotations_of(fleet)}
    return {"request": request | {field: value for field, value in metadata.items() if value}, "response": None}


def replicas_in(reply: bytes) -> int | None:
    """The size that a reply asks for, or None if it asks for no change."""
    try:
        document = json.loads(reply)
    except (ValueError, RecursionError):
        raise InvalidError("", "it is not JSON") from None
    response = _field(document, "response") if isinstance(document, dict) else None
    if not as_mapping(response, "response"):
        raise InvalidError("response", 'is missing; answer {"response": {"scale": true, "replicas": 7}}')
    if not as_flag(_field(response, "scale"), "response.scale"):
        return None
    # Read as 0, a forgotten field would empty the fleet.
    if (replicas := as_count(_field(response, "replicas"), "response.replicas", MAX_REPLICAS)) is None:
        raise InvalidError("response.replicas", "is required when scale is true")
    return replicas


def _field(mapping: Any, name: str) -> Any:
    """Finds a field whatever its capitals, as Go's JSON decoder does."""
    return next((value for key, value in mapping.items() if key.lower() == name), None)
