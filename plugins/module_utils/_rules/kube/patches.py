"""JSON merge patches, and the condition that makes a write fail if the object has changed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeVar, cast

from .objects import Json
from .shapes import Object

_Target = TypeVar("_Target", bound=Mapping[str, object])


def conditional(obj: Object, patch: Json) -> Json:
    """`patch`, made to fail with a conflict unless the stored object is still `obj`."""
    metadata = patch.get("metadata", {}) | {"resourceVersion": obj["metadata"]["resourceVersion"]}
    return patch | {"metadata": metadata}


def merged(target: _Target, patch: Mapping[str, object]) -> _Target:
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
    return cast("_Target", result)


def difference(before: Mapping[str, object], after: Mapping[str, object]) -> Json:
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
