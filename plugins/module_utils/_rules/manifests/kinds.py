"""Which documents the manifests module applies."""

from __future__ import annotations

from typing import Final

from ..errors import InvalidError
from ..fields import shown
from ..kube.objects import Json, dig
from ..kube.resources import (
    ALLOCATION_POLICIES,
    ALLOCATIONS,
    FLEET_AUTOSCALERS,
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
    Resource,
)
from ..kube.shapes import Object
from .schema import did_you_mean

APPLIED_KINDS: Final[dict[str, Resource[Object]]] = {
    each.kind: each for each in (FLEETS, FLEET_AUTOSCALERS, GAMESERVERS, ALLOCATION_POLICIES)
}
_AGONES_KINDS: Final = (*APPLIED_KINDS, GAMESERVER_SETS.kind, ALLOCATIONS.kind)


def resource_to_apply(document: Json) -> Resource[Object] | None:
    """None if the document is to be left alone. A misspelt kind is refused, or its object would be pruned."""
    kind = document.get("kind")
    if not kind or not isinstance(kind, str):
        raise InvalidError("kind", "is required; if this is no manifest, move it out of src")
    group = str(document.get("apiVersion")).partition("/")[0]
    if group.endswith("agones.dev") and kind not in _AGONES_KINDS:
        raise InvalidError("kind", f"{shown(kind)} is no kind of Agones; {did_you_mean(kind, _AGONES_KINDS)}")
    return None if _belongs_to_a_set(document) else APPLIED_KINDS.get(kind)


def _belongs_to_a_set(document: Json) -> bool:
    """An export of a whole namespace has the fleets' servers too."""
    owners = dig(document, "metadata", "ownerReferences")
    return isinstance(owners, list) and any(dig(owner, "kind") == GAMESERVER_SETS.kind for owner in owners)
