"""The shape of the JSON report. Its fields are public: users' scripts read them."""

from collections.abc import Mapping
from typing import TypedDict

FORMAT = "muster-loadtest-report"
# Adding a field keeps the version. Changing or removing one raises it.
VERSION = 1


class Performance(TypedDict):
    """A figure is None if the run had no call to measure it by."""

    seconds: float
    allocations_per_second: float | None
    failed_percent: float | None
    refused_percent: float | None
    latency_ms: dict[str, float | None]
    """By percentile, from when each call was due."""
    service_ms: dict[str, float | None]
    """By percentile, from when each call was sent."""


class CallsPoint(TypedDict):
    second: float
    per_second: dict[str, float]
    latency_ms: dict[str, float | None]


class ServersPoint(TypedDict):
    second: float
    states: dict[str, int] | None


class Series(TypedDict):
    calls: list[CallsPoint]
    servers: list[ServersPoint]


class ThresholdResult(TypedDict):
    verdict: str
    limit: float
    value: float | None


class ListedFinding(TypedDict):
    server: str
    tickets: list[str]
    message: str


class CheckResult(TypedDict):
    verdict: str
    count: int
    findings: list[ListedFinding]
    reason: str | None
    """Why a skipped check could not be made. None if it was made, or does not apply."""


class Step(TypedDict):
    """One rate of a capacity search."""

    rate: float
    held: bool
    ran_out: str | None
    evidence: str | None
    performance: Performance
    unsent: int
    fewest_ready: int
    cpu_percent: float
    """That of the busiest Locust process."""


class Capacity(TypedDict):
    verdict: str
    rate: float | None
    ran_out: str | None
    summary: str
    steps: list[Step]


class ComparedFigure(ThresholdResult):
    baseline: float


class Comparison(TypedDict):
    run: str
    started: str
    tolerance: dict[str, float]
    figures: dict[str, ComparedFigure]


class FaultInfo(TypedDict):
    options: Mapping[str, str | float]
    onset: str | None
    outcome: str | None
    excused: list[ListedFinding]


class RunInfo(TypedDict):
    id: str
    started: str
    ended: str
    workers: int
    users: int | None


class Target(TypedDict):
    namespace: str
    fleet: str
    door: str


class ScenarioInfo(TypedDict):
    name: str
    options: Mapping[str, str | float | None]


class ErrorCount(TypedDict):
    message: str
    count: int


class Total(TypedDict):
    before: int
    after: int


class Event(TypedDict):
    second: float
    message: str


class Report(TypedDict):
    format: str
    version: int
    verdict: str
    headline: str
    warnings: list[str]
    run: RunInfo
    target: Target
    scenario: ScenarioInfo
    expectations: dict[str, float | bool]
    calls: dict[str, int]
    errors: list[ErrorCount]
    servers: dict[str, int]
    fleet_total: Total | None
    performance: Performance
    thresholds: dict[str, ThresholdResult]
    checks: dict[str, CheckResult]
    doubts: list[str]
    events: list[Event]
    series: Series
    capacity: Capacity | None
    baseline: Comparison | None
    fault: FaultInfo | None
