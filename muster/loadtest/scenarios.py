"""A scenario is a choice of options: what it does follows from those that it takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Scenario:
    name: str
    options: Mapping[str, Any]
    """Those that it takes beside the common ones, with their defaults."""
    required: tuple[str, ...] = ()
    """Those that may not be 0."""


_CLOSED_LOOP = {"pause": 0.0}
_OPEN_LOOP = {"rate": 0.0, "connections": 100}
_EITHER = _CLOSED_LOOP | _OPEN_LOOP
# Only where the test does no more than take Ready servers may it meet real players.
_IN_COMPANY = {"other_callers": False}
_MATCHES = {"hold_seconds": 0.0, "reuse_percent": 50.0}
_CHANGE = _EITHER | _MATCHES | {"change_after": 2.0}

SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        Scenario("allocate", _CLOSED_LOOP | _IN_COMPANY),
        Scenario("burst", {"calls": 0, "connections": 100} | _IN_COMPANY),
        Scenario("steady", _OPEN_LOOP | _IN_COMPANY, required=("rate",)),
        Scenario("churn", _EITHER | _MATCHES | {"hold_seconds": 5.0}, required=("hold_seconds",)),
        Scenario("shared", _EITHER | {"seats": ""}),
        Scenario("scale_down", _CHANGE | {"scale_to": 0, "scale_seconds": 5.0}),
        Scenario("rollout", _CHANGE),
    )
}
