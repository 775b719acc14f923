"""Checks the calls that take one seat on a shared server.

One write may store several calls, and its annotation then holds only the last ticket. So the callers are counted and
compared with the seats. If the seats are a list, each caller's ticket is also looked up in it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ALLOCATED
from muster.loadtest.audit.findings import Check, Finding
from muster.loadtest.audit.scene import Scene, tickets_of
from muster.loadtest.recording.evidence import Call, History, Outcome, Window


@dataclass
class _Book:
    """One server's seats over a window."""

    offered: int = 0
    """The most seats that it can have given out: those free at first, and all that were freed or added later."""
    stored: int = 0
    excess: str = ""
    joined: set[str] = field(default_factory=set)
    dropped: set[str] = field(default_factory=set)
    """Values that left the list of a running match."""


def seat_faults(scene: Scene) -> Iterator[Finding]:
    books: defaultdict[str, _Book] = defaultdict(_Book)
    for history in scene.window.histories:
        _enter(books[history.name], history, scene.window)
    given: defaultdict[str, list[Call]] = defaultdict(list)
    for call in scene.covered(Outcome.ALLOCATED):
        given[call.server].append(call)
    calls = scene.evidence.calls.values()
    all_known = not scene.evidence.missing_calls and all(
        call.outcome is not Outcome.ABANDONED and scene.window.covers(call) for call in calls
    )
    for server in sorted(books.keys() | given.keys()):
        yield from _shortfall(server, books.get(server), given[server], scene)
        if server in books:
            yield from _surplus(server, books[server], given[server], scene, all_known=all_known)


def _enter(book: _Book, history: History, window: Window) -> None:
    taken = room = 0
    for at, sighting in enumerate(history.sightings):
        seats = sighting.seats
        if seats.taken > seats.capacity and sighting.version > window.version and seats.taken > taken:
            book.excess = f"{seats.taken} of its {seats.capacity} seats taken"
        # A template may start a server with seats taken, and only an allocation leaves it Allocated.
        filled = 0
        if at and sighting.state == ALLOCATED:
            filled = max(seats.taken - taken, len(seats.joined), 0)
            book.joined |= seats.joined
            book.dropped |= seats.left
        book.stored += filled
        book.offered += max(max(seats.capacity - seats.taken, 0) + filled - room, 0)
        taken, room = seats.taken, max(seats.capacity - seats.taken, 0)


def _shortfall(server: str, book: _Book | None, callers: Sequence[Call], scene: Scene) -> Iterator[Finding]:
    if book is None:
        message = f"{server} was named in {len(callers)} replies, but is not one of the fleet's servers"
        yield Finding(Check.UNSTORED_ALLOCATION, server, tickets_of(callers), message)
    elif book.excess:
        yield Finding(Check.OVERBOOKED_SERVER, server, tickets_of(callers), f"{server} was stored with {book.excess}")
    elif len(callers) > book.offered:
        message = f"{server} was given to {len(callers)} callers, but had seats for {book.offered}"
        yield Finding(Check.OVERBOOKED_SERVER, server, tickets_of(callers), message)
    elif book.joined:
        # Games that end their own matches may also empty the list.
        kept = book.joined if scene.expectations.match_seconds else book.joined - book.dropped
        if lost := [call for call in callers if call.ticket not in kept]:
            message = f"{server} was given to {len(lost)} callers whose seats were never stored, or were lost"
            yield Finding(Check.UNSTORED_ALLOCATION, server, tickets_of(lost), message)
    elif len(callers) > book.stored:
        message = f"{server} was given to {len(callers)} callers, but only {book.stored} seats were stored as taken"
        yield Finding(Check.UNSTORED_ALLOCATION, server, tickets_of(callers), message)


def _surplus(server: str, book: _Book, callers: Sequence[Call], scene: Scene, *, all_known: bool) -> Iterator[Finding]:
    if book.joined:
        ours = [scene.evidence.calls[ticket] for ticket in sorted(book.joined) if ticket in scene.evidence.calls]
        if strays := [call for call in ours if call.server != server and call.outcome is not Outcome.ABANDONED]:
            message = f"{server} holds seats for {len(strays)} calls that were not given that server"
            yield Finding(Check.LEAKED_SERVER, server, tickets_of(strays), message)
    elif all_known and book.stored > len(callers):
        message = f"{server} had {book.stored} seats taken, but was given to only {len(callers)} callers"
        yield Finding(Check.LEAKED_SERVER, server, tickets_of(callers), message, book.stored - len(callers))
