"""Private. A GameServerAllocation's manifest, which has no schema in the cluster to be checked against."""

from __future__ import annotations

from collections.abc import Callable

from ..._rules.allocation.request import Request, parse_request
from ..._rules.errors import InvalidError
from ..._rules.kube.objects import Json, dig
from ..._rules.kube.resources import ALLOCATIONS
from ..._rules.kube.syntax import check_namespace
from ..._rules.manifests.schema import conform, text
from ..manifests.reading import MANIFEST_OPTIONS, read_document

DOCUMENT_OPTIONS: Json = {option: MANIFEST_OPTIONS[option] for option in ("definition", "src")}

_TEXT: Json = {"type": "string"}
_FLAG: Json = {"type": "boolean"}


def _fields(*numbers: str, **others: Json) -> Json:
    return {"type": "object", "properties": {name: {"type": "integer"} for name in numbers} | others}


def _map(entry: Json) -> Json:
    return {"type": "object", "additionalProperties": entry}


def _list(entry: Json) -> Json:
    return {"type": "array", "items": entry}


_LABELS: Json = {
    "matchLabels": _map(_TEXT),
    "matchExpressions": _list(_fields(key=_TEXT, operator=_TEXT, values=_list(_TEXT))),
}
_SELECTOR = _fields(
    **_LABELS,
    gameServerState=_TEXT,
    counters=_map(_fields("minCount", "maxCount", "minAvailable", "maxAvailable")),
    lists=_map(_fields("minAvailable", "maxAvailable", containsValue=_TEXT)),
    players=_fields("minAvailable", "maxAvailable"),
)
_METADATA = _fields(labels=_map(_TEXT), annotations=_map(_TEXT))
_SPEC = _fields(
    selectors=_list(_SELECTOR),
    preferred=_list(_SELECTOR),
    required=_SELECTOR,
    scheduling=_TEXT,
    priorities=_list(_fields(type=_TEXT, key=_TEXT, order=_TEXT)),
    metadata=_METADATA,
    podMetadata=_METADATA,
    counters=_map(_fields("amount", "capacity", action=_TEXT)),
    lists=_map(_fields("capacity", addValues=_list(_TEXT), deleteValues=_list(_TEXT))),
    multiClusterSetting=_fields(enabled=_FLAG, policySelector=_fields(**_LABELS)),
    requestId=_TEXT,
    strict=_FLAG,
)


def request_from_manifest(params: Json, default_namespace: str, warn: Callable[[str], None]) -> Request:
    """Its id is empty if neither the manifest nor the option gives one."""
    manifest = read_document(params, ALLOCATIONS, warn)
    spec = conform(manifest["spec"], _SPEC, {}, "spec")
    if params["request_id"] == "":
        raise InvalidError("request_id", "is empty; give a value, or leave the option out")
    selectors = [*(spec.get("selectors") or ()), *(spec.get("preferred") or ()), *filter(None, [spec.get("required")])]
    if not selectors:
        raise InvalidError("spec.selectors", "is required; without one, any fleet's server could be taken")
    if any(selector.get("players") for selector in selectors):
        warn("The filter `players` is ignored, as in Agones since 1.59. Use `lists`.")
    if dig(spec, "multiClusterSetting", "enabled") and params["via"] != "api":
        raise InvalidError("spec.multiClusterSetting", "needs via=api, since only the allocator reaches other clusters")
    spec["requestId"] = params["request_id"] or spec.get("requestId")
    if spec.get("strict") is None:
        spec["strict"] = params["strict"]
    namespace = params["namespace"]
    if namespace is None:
        namespace = text(manifest["metadata"].get("namespace", default_namespace), "metadata.namespace")
    return parse_request(spec, check_namespace(namespace), "spec")
