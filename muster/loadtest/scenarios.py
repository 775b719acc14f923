"""The scenarios. Each is only a set of options, and what it does follows from which options it takes."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Scenario:
    name: str
    options: ScenarioOptions
    """The options that it takes besides the common ones, with their defaults."""
    required: tuple[str, ...] = ()
    """The options that must not be 0."""


# In a closed loop each user waits for its answer. In an open loop calls go out on schedule, whatever the answers.
_CLOSED_LOOP = ScenarioOptions(pause=0.0)
_OPEN_LOOP = ScenarioOptions(rate=0.0, connections=100)
_EITHER = _CLOSED_LOOP | _OPEN_LOOP
# Only a scenario that does nothing but take Ready servers may share its fleet with real players.
_IN_COMPANY = ScenarioOptions(other_callers=False)
_MATCHES = ScenarioOptions(hold_seconds=0.0, reuse_percent=50.0)
_CHANGE = _EITHER | _MATCHES | {"change_after": 2.0}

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
    )
}
