"""What is remembered of one autoscaler, for as long as its spec and its Fleet stay the same."""

import asyncio
import time
from collections.abc import Callable

from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.scale_down_delay import ScaleDownDelay
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import (
    Fleet,
    FleetAutoscaler,
    MeasuredRate,
    Policy,
)
from muster.controller.autoscaling.advisers import Adviser
from muster.controller.autoscaling.wasm import Places


def identity_of(autoscaler: FleetAutoscaler, fleet: Fleet) -> tuple[str, int, str]:
    return autoscaler["metadata"]["uid"], autoscaler["metadata"]["generation"], fleet["metadata"]["uid"]


class Run:
    def __init__(
        self,
        autoscaler: FleetAutoscaler,
        fleet: Fleet,
        tasks: asyncio.TaskGroup,
        places: Places,
        wake: Callable[[], None],
    ) -> None:
        self.identity = identity_of(autoscaler, fleet)
        self.delay = ScaleDownDelay(autoscaler["spec"].get("scaleDownDelaySeconds") or 0)
        self.earlier_rate: MeasuredRate = (autoscaler.get("status") or {}).get("rate") or {}
        self.follows_servers = True
        self.last_scale_time: str | None = None
        self.may_scale_at = 0.0
        self._interval: int = dig(autoscaler, "spec", "sync", "fixedInterval", "seconds") or 30
        self._tasks = tasks
        self._places = places
        self._wake = wake
        self._advisers: dict[int, tuple[Adviser, asyncio.Task[None]]] = {}

    def adviser(self, position: int, policy: Policy) -> Adviser:
        if position not in self._advisers:
            adviser = Adviser(policy, self._interval, self._wake, self._places)
            self._advisers[position] = adviser, self._tasks.create_task(adviser.run())
        return self._advisers[position][0]

    def seconds_to_next_look(self, began: float) -> float:
        """`began` is the start of the last pass. That pass dealt with everything that was due before then."""
        moments = [self.delay.next_release, *(adviser.due_at for adviser, _ in self._advisers.values())]
        soonest = min((moment for moment in moments if moment and moment > began), default=float("inf"))
        # Timers are a little coarse, and one that fired early would find nothing due.
        return min(self._interval, max(soonest - time.monotonic(), 0) + 0.005)

    def close(self) -> None:
        for _, task in self._advisers.values():
            task.cancel()
