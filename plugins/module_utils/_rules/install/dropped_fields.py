"""Which stored fields a CRD's schema would make the API server drop."""

from __future__ import annotations

from collections.abc import Iterator

from ..kube.objects import Json
from ..kube.shapes import Object


def lost_fields(obj: Object, schema: Json) -> set[str]:
    """Returns the paths of the fields that would be dropped. A null or empty value is no loss."""
    content = {key: value for key, value in obj.items() if key not in ("apiVersion", "kind", "metadata")}
    return set(_lost(content, schema, ""))


def _lost(value: object, schema: Json, path: str) -> Iterator[str]:
    # Such a field cannot keep what a mapping in its place holds. No Pod could be made from that anyway.
    if schema.get("x-kubernetes-int-or-string"):
        return
    if isinstance(value, list) and "items" in schema:
        for item in value:
            yield from _lost(item, schema["items"], f"{path}[]")
    elif isinstance(value, dict):
        others = schema.get("additionalProperties")
        for key, item in value.items():
            where = f"{path}.{key}" if path else key
            inner = (schema.get("properties") or {}).get(key, others)
            if isinstance(inner, dict):
                yield from _lost(item, inner, where)
            elif not others and not schema.get("x-kubernetes-preserve-unknown-fields") and not _is_empty(item):
                yield where


def _is_empty(value: object) -> bool:
    return all(map(_is_empty, value.values())) if isinstance(value, dict) else value in (None, "", [])
