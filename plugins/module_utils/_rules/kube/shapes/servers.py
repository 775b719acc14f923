"""GameServers."""

from typing import TypedDict

from .common import Metadata, Object
from .pods import Address, PodTemplate


class Port(TypedDict, total=False):
    name: str
    portPolicy: str
    range: str
    protocol: str
    container: str
    containerPort: int
    hostPort: int


class Health(TypedDict, total=False):
    disabled: bool
    initialDelaySeconds: int
    periodSeconds: int
    failureThreshold: int


class SdkServer(TypedDict, total=False):
    logLevel: str
    grpcPort: int
    httpPort: int


class CounterOrList(TypedDict, total=False):
    """A counter has a `count`, and a list has `values`."""

    capacity: int
    count: int
    values: list[str]


class GameServerSpec(TypedDict, total=False):
    container: str
    ports: list[Port]
    health: Health
    sdkServer: SdkServer
    scheduling: str
    eviction: dict[str, str]
    counters: dict[str, CounterOrList]
    lists: dict[str, CounterOrList]
    players: dict[str, int]
    immutableReplicas: int
    template: PodTemplate


class GameServerTemplate(TypedDict, total=False):
    metadata: Metadata
    spec: GameServerSpec


class StatusPort(TypedDict, total=False):
    name: str
    port: int


class Players(TypedDict, total=False):
    capacity: int
    count: int
    ids: list[str]


class GameServerStatus(TypedDict, total=False):
    state: str
    nodeName: str
    address: str
    addresses: list[Address]
    ports: list[StatusPort]
    reservedUntil: str
    counters: dict[str, CounterOrList]
    lists: dict[str, CounterOrList]
    players: Players
    eviction: dict[str, str]
    immutableReplicas: int


class GameServer(Object, total=False):
    spec: GameServerSpec
    status: GameServerStatus


class ConnectionInfo(TypedDict, total=False):
    clusterName: str
    namespace: str
    allocationEndpoints: list[str]
    secretName: str
    serverCa: str


class AllocationPolicySpec(TypedDict, total=False):
    priority: int
    weight: int
    connectionInfo: ConnectionInfo


class AllocationPolicy(Object, total=False):
    spec: AllocationPolicySpec
