"""How many times a server has moved into Allocated, kept on the server by the writes that move it.

Upstream's sidecar and allocator keep no count, but they do change the time of the last allocation. So a second
annotation says what the count covers: the match in progress, or everything up to a given last allocation.
"""

from __future__ import annotations

from .. import names
from ..kube.objects import annotations_of, dig
from ..kube.shapes import GameServer

_CURRENT = "current"


def allocation_count(server: GameServer) -> int:
    annotations = annotations_of(server)
    text = annotations.get(names.ALLOCATIONS_ANNOTATION, "")
    stored = int(text) if text.isascii() and text.isdecimal() and len(text) < 13 else 0
    covered = annotations.get(names.COUNTED_ANNOTATION, "")
    missed = covered != _CURRENT and (covered != last_allocated(server) or _is_allocated(server))
    return stored + missed


def last_was_in_match(server: GameServer) -> bool:
    """Whether the server has been neither Ready nor Reserved since it was last Allocated."""
    return annotations_of(server).get(names.COUNTED_ANNOTATION) == _CURRENT


def counted_in_match(server: GameServer) -> dict[str, str]:
    """The annotations to write with the state Allocated."""
    return _changes(server, allocation_count(server) + (not _is_allocated(server)), _CURRENT)


def counted_after_match(server: GameServer) -> dict[str, str]:
    """The annotations to write with a state from which it can be allocated again."""
    count = allocation_count(server)
    return _changes(server, count, last_allocated(server)) if count else {}


def count_repairs(server: GameServer) -> dict[str, str]:
    """The annotations to write after another program has changed the state, so that its change counts once."""
    covered = annotations_of(server).get(names.COUNTED_ANNOTATION, "")
    if _is_allocated(server):
        return counted_in_match(server) if covered == last_allocated(server) else {}
    reusable = dig(server, "status", "state") in ("Ready", "Reserved")
    return counted_after_match(server) if reusable and covered != last_allocated(server) else {}


def _is_allocated(server: GameServer) -> bool:
    return bool(dig(server, "status", "state") == "Allocated")


def last_allocated(server: GameServer) -> str:
    return annotations_of(server).get(names.LAST_ALLOCATED_ANNOTATION, "")


def _changes(server: GameServer, count: int, covered: str) -> dict[str, str]:
    wanted = {names.ALLOCATIONS_ANNOTATION: str(count), names.COUNTED_ANNOTATION: covered}
    return {key: value for key, value in wanted.items() if annotations_of(server).get(key) != value}
