"""What a run saw. None of it comes from the services' own metrics, or from their bookkeeping on a server."""

from collections import Counter
from dataclasses import dataclass, field
from typing import TypeAlias

from chaos.faults.schedule import Kind

# A caller asks for the annotation MATCH with its allocation. The game sets ENDED in the write that ends the match.
MATCH, ENDED = "chaos/match", "chaos/ended"
# A real game can only mark its server through the SDK.
ENDED_LABEL = "agones.dev/sdk-map"
GONE = "Gone"
# The match, and the list of tickets, of a server that callers share.
SHARED, SEATS, CAPACITY = "shared", "players", 8
# The measured fleet takes a server back if its game has not set this annotation in time.
CLAIMED, CLAIM_SECONDS = "agones.dev/sdk-claimed", 10
DOORS = ("rest", "grpc", "kubernetes", "module")


@dataclass(frozen=True, slots=True)
class ServerWrite:
    revision: int
    name: str
    state: str
    deleting: bool = False
    match: str = ""
    ended: str = ""
    node: str = ""
    ports: tuple[int, ...] = ()
    seats: tuple[str, ...] = ()
    undelivered: bool = False
    needs_claim: bool = False
    claimed: bool = False
    seen: float = field(default=0, compare=False)
    """When it was read. It was stored earlier."""

    @property
    def in_match(self) -> bool:
        return self.state == "Allocated" and not self.deleting


@dataclass(frozen=True, slots=True)
class PodRemoval:
    revision: int
    name: str


@dataclass(frozen=True, slots=True)
class TotalWrite:
    revision: int
    total: int
    """The sum over the fleets."""


Change: TypeAlias = ServerWrite | PodRemoval | TotalWrite


@dataclass(frozen=True, slots=True)
class Answer:
    server: str
    node: str
    ports: tuple[int, ...]


@dataclass(frozen=True)
class Injection:
    kind: Kind
    began: str
    seconds: float
    after_allocations: int
    effect: str
    """What showed that the fault took effect; empty if nothing did."""


@dataclass(frozen=True)
class BadNode:
    """Between these revisions the node had failed, and the allocator had had time to hear of it."""

    name: str
    first_revision: int
    last_revision: int


@dataclass(frozen=True)
class BrokenNeighbour:
    """Between these times, in seconds, an object or namespace beside the bystander's was broken."""

    kind: Kind
    began: float
    ended: float


@dataclass(frozen=True)
class Ending:
    """The cluster after the load, with every fault healed and time to settle."""

    replicas: int
    status: dict[str, int]
    """The Fleets' counts. These and the replicas are sums over the fleets."""
    servers: dict[str, int]
    """Each server's resourceVersion, by name."""
    pods: frozenset[str]
    revision: int


@dataclass
class Evidence:
    changes: list[Change] = field(default_factory=list)
    """What etcd stored, in order and with no revision missing."""
    answers: dict[str, Answer] = field(default_factory=dict)
    """The server that each request id was given."""
    asked_at: dict[str, float] = field(default_factory=dict)
    """When each request was first sent."""
    unanswered: set[str] = field(default_factory=set)
    attempts: dict[str, int] = field(default_factory=dict)
    """How many calls to an allocator had each outcome."""
    injections: list[Injection] = field(default_factory=list)
    bad_nodes: list[BadNode] = field(default_factory=list)
    late_revisions: list[range] = field(default_factory=list)
    """Where a replaced allocator's writes, held back until then, may have been stored."""
    broken_neighbours: list[BrokenNeighbour] = field(default_factory=list)
    bystander_served_at: list[float] = field(default_factory=list)
    answers_by_door: Counter[str] = field(default_factory=Counter)
    builds: set[str] = field(default_factory=set)
    """The images of the measured fleet's servers."""
    crashes: list[str] = field(default_factory=list)
    ending: Ending | None = None
    """This is set only if `changes` reaches the end of the run."""
    doubts: list[str] = field(default_factory=list)
    """The reasons why the run could not finish, or could not see everything."""
