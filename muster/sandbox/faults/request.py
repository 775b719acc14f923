"""What a user may ask of the fault agent, and what it answers."""

from dataclasses import dataclass
from enum import StrEnum

from muster.sandbox.errors import SandboxError

SOCKET = "faults.sock"
MOST_REPLIES = 1000
LONGEST_DELAY_SECONDS = 30


class FaultError(SandboxError):
    """The fault could not be caused, or not be healed."""


class Kind(StrEnum):
    NODE_DIES = "node-dies"
    NODE_DRAINED = "node-drained"
    GAME_CRASHES = "game-crashes"
    ALLOCATOR_KILLED = "allocator-killed"
    REPLY_LOST = "reply-lost"
    API_SLOW = "api-slow"


@dataclass(frozen=True)
class Request:
    kind: Kind
    namespace: str = ""
    fleet: str = ""
    """These two narrow the servers from which a node or a game is chosen. Other kinds ignore them."""
    node: str = ""
    """By default, the node with the most matches."""
    server: str = ""
    """By default, a server that has a match, or else a Ready one."""
    replies: int = 1
    """How many replies to lose."""
    delay: float = 2
    """The seconds that a slow API server adds to each call."""

    def __post_init__(self) -> None:
        if not 1 <= self.replies <= MOST_REPLIES:
            raise FaultError(f"the number of replies must be from 1 to {MOST_REPLIES}, not {self.replies}.")
        if not 0 < self.delay <= LONGEST_DELAY_SECONDS:
            raise FaultError(f"the delay must be above 0 and at most {LONGEST_DELAY_SECONDS} s, not {self.delay}.")


@dataclass(frozen=True)
class Onset:
    description: str
    node: str = ""
    server: str = ""


@dataclass(frozen=True)
class Outcome:
    """What a fault came to, once it is healed."""

    description: str
    count: int = 1
    """How many replies were lost, calls slowed or Pods asked to leave. A lost gRPC reply takes its connection with it,
    and so also the other replies that were due there, which are not counted."""

    @property
    def had_effect(self) -> bool:
        return self.count > 0
