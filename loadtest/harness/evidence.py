"""What a run records. Times are seconds on the auditing process's monotonic clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from ansible_collections.muster.agones.plugins.module_utils._rules.objects import Json, annotations_of, version_of
from ansible_collections.muster.agones.plugins.module_utils._rules.states import is_leaving, node_of, state_of

# Each call asks for its own ticket in this annotation, which ties the allocating write to that call.
TICKET_ANNOTATION = "loadtest.muster/ticket"
DELETED = "deleted"


class Outcome(StrEnum):
    ALLOCATED = "allocated"
    REFUSED = "refused"
    FAILED = "failed"
    # The load test, not the allocator, gave up on the call.
    ABANDONED = "abandoned"


@dataclass(frozen=True, slots=True)
class Call:
    ticket: str
    sent: float
    answered: float
    outcome: Outcome
    server: str = ""


@dataclass(frozen=True, slots=True)
class Sighting:
    """One stored version of a server. It was written at `seen` or earlier: the watch may lag."""

    seen: float
    version: int
    state: str
    ticket: str = ""
    leaving: bool = False
    node: str = ""

    @classmethod
    def of(cls, server: Json, seen: float, *, deleted: bool = False) -> "Sighting":
        return cls(
            seen=seen,
            version=version_of(server),
            state=DELETED if deleted else state_of(server),
            ticket=annotations_of(server).get(TICKET_ANNOTATION, ""),
            leaving=deleted or is_leaving(server),
            node=node_of(server),
        )


@dataclass(frozen=True, slots=True)
class History:
    name: str
    sightings: Sequence[Sighting]


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """A consistent read begun at `at` found the store at `version`, so every later version was written after `at`."""

    at: float
    version: int


@dataclass(frozen=True)
class Window:
    """One listing, at `version`, and every change that followed it from `opened` to `closed`."""

    version: int
    opened: float
    closed: float
    histories: Sequence[History]
    checkpoints: Sequence[Checkpoint] = ()

    def covers(self, call: Call) -> bool:
        return self.opened <= call.sent and call.answered <= self.closed


@dataclass(frozen=True)
class Evidence:
    calls: Mapping[str, Call]
    """By ticket."""
    windows: Sequence[Window]
    missing_calls: Sequence[str] = ()
    """Why `calls` may be incomplete."""
    missing_changes: Sequence[str] = ()
    """Why `windows` may be incomplete."""
    closing_nodes: frozenset[str] = frozenset()
    """Cordoned or being removed: an allocator may pass over their servers."""


@dataclass(frozen=True)
class Expectations:
    match_seconds: float = 0
    """The shortest time after which a game ends by itself. Zero: matches outlast the run."""
    ready_grace: float = 2
    """How long the allocator may take to learn of a Ready server."""
    other_callers: bool = False
    """Others allocate from the fleet during the run."""
