"""Reading the metadata that every Kubernetes object has."""

from __future__ import annotations

from typing import Any, TypeAlias

from ..names import SET_ASIDE_ANNOTATION
from .shapes import Json as Json
from .shapes import Object, OwnerReference

Key: TypeAlias = tuple[str, str]
"""Namespace and name. A cluster-scoped object's namespace is empty."""


def dig(value: object, *path: str) -> Any:
    """The value at `path`, or None. Upstream stores unset fields as null, so `get` with a default is not enough."""
    for step in path:
        if not isinstance(value, dict):
            return None
        value = value.get(step)
    return value


def name_of(obj: Object) -> str:
    return obj["metadata"]["name"]


def key_of(obj: Object) -> Key:
    return obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


def version_of(obj: Object) -> int:
    """Versions of one resource type are ordered integers."""
    return int(obj["metadata"]["resourceVersion"])


def labels_of(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Object) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def finalizers_of(obj: Object) -> list[str]:
    return obj["metadata"].get("finalizers") or []


def is_deleting(obj: Object) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp"))


def set_aside_reason(obj: Object) -> str | None:
    """Why this object cannot be trusted with players, or None."""
    return obj["metadata"].get("musterUnreadable") or annotations_of(obj).get(SET_ASIDE_ANNOTATION)


def controller_of(obj: Object) -> OwnerReference | None:
    owners = obj["metadata"].get("ownerReferences") or []
    return next((owner for owner in owners if owner.get("controller")), None)


def owner_key(obj: Object | None, kind: str) -> Key | None:
    """The key of the object's controller, if that is of `kind`."""
    owner = controller_of(obj) if obj else None
    return (obj["metadata"]["namespace"], owner["name"]) if obj and owner and owner["kind"] == kind else None


def is_controlled_by(obj: Object, owner: Object) -> bool:
    return bool(dig(controller_of(obj), "uid") == owner["metadata"]["uid"])


def owner_reference(owner: Object) -> OwnerReference:
    return {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": name_of(owner),
        "uid": owner["metadata"]["uid"],
        "controller": True,
        "blockOwnerDeletion": True,
    }
