"""Fleets and GameServerSets."""

from typing import TypedDict

from .common import Json, Object, StoredCondition
from .servers import GameServerTemplate


class GameServerSetSpec(TypedDict, total=False):
    replicas: int
    scheduling: str
    priorities: list[dict[str, str]]
    allocationOverflow: dict[str, dict[str, str]]
    template: GameServerTemplate


class FleetSpec(GameServerSetSpec, total=False):
    strategy: Json


class ReplicaCounts(TypedDict, total=False):
    """What the statuses of a set and of a Fleet have in common. None clears a field when it is written."""

    observedGeneration: int
    replicas: int
    readyReplicas: int
    reservedReplicas: int
    allocatedReplicas: int
    players: dict[str, int] | None
    counters: dict[str, dict[str, int]] | None
    lists: dict[str, dict[str, int]] | None
    conditions: list[StoredCondition]


class GameServerSetStatus(ReplicaCounts, total=False):
    shutdownReplicas: int
    hasStarted: bool


class Ledger(TypedDict, total=False):
    retired: int
    counted: list[str]
    version: str


class UnmetDemand(TypedDict, total=False):
    """The allocator writes this. The refusals are totals."""

    waiting: int
    waitingServers: int
    refused: int
    refusedServers: int
    observedAt: str


class PullRecord(TypedDict, total=False):
    build: str
    pulled: list[str]
    full: list[str]
    """The nodes whose kubelet turned the pulling Pod away."""
    done: bool
    triedAt: int
    """When a pulling Pod was last created, in seconds since 1970."""


class FleetStatus(ReplicaCounts, total=False):
    demand: UnmetDemand
    updatedReplicas: int
    prePull: PullRecord | None
    allocations: int
    totalAllocations: int
    ledger: Ledger


class GameServerSet(Object, total=False):
    spec: GameServerSetSpec
    status: GameServerSetStatus


class Fleet(Object, total=False):
    spec: FleetSpec
    status: FleetStatus
