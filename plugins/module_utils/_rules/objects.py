"""Reading and patching Kubernetes objects, which stay plain JSON so that unknown fields survive."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]
Key: TypeAlias = tuple[str, str]
"""Namespace and name. A cluster-scoped object's namespace is empty."""


def dig(value: Any, *path: str) -> Any:
    """The value at `path`, or None. Upstream stores unset fields as null, so `get` with a default is not enough."""
    for step in path:
        if not isinstance(value, dict):
            return None
        value = value.get(step)
    return value


def name_of(obj: Json) -> str:
    name: str = obj["metadata"]["name"]
    return name


def key_of(obj: Json) -> Key:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


def version_of(obj: Json) -> int:
    """Versions of one resource type are ordered integers."""
    return int(obj["metadata"]["resourceVersion"])


def labels_of(obj: Json) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Json) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def finalizers_of(obj: Json) -> list[str]:
    return obj["metadata"].get("finalizers") or []


def is_deleting(obj: Json) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp"))


def controller_of(obj: Json) -> Json | None:
    owners: list[Json] = obj["metadata"].get("ownerReferences") or []
    return next((owner for owner in owners if owner.get("controller")), None)


def is_controlled_by(obj: Json, owner: Json) -> bool:
    return bool(dig(controller_of(obj), "uid") == owner["metadata"]["uid"])


def owner_reference(owner: Json) -> Json:
    return {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": name_of(owner),
        "uid": owner["metadata"]["uid"],
        "controller": True,
        "blockOwnerDeletion": True,
    }


def conditional(obj: Json, patch: Json) -> Json:
    """`patch`, made to fail with a conflict unless the stored object is still `obj`."""
    metadata = patch.get("metadata", {}) | {"resourceVersion": obj["metadata"]["resourceVersion"]}
    return patch | {"metadata": metadata}


def merged(target: Json, patch: Json) -> Json:
    """What a JSON merge patch makes of `target`. Untouched parts are shared, not copied."""
    result = dict(target)
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict):
            current = result.get(key)
            result[key] = merged(current if isinstance(current, dict) else {}, value)
        else:
            result[key] = value
    return result


def difference(before: Json, after: Json) -> Json:
    """The smallest merge patch that turns `before` into `after`."""
    patch: Json = {key: None for key, value in before.items() if key not in after and value is not None}
    for key, value in after.items():
        old = before.get(key)
        if value is old:
            continue
        if isinstance(value, dict) and isinstance(old, dict):
            if inner := difference(old, value):
                patch[key] = inner
        elif value != old:
            patch[key] = value
    return patch


def timestamp(seconds: float, *, precise: bool = False) -> str:
    """RFC 3339 in UTC, to the second or the microsecond."""
    layout = "%Y-%m-%dT%H:%M:%S.%fZ" if precise else "%Y-%m-%dT%H:%M:%SZ"
    return datetime.fromtimestamp(seconds, UTC).strftime(layout)


def parse_timestamp(text: str | None) -> float | None:
    try:
        return datetime.fromisoformat(text or "").timestamp()
    except ValueError:
        return None
