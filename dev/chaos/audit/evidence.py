"""What a run saw. None of it comes from the services' own metrics, or from their bookkeeping on a server."""

from dataclasses import dataclass, field
from typing import TypeAlias

from chaos.faults.schedule import Kind

# A caller asks for the annotation MATCH with its allocation. The game sets ENDED in the write that ends the match.
MATCH, ENDED = "chaos/match", "chaos/ended"
GONE = "Gone"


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
class Ending:
    """The cluster after the load, with every fault healed and time to settle."""

    replicas: int
    status: dict[str, int]
    """The Fleet's counts."""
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
    unanswered: set[str] = field(default_factory=set)
    attempts: dict[str, int] = field(default_factory=dict)
    """How many calls to an allocator had each outcome."""
    injections: list[Injection] = field(default_factory=list)
    bad_nodes: list[BadNode] = field(default_factory=list)
    builds: set[str] = field(default_factory=set)
    """The images of the servers that were stored."""
    crashes: list[str] = field(default_factory=list)
    ending: Ending | None = None
    """This is set only if `changes` reaches the end of the run."""
    doubts: list[str] = field(default_factory=list)
    """The reasons why the run could not finish, or could not see everything."""
