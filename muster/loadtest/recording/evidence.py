"""What a run records. Times are seconds on the auditing process's monotonic clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    annotations_of,
    labels_of,
    version_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.matches.deadlines import is_claimed
from ansible_collections.muster.agones.plugins.module_utils._rules.matches.record import (
    has_limits,
    limits_of,
    record_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import SET_LABEL
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.fitness import is_unsound
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.match_endings import is_in_match
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.allocation_count import last_allocated
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.counters_and_lists import count_of, entry_of
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import (
    end_mark,
    is_leaving,
    node_of,
    state_of,
)

# Each call has a unique id, its ticket. It asks for that in this annotation, which ties the write to the call.
TICKET_ANNOTATION = "loadtest.muster/ticket"
# Each call also asks for this label, so that an operator can find the matches of a run that was killed.
MATCH_LABEL = "loadtest.muster/match"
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
    waited: float = 0
    """The seconds from when the call was due until it was sent."""
    error: str = ""

    @property
    def due(self) -> float:
        return self.sent - self.waited


@dataclass(frozen=True, slots=True)
class Seats:
    """The list or counter in which a shared server keeps its seats. A call adds its ticket to it, or 1."""

    kind: str
    key: str


@dataclass(frozen=True, slots=True)
class Occupancy:
    taken: int = 0
    capacity: int = 0
    joined: frozenset[str] = frozenset()
    """A list's values that the version before did not have."""
    left: frozenset[str] = frozenset()

    @classmethod
    def of(cls, server: GameServer, seats: Seats, before: frozenset[str]) -> "Occupancy":
        entry = entry_of(server, seats.kind, seats.key) or {}
        values = frozenset(entry.get("values") or ())
        return cls(count_of(entry, seats.kind), entry.get("capacity") or 0, values - before, before - values)


@dataclass(frozen=True, slots=True)
class Claim:
    seconds: int
    is_shown: bool
    """Whether this version has a claim's mark or a player."""

    @classmethod
    def of(cls, server: GameServer) -> "Claim | None":
        if not is_in_match(server) or not has_limits(server):
            return None
        try:
            limits = limits_of(server, record := record_of(server, 0))
        except InvalidError:
            return None
        return cls(limits.claim, is_claimed(server, record, limits)) if limits.claim else None


@dataclass(frozen=True, slots=True)
class Sighting:
    """One stored version of a server. It was written at `seen` or earlier: the watch may lag."""

    seen: float
    version: int
    state: str
    ticket: str = ""
    leaving: bool = False
    node: str = ""
    server_set: str = ""
    seats: Occupancy = Occupancy()
    unsound: bool = False
    """It is set aside or its address has changed, so no caller may get it."""
    allocated_at: str = ""
    """The time of its last allocation, as the allocator wrote it. Only a change of it matters."""
    claim: Claim | None = None
    """This is there in a match that must be claimed."""
    deadline: str = ""
    """The limit that ended its last match, if one did."""

    @classmethod
    def of(cls, server: GameServer, seen: float, *, deleted: bool = False) -> "Sighting":
        return cls(
            seen=seen,
            version=version_of(server),
            state=DELETED if deleted else state_of(server),
            ticket=annotations_of(server).get(TICKET_ANNOTATION, ""),
            leaving=deleted or is_leaving(server),
            node=node_of(server),
            server_set=labels_of(server).get(SET_LABEL, ""),
            unsound=is_unsound(server),
            allocated_at=last_allocated(server),
            claim=Claim.of(server),
            deadline=mark[0] if (mark := end_mark(server)) and mark[1] == "deadline" else "",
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
class FleetTotal:
    """The Fleet's own count of allocations, as the first window opened and after the last had closed."""

    before: int
    after: int
    late: int = 0
    """Allocations that others made while `after` was being read. It may or may not count them."""


@dataclass(frozen=True)
class Damage:
    """What a fault that the run itself caused may have destroyed. It began between `asked` and `began`."""

    asked: float
    began: float
    healed: float
    server: str = ""
    """The server whose game it crashed."""
    node: str = ""
    """The node on which it could end matches."""
    lost_replies: int = 0
    killed_allocator: bool = False


@dataclass(frozen=True)
class Evidence:
    calls: Mapping[str, Call]
    """The keys are the calls' tickets."""
    windows: Sequence[Window]
    missing_calls: Sequence[str] = ()
    """Why `calls` may be incomplete."""
    missing_changes: Sequence[str] = ()
    """Why `windows` may be incomplete."""
    unfit_nodes: frozenset[str] = frozenset()
    """The nodes that could not get a new match at some point. An allocator may skip their servers."""
    ended: frozenset[str] = frozenset()
    """The tickets of the matches that the test itself ended, or may have."""
    total: FleetTotal | None = None
    began_late: bool = False
    """Others were allocating already when the recording began."""
    mishaps: Sequence[str] = ()
    """Why the run may not have been the one asked for."""
    damage: Damage | None = None


@dataclass(frozen=True)
class Expectations:
    match_seconds: float = 0
    """The shortest time after which a game ends by itself. 0 means that matches outlast the run."""
    ready_grace: float = 2
    """How long the allocator may take to learn of a Ready server."""
    other_callers: bool = False
    """Others allocate from the fleet during the run."""
    total_grace: float = 40
    """How long the Fleet's total may lag. Agones' can wait for its controller's resync, every 30 s."""
    shared: bool = False
    """A call takes a seat, and not a whole server."""
    ends_matches: bool = False
    """The test ends the matches itself, so it knows which servers should turn Ready again."""
    reuses: bool = False
    """The run is meant to allocate some server a second time."""
    retires: bool = False
    """The run is meant to allocate while idle servers are being retired."""
    external: bool = False
    """The studio's own program makes the calls, so they store no tickets, and the audit may not hear of them."""
    shared_servers: bool = False
    """That program gives a server to several callers on purpose."""
