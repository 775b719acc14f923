"""Leads a capacity search: it has the workers play one rate after another, and lets the fleet refill in between."""

import time
from collections.abc import Callable, Collection
from contextlib import suppress

import gevent

from muster.loadtest.audit.timeline import is_ready
from muster.loadtest.calls.call_log import Collector
from muster.loadtest.calls.caller import StepMessage, log
from muster.loadtest.recording.recorder import Recorder
from muster.loadtest.reports.capacity import Trial, judge_step, next_rate
from muster.loadtest.reports.format import Step
from muster.loadtest.reports.text import step_line
from muster.loadtest.running.games import Games
from muster.loadtest.settings import Settings

_POLL_SECONDS = 0.1
_REFILL_SECONDS = 120
# The allocator may hear of the last Ready server a little after we do.
_PAUSE_SECONDS = 0.5


class _CutShortError(Exception):
    pass


class Search:
    def __init__(self, settings: Settings, collector: Collector, recorder: Recorder, games: Games) -> None:
        self.steps: list[Step] = []
        self.marks: list[tuple[float, str]] = []
        self.unfinished = "the search had not finished when the run ended: leave out --run-time"
        self._settings = settings
        self._collector = collector
        self._recorder = recorder
        self._games = games

    def lead(self, reachable: Callable[[], Collection[str]], announce: Callable[[StepMessage], None]) -> None:
        while self._collector.silent_workers().intersection(reachable()):
            gevent.sleep(_POLL_SECONDS)
        full = self._ready()
        try:
            while (rate := next_rate(self.steps, self._settings)) is not None:
                if self.steps:
                    self._await_refill(full)
                    gevent.sleep(_PAUSE_SECONDS)
                self.steps.append(judge_step(self._play(rate, reachable, announce), self._settings, self.steps))
                log.info("Step %d: %s", len(self.steps), step_line(self.steps[-1]))
        except _CutShortError as cause:
            self.unfinished = f"the search was cut short: {cause}"
        else:
            self.unfinished = ""
            # The last matches end too, so that a second search finds the same fleet.
            with suppress(_CutShortError):
                self._await_refill(0)

    def _play(
        self, rate: float, reachable: Callable[[], Collection[str]], announce: Callable[[StepMessage], None]
    ) -> Trial:
        number, workers = len(self.steps), self._collector.able_workers().intersection(reachable())
        if not workers:
            raise _CutShortError("no worker can make calls")
        earlier, fewest = self._collector.calls().keys(), self._ready()
        start, cpu = time.monotonic(), time.process_time()
        self.marks.append((start, f"{rate:g}/s"))
        announce(StepMessage(number=number, rate=rate, workers=sorted(workers)))
        while len(efforts := self._collector.efforts(number)) < len(workers):
            if not workers <= self._collector.able_workers().intersection(reachable()):
                raise _CutShortError("a worker left during a step")
            gevent.sleep(_POLL_SECONDS)
            fewest = min(fewest, self._ready())
        # This process ends the matches, so it is part of the load generator even if it makes no call.
        own = 100 * (time.process_time() - cpu) / (time.monotonic() - start)
        return Trial(
            rate=rate,
            calls=[call for ticket, call in self._collector.calls().items() if ticket not in earlier],
            fewest_ready=fewest,
            cpu_percent=max(own, *(effort["cpu_percent"] for effort in efforts)),
            queued=sum(effort["queued"] for effort in efforts),
            unsent=sum(effort["unsent"] for effort in efforts),
        )

    def _await_refill(self, full: int) -> None:
        """Otherwise a step would pay for the one before it."""
        deadline = time.monotonic() + self._settings.hold_seconds + _REFILL_SECONDS
        while not self._games.is_idle or self._ready() < full:
            if time.monotonic() > deadline:
                raise _CutShortError(f"the fleet was not back at {full} Ready servers after {_REFILL_SECONDS} s")
            gevent.sleep(_POLL_SECONDS)

    def _ready(self) -> int:
        return sum(map(is_ready, self._recorder.servers()))
