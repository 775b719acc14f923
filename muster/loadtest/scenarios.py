"""The scenarios. Each is only a set of options, and what it does follows from which options it takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypedDict


class ScenarioOptions(TypedDict, total=False):
    """The options that only some scenarios take. `options.py` describes each."""

    pause: float
    rate: float
    calls: int
    connections: int
    hold_seconds: float
    reuse_percent: float
    seats: str
    change_after: float
    scale_to: int
    scale_seconds: float
    other_callers: bool
    start_rate: float
    max_rate: float
    step_seconds: float
    precision_percent: float
    shared_servers: bool
    command: str


@dataclass(frozen=True)
class Scenario:
    name: str
    options: ScenarioOptions
    """The options that it takes besides the common ones, with their defaults."""
    required: tuple[str, ...] = ()
    """The options that must not be 0."""
    defaults: Mapping[str, str] = field(default_factory=dict)
    """Its own defaults for common options."""
    without: tuple[str, ...] = ()
    """The common options that it does not take."""
    is_external: bool = False
    """The studio's own program makes the calls."""


# In a closed loop each user waits for its answer. In an open loop calls go out on schedule, whatever the answers.
_CLOSED_LOOP = ScenarioOptions(pause=0.0)
_OPEN_LOOP = ScenarioOptions(rate=0.0, connections=100)
_EITHER = _CLOSED_LOOP | _OPEN_LOOP
# Only a scenario that does nothing but take Ready servers may share its fleet with real players.
_IN_COMPANY = ScenarioOptions(other_callers=False)
_MATCHES = ScenarioOptions(hold_seconds=0.0, reuse_percent=50.0)
_CHANGE = _EITHER | _MATCHES | {"change_after": 2.0}
_SEARCH = ScenarioOptions(start_rate=5.0, max_rate=1000.0, step_seconds=10.0, precision_percent=10.0, connections=100)
_FOR_OUR_CALLS = ("door", "end_matches", "allocator_ca", "client_cert", "client_key")
_FOR_KNOWN_CALLS = ("ready_grace", "max_p50_ms", "max_p99_ms", "max_failed_percent", "max_refused_percent")

SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        Scenario("allocate", _CLOSED_LOOP | _IN_COMPANY),
        Scenario("burst", ScenarioOptions(calls=0, connections=100) | _IN_COMPANY),
        Scenario("steady", _OPEN_LOOP | _IN_COMPANY, required=("rate",)),
        Scenario("churn", _EITHER | _MATCHES | {"hold_seconds": 5.0}, required=("hold_seconds",)),
        Scenario("shared", _EITHER | {"seats": ""}),
        Scenario("scale_down", _CHANGE | {"scale_to": 0, "scale_seconds": 5.0}),
        Scenario("rollout", _CHANGE),
        Scenario(
            "capacity",
            _SEARCH | _MATCHES | {"hold_seconds": 2.0},
            required=("start_rate", "max_rate", "step_seconds", "hold_seconds"),
            # Without these, every rate would hold: the calls would only be refused, or wait.
            defaults={"max_p99_ms": "1000", "max_refused_percent": "1"},
            without=(
                "fault",
                "fault_after",
                "fault_seconds",
                "fault_replies",
                "fault_delay",
                "tolerance_ms",
                "tolerance_points",
            ),
        ),
        Scenario(
            "watch",
            ScenarioOptions(command="", shared_servers=False),
            defaults={"max_failed_percent": ""},
            without=(*_FOR_OUR_CALLS, *_FOR_KNOWN_CALLS, "tolerance_ms", "tolerance_points"),
            is_external=True,
        ),
    )
}
# This one has no file of its own. A studio's locustfile chooses it by calling `attach_audit`.
LOCUSTFILE = Scenario("locustfile", _IN_COMPANY | {"shared_servers": False}, without=_FOR_OUR_CALLS, is_external=True)
