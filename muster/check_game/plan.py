"""What a check runs, and the limits that the game is judged by."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer


class Check(StrEnum):
    READY = auto()
    HEALTH = auto()
    ALLOCATION = auto()
    RESTART = auto()
    SHUTDOWN = auto()
    SIGTERM = auto()


@dataclass(frozen=True)
class Pings:
    """The server's `spec.health`."""

    initial_delay: int
    period: int
    threshold: int

    @property
    def longest_silence(self) -> int:
        """No silence up to this long makes a server Unhealthy. A longer one does if it spans enough checks."""
        return self.period * self.threshold


@dataclass(frozen=True)
class Game:
    server: GameServer
    """As it is when its game starts."""
    argv: list[str]
    environment: Mapping[str, str]
    pings: Pings | None
    """None if a cluster would never check them."""
    grace: int
    restarts_on_success: bool


@dataclass(frozen=True)
class Plan:
    game: Game
    ready_timeout: float
    timeout: float
    match_timeout: float
    allocation_metadata: Json
    play: str | None = None
    skipped: frozenset[Check] = frozenset()
    self_allocating: bool = False
    player_tracking: bool = False

    @property
    def exit_timeout(self) -> float:
        """A grace period can be hours long."""
        return min(self.game.grace, self.timeout)
