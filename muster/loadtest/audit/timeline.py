"""Divides a server's history into its matches and the periods in which it was available."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ALLOCATED, READY
from muster.loadtest.recording.evidence import History, Sighting, Window

# Covers the error in mapping two workers' clocks onto ours.
CLOCK_SLACK = 0.25


@dataclass
class Match:
    """One unbroken period in which a server was Allocated. A server that is reused has several."""

    server: str
    start: Sighting
    earlier: bool
    """Whether the match was already running when the recording began."""
    tickets: list[str] = field(default_factory=list)
    """The tickets written during the recording, without one that is left over from the last match."""
    end: Sighting | None = None
    is_claimed: bool = False
    latest: Sighting | None = None
    """Its last version before the end."""


@dataclass(frozen=True)
class Spell:
    """One unbroken period in which a server met a condition. `end` is None if it still did at the end."""

    server: str
    start: Sighting
    end: Sighting | None


def matches_of(history: History, window: Window) -> Iterator[Match]:
    match: Match | None = None
    previous: Sighting | None = None
    for sighting in history.sightings:
        listed = sighting.version <= window.version
        if sighting.state == ALLOCATED:
            new_ticket = not listed and sighting.ticket not in ("", previous.ticket if previous else "")
            if match is None and (new_ticket or previous is None or previous.state != ALLOCATED):
                match = Match(history.name, sighting, earlier=listed)
            if match and new_ticket:
                match.tickets.append(sighting.ticket)
            if match and not sighting.leaving:
                match.is_claimed |= bool(sighting.claim and sighting.claim.is_shown)
                match.latest = sighting
        if match and (sighting.state != ALLOCATED or sighting.leaving):
            match.end = sighting
            yield match
            match = None
        previous = sighting
    if match:
        yield match


def allocations_of(window: Window) -> list[Sighting]:
    """Each move of a server into Allocated. Joining a server that is already Allocated does not count."""
    return [
        after
        for history in window.histories
        for before, after in pairwise((None, *history.sightings))
        if after and after.state == ALLOCATED and after.version > window.version
        if before is None or before.state != ALLOCATED
    ]


def allocations_in(window: Window) -> int:
    return len(allocations_of(window))


def is_ready(sighting: Sighting) -> bool:
    return sighting.state == READY and not sighting.leaving


def has_free_seat(sighting: Sighting) -> bool:
    seats = sighting.seats
    return sighting.state in (READY, ALLOCATED) and not sighting.leaving and seats.taken < seats.capacity


def spells_of(history: History, holds: Callable[[Sighting], bool]) -> Iterator[Spell]:
    start: Sighting | None = None
    for sighting in history.sightings:
        if holds(sighting):
            start = start or sighting
        elif start:
            yield Spell(history.name, start, sighting)
            start = None
    if start:
        yield Spell(history.name, start, None)


def written_after(sighting: Sighting, window: Window) -> float:
    """The latest time at which `sighting` was certainly not stored yet, however far the watch lagged."""
    index = bisect_left(window.checkpoints, sighting.version, key=lambda checkpoint: checkpoint.version)
    return window.checkpoints[index - 1].at if index else float("-inf")


def may_be_written_in(sighting: Sighting, window: Window, start: float, end: float) -> bool:
    return start - CLOCK_SLACK <= sighting.seen and written_after(sighting, window) <= end + CLOCK_SLACK
