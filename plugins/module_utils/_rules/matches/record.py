"""What is stored about a server's match, in one annotation. Without limits, only a shared server has it."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace

from .. import names
from ..kube.objects import annotations_of, dig
from ..kube.shapes import GameServer
from ..kube.timestamps import parse_timestamp
from ..servers.allocation_count import allocation_count, last_allocated
from ..servers.counters_and_lists import SECTIONS
from .limits import KEYS, Limits, checked_limits

_VERSION = 1


@dataclass(frozen=True)
class Record:
    number: int
    """Which of the server's matches this is."""
    allocated: str
    """The last allocation that is known to belong to this match."""
    started: float
    claimed: bool = False
    """Whether a player has been seen."""
    empty_since: float = 0
    answered: float = 0
    """When a repeat of a request was last given the server, while it was unclaimed."""
    told: int = 0
    """The limit from which the deadline that the game sees was worked out."""
    limits: dict[str, str] = field(default_factory=dict)
    """The annotations that its first allocation has set."""

    def as_text(self) -> str:
        stored = {name: value for name, value in vars(self).items() if value or name in ("number", "started")}
        return json.dumps({"version": _VERSION, **stored}, sort_keys=True, separators=(",", ":"))


def record_of(server: GameServer, now: float) -> Record:
    """The record of the match on an Allocated server: the stored one, or else one that starts at its allocation."""
    allocated, stored = last_allocated(server), stored_record(server)
    fresh = Record(allocation_count(server), allocated, parse_timestamp(allocated) or now)
    if stored is None or stored.number != fresh.number:
        return fresh
    if stored.allocated == allocated:
        return stored
    if names.SDK_WRITE_ANNOTATION in annotations_of(server):
        return replace(stored, allocated=allocated)
    # Agones' programs count no matches, so this may be the same match or the next. Whichever it is, it must not end
    # early: the clocks start again, a claim stays, and the limits of an earlier allocation go.
    return replace(fresh, claimed=stored.claimed)


def has_limits(server: GameServer) -> bool:
    """A quick test, which may also be true if all of its limits are off."""
    annotations = annotations_of(server)
    return not KEYS.isdisjoint(annotations) or '"limits"' in annotations.get(names.MATCH_ANNOTATION, "")


def limits_of(server: GameServer, record: Record | None = None) -> Limits:
    """Raises InvalidError."""
    tallies = [key for section in SECTIONS.values() for key in dig(server, "status", section) or ()]
    return checked_limits({**annotations_of(server), **(record.limits if record else {})}, tallies)


def players_name(server: GameServer) -> str:
    """The counter or list that shows whether anybody is in its match."""
    return (annotations_of(server) | record_of(server, 0).limits).get(names.PLAYERS_ANNOTATION, "")


def stored_record(server: GameServer) -> Record | None:
    if not (text := annotations_of(server).get(names.MATCH_ANNOTATION)):
        return None
    try:
        given = json.loads(text)
        record = Record(
            number=int(given["number"]),
            allocated=str(given.get("allocated", "")),
            started=float(given["started"]),
            claimed=bool(given.get("claimed")),
            empty_since=float(given.get("empty_since", 0)),
            answered=float(given.get("answered", 0)),
            told=int(given.get("told", 0)),
            limits={key: str(value) for key, value in given.get("limits", {}).items()},
        )
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        return None
    return record if all(0 <= time < 1e11 for time in (record.started, record.empty_since, record.answered)) else None
