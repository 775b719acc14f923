"""FleetAutoscalers and their policies."""

from __future__ import annotations

import builtins
from typing import TypedDict

from .common import Json, Object, StoredCondition


class ReplicaBounds(TypedDict, total=False):
    minReplicas: int
    maxReplicas: int


class BufferPolicy(ReplicaBounds, total=False):
    bufferSize: int | str


class RatePolicy(ReplicaBounds, total=False):
    minBufferSize: int
    maxBufferSize: int
    windowSeconds: int
    headroomPercent: int
    initialStartupSeconds: int


class CapacityPolicy(TypedDict, total=False):
    """A Counter or List policy."""

    key: str
    bufferSize: int | str
    minCapacity: int
    maxCapacity: int


class ServiceReference(TypedDict, total=False):
    name: str
    namespace: str
    path: str
    port: int


class Endpoint(TypedDict, total=False):
    url: str
    service: ServiceReference
    caBundle: str


# A class cannot have a field named "from".
WasmPolicy = TypedDict(
    "WasmPolicy", {"from": dict[str, Endpoint], "function": str, "config": dict[str, str], "hash": str}, total=False
)


class ActivePeriod(TypedDict, total=False):
    timezone: str
    startCron: str
    duration: str


class SchedulePolicy(TypedDict, total=False):
    between: dict[str, str]
    activePeriod: ActivePeriod
    policy: Policy


class Policy(TypedDict, total=False):
    """The block that is named after `type` holds the settings. An entry of a chain may have an `id`."""

    type: str
    id: str
    buffer: BufferPolicy
    rate: RatePolicy
    counter: CapacityPolicy
    list: CapacityPolicy
    webhook: Endpoint
    wasm: WasmPolicy
    schedule: SchedulePolicy
    chain: builtins.list[Policy]


class FleetAutoscalerSpec(TypedDict, total=False):
    fleetName: str
    policy: Policy
    sync: Json
    scaleDownDelaySeconds: int


class MeasuredRate(TypedDict, total=False):
    allocationsPerSecond: float
    startupSeconds: float
    bufferSize: int


class FleetAutoscalerStatus(TypedDict, total=False):
    """None clears a field when it is written."""

    observedGeneration: int
    fleetName: str | None
    currentReplicas: int
    desiredReplicas: int
    lastScaleTime: str
    ableToScale: bool
    scalingLimited: bool
    lastAppliedPolicy: str
    rate: MeasuredRate | None
    conditions: list[StoredCondition]


class FleetAutoscaler(Object, total=False):
    spec: FleetAutoscalerSpec
    status: FleetAutoscalerStatus
