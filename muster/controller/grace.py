"""The time that games get to be heard after an outage, before any deadline is enforced."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Grace:
    seconds: float
    calm_seconds: Callable[[], float]
    """For how long we have led, with an API server that takes writes promptly."""

    def seconds_left(self) -> float:
        return self.seconds - self.calm_seconds()
