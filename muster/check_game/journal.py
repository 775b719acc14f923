"""What happened in one run of a game, in order. Every verdict is drawn from this."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto


class Kind(StrEnum):
    # What the sidecar reports.
    LISTENING = auto()
    CALL = auto()
    """The detail is the method. Each ping and each new watch is a call."""
    REFUSAL = auto()
    """The detail is the method, a colon and the error."""
    CHANGE = auto()
    """The server was stored. The detail is the reason if it is Unhealthy."""
    SHOWN = auto()
    """The game was sent its server. The detail is the method."""
    WATCH_CLOSED = auto()
    ALLOCATED = auto()
    NOT_ALLOCATED = auto()
    """The server was no longer Ready when the allocation came."""
    DELETING = auto()

    # What the check does and sees itself.
    STARTED = auto()
    SIDECAR_KILLED = auto()
    RECOVERY_OVER = auto()
    PLAY_STARTED = auto()
    PLAY_EXITED = auto()
    SIGTERM = auto()
    DISMISSED = auto()
    """The run has shown all that it can. What follows is only its clean-up."""
    EXITED = auto()
    """The detail is the exit code, or minus the signal that ended the game."""


@dataclass(frozen=True)
class Event:
    at: float
    """On the monotonic clock, which all processes of a machine share."""
    kind: Kind
    state: str
    """The server's state at that moment. For a call, it is the state before the call."""
    detail: str = ""


class Journal:
    def __init__(self, events: Iterable[Event] = ()) -> None:
        self._by_kind: dict[Kind, list[Event]] = {kind: [] for kind in Kind}
        for event in events:
            self.add(event)

    def add(self, event: Event) -> None:
        self._by_kind[event.kind].append(event)

    def all(self, kind: Kind, detail: str = "", *, state: str = "", after: float = -math.inf) -> list[Event]:
        return [
            each
            for each in self._by_kind[kind]
            if each.at > after and detail in ("", each.detail) and state in ("", each.state)
        ]

    def first(self, kind: Kind, detail: str = "", *, state: str = "", after: float = -math.inf) -> Event | None:
        return next(iter(self.all(kind, detail, state=state, after=after)), None)

    def until(self, end: Event | None) -> "Journal":
        """What happened up to and including `end`, or everything if that never came."""
        events = (each for events in self._by_kind.values() for each in events)
        return Journal(each for each in events if end is None or each.at <= end.at)

    def pings(self, after: float = -math.inf) -> list[Event]:
        return self.all(Kind.CALL, "Health", after=after)

    def is_watching(self) -> bool:
        return len(self.all(Kind.CALL, "WatchGameServer")) > len(self.all(Kind.WATCH_CLOSED))
