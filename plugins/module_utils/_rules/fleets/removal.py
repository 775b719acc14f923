"""When a Fleet can be deleted without ending a match."""

from __future__ import annotations

from collections.abc import Sequence

from .. import names
from ..kube.objects import annotations_of, dig, finalizers_of
from ..kube.shapes import Fleet, GameServer, GameServerSet
from ..servers import states


def drains_itself(fleet: Fleet, sets: Sequence[GameServerSet]) -> bool:
    """Whether Muster's finalizer will hold the deleted Fleet until its matches have ended."""
    ends_matches = any(annotations_of(obj).get(names.END_MATCHES_ANNOTATION) == "true" for obj in (fleet, *sets))
    return names.DRAIN_FINALIZER in finalizers_of(fleet) and not ends_matches


def is_empty(sets: Sequence[GameServerSet], servers: Sequence[GameServer]) -> bool:
    """Whether no set has or wants a server, and every server that is left is shutting down."""
    at_rest = not any(one["spec"].get("replicas") or dig(one, "status", "replicas") for one in sets)
    return at_rest and all(map(states.is_leaving, servers))
