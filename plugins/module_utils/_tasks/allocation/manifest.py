"""Private. Reads a GameServerAllocation manifest. The cluster has no schema for that kind, so we supply our own."""

from __future__ import annotations

from collections.abc import Callable

from ..._rules.allocation.field_kinds import Count, Flag, Kind, ListOf, MapOf, Record
from ..._rules.allocation.request import IGNORE, Request
from ..._rules.allocation.request_format import parse_request
from ..._rules.allocation.request_schema import REQUEST, SELECTOR
from ..._rules.errors import InvalidError
from ..._rules.kube.objects import Json, dig
from ..._rules.kube.resources import ALLOCATIONS
from ..._rules.kube.syntax import check_namespace
from ..._rules.manifests.schema import conform, text
from ..manifests.reading import MANIFEST_OPTIONS, read_document

DOCUMENT_OPTIONS: Json = {option: MANIFEST_OPTIONS[option] for option in ("definition", "src")}

# Older manifests may still filter by players. That field is accepted with a warning, and has no effect.
_PLAYERS = {"type": "object", "properties": {"minAvailable": {"type": "integer"}, "maxAvailable": {"type": "integer"}}}


def _openapi_schema(kind: Kind) -> Json:
    match kind:
        case Record(fields=fields):
            known = {name: _openapi_schema(field.kind) for name, field in fields.items() if not field.protobuf_only}
            return {"type": "object", "properties": known | ({"players": _PLAYERS} if kind is SELECTOR else {})}
        case ListOf(item=item):
            return {"type": "array", "items": _openapi_schema(item)}
        case MapOf(item=item):
            return {"type": "object", "additionalProperties": _openapi_schema(item)}
        case Count():
            return {"type": "integer"}
        case Flag():
            return {"type": "boolean"}
    return {"type": "string"}


_SPEC = _openapi_schema(REQUEST)


def request_from_manifest(params: Json, default_namespace: str, warn: Callable[[str], None]) -> Request:
    """The request's id is empty if neither the manifest nor the option gives one."""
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
    if params["wait_seconds"] is not None:
        spec["waitSeconds"] = params["wait_seconds"]
    if params["newest_build"] != IGNORE:
        spec["newestBuild"] = params["newest_build"]
    if spec.get("strict") is None:
        spec["strict"] = params["strict"]
    namespace = params["namespace"]
    if namespace is None:
        namespace = text(manifest["metadata"].get("namespace", default_namespace), "metadata.namespace")
    return parse_request(spec, check_namespace(namespace), "spec")
