"""Whether two manifests mean the same.

Upstream's webhook stores a typed copy of a new object: it adds empty mappings, drops zero values and respells
quantities. None of that is a change.
"""

from __future__ import annotations

from typing import Any

from .quantities import quantity

_QUANTITY_MAPS = frozenset({"limits", "requests", "overhead"})
_QUANTITY_FIELDS = frozenset({"sizeLimit", "divisor"})
# The keys of these maps are the user's own, so a key with an empty value differs from a missing key.
_FREE_MAPS = frozenset({"labels", "annotations", "matchLabels", "nodeSelector", "counters", "lists"})
# An empty selector matches everything; a missing one, nothing.
_SELECTORS = frozenset({"labelSelector", "namespaceSelector"})
# Zero equals unset only for these fields. Elsewhere it has a meaning, as in `runAsUser: 0`.
_ZERO_IS_UNSET = frozenset(
    {
        *("disabled", "readOnly", "hostNetwork", "hostPID", "hostIPC", "stdin", "stdinOnce", "tty", "divisor"),
        *("initialDelaySeconds", "periodSeconds", "timeoutSeconds", "containerPort", "hostPort", "initialCapacity"),
    }
)


def first_difference(one: Any, other: Any, path: str = "") -> str | None:
    """The path of a field in which they differ, if there is one."""
    return _first_difference(_canonical(one), _canonical(other), path)


def equivalent(one: Any, other: Any) -> bool:
    return first_difference(one, other) is None


def _first_difference(one: Any, other: Any, path: str) -> str | None:
    if isinstance(one, dict) and isinstance(other, dict):
        parts = [(one.get(key), other.get(key), f"{path}.{key}" if path else key) for key in one | other]
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        parts = [(item, other[at], f"{path}[{at}]") for at, item in enumerate(one)]
    else:
        return None if one == other and isinstance(one, bool) == isinstance(other, bool) else path
    return next((found for part in parts if (found := _first_difference(*part)) is not None), None)


def _canonical(value: Any, field: str = "") -> Any:
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    if not isinstance(value, dict):
        return value
    result = {}
    for key, raw in value.items():
        amount = quantity(raw) if field in _QUANTITY_MAPS or key in _QUANTITY_FIELDS else None
        if field in _FREE_MAPS:
            result[key] = _canonical(raw)
        elif not _is_unset(key, item := _canonical(raw, key) if amount is None else amount):
            result[key] = item
    return {key: item for key, item in result.items() if item is not None}


def _is_unset(key: str, value: Any) -> bool:
    return (value in ("", [], {}) and key not in _SELECTORS) or (key in _ZERO_IS_UNSET and not value)
