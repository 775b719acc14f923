"""The side that makes calls: a Locust worker, or the only process."""

import logging
import time
from collections import deque
from collections.abc import Callable
from itertools import takewhile
from typing import TypedDict

import gevent
from gevent.lock import RLock
from gevent.pool import Group, Pool
from locust.env import Environment
from locust.event import EventHook
from locust.exception import CatchResponseError
from locust.rpc import Message
from locust.runners import Runner, WorkerRunner

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError, MusterError
from muster.loadtest.calls.arrivals import Arrivals
from muster.loadtest.calls.audited_call import OwnCalls
from muster.loadtest.calls.call_log import Effort, Ledger
from muster.loadtest.calls.doors.opening import door_opener
from muster.loadtest.calls.doors.request import Door, Request
from muster.loadtest.plan import Plan, PlanMessage
from muster.loadtest.recording.evidence import Outcome
from muster.loadtest.scenarios import SCENARIOS, Scenario
from muster.loadtest.settings import CALL_TIMEOUT_SECONDS, Settings, read_settings

log = logging.getLogger("muster.loadtest")

CALLS_MESSAGE = "muster_calls"
FINISH_MESSAGE = "muster_finish"
STEP_MESSAGE = "muster_step"
# Locust copies its parsed options to the workers, so the auditor announces a run among them.
RUN_OPTION = "muster_run"

# A call that was due just as the run ended is no sign of falling behind.
_OVERDUE_SECONDS = 1


class RunMessage(TypedDict):
    """What the auditor tells the workers about a run, in the option `RUN_OPTION`."""

    id: str
    scenario: str
    options: dict[str, object]
    host: str | None
    plan: PlanMessage
    workers: list[str]


class StepMessage(TypedDict):
    """One step of a capacity search, which the auditor tells the workers to play."""

    number: int
    rate: float
    workers: list[str]


class Shift:
    """This process's part in one run."""

    def __init__(self, settings: Settings, ledger: Ledger, open_door: Callable[[], Door], announce: EventHook) -> None:
        """`announce` is Locust's request event."""
        self.settings = settings
        self._ledger = ledger
        self._open_door = open_door
        self._announce = announce
        # Start with one connection for each host, so that even a single user calls them all in turn.
        self._idle_doors = deque(open_door() for _ in settings.hosts)
        self._in_flight = Pool(settings.connections) if settings.is_open_loop else Group()
        self._pacing = Group()
        self._open = True

    def call(self) -> Outcome | None:
        """Returns None once the run is ending. The call has its own greenlet: cutting it short would leak a server."""
        if not self._open:
            return None
        outcome: Outcome = self._in_flight.spawn(self._call, None).get()
        return outcome

    def pace(self, arrivals: Arrivals, when_done: Callable[[], None]) -> None:
        self._pacing.spawn(self._pace, arrivals, when_done)

    def play_step(self, number: int, arrivals: Arrivals, when_done: Callable[[], None]) -> None:
        self._pacing.spawn(self._play_step, number, arrivals, when_done)

    def close(self) -> None:
        self._open = False
        self._pacing.kill()
        self._in_flight.join(timeout=CALL_TIMEOUT_SECONDS + 5)

    def _pace(self, arrivals: Arrivals, when_done: Callable[[], None]) -> None:
        start, sent = time.monotonic(), 0
        try:
            for offset in arrivals:
                gevent.sleep(max(start + offset - time.monotonic(), 0))
                self._in_flight.spawn(self._call, start + offset)
                sent += 1
        finally:
            self._ledger.unsent = max(arrivals.due_by(time.monotonic() - start - _OVERDUE_SECONDS) - sent, 0)
        self._in_flight.join()
        self._ledger.done = True
        when_done()

    def _play_step(self, number: int, arrivals: Arrivals, when_done: Callable[[], None]) -> None:
        seconds, limits = self.settings.step_seconds, self.settings.thresholds
        # A call that is later than every latency threshold allows can no longer save the step.
        patience = max(_OVERDUE_SECONDS, *(limits.get(name, 0) / 1000 for name in ("max_p50_ms", "max_p99_ms")))
        start, cpu, sent, queued = time.monotonic(), time.process_time(), 0, 0
        offsets = list(takewhile(lambda offset: offset < seconds, arrivals))
        for offset in offsets:
            gevent.sleep(max(start + offset - time.monotonic(), 0))
            queued += self._in_flight.full()
            self._in_flight.wait_available()
            if time.monotonic() > start + seconds + patience:
                break
            self._in_flight.spawn(self._call, start + offset)
            sent += 1
        gevent.sleep(max(start + seconds - time.monotonic(), 0))
        busy = 100 * (time.process_time() - cpu) / (time.monotonic() - start)
        self._in_flight.join()
        self._ledger.effort = Effort(step=number, cpu_percent=busy, queued=queued, unsent=len(offsets) - sent)
        when_done()

    def _call(self, due: float | None) -> Outcome:
        began = time.monotonic() if due is None else due
        door = self._idle_doors.popleft() if self._idle_doors else self._open_door()
        ticket = self._ledger.begin(began)
        reply = door.allocate(ticket)
        self._ledger.end(ticket, reply.outcome, reply.server, reply.error)
        self._idle_doors.append(door)
        self._announce.fire(
            request_type=self.settings.door,
            name="allocate (no capacity)" if reply.outcome is Outcome.REFUSED else "allocate",
            response_time=(time.monotonic() - began) * 1000,
            response_length=0,
            exception=CatchResponseError(reply.error) if reply.outcome is Outcome.FAILED else None,
            context={},
        )
        return reply.outcome


class Caller:
    def __init__(self, environment: Environment, runner: Runner, scenario: Scenario) -> None:
        self.shift: Shift | None = None
        self.own_calls: OwnCalls | None = None
        """This takes the place of a shift if the studio's own program makes the calls."""
        self._scenario = scenario
        self._ledger: Ledger | None = None
        self._environment = environment
        self._runner = runner
        self._lock = RLock()

    def start(self, **_: object) -> None:
        self.finish()
        if run := vars(self._environment.parsed_options).get(RUN_OPTION):
            self._ledger = ledger = Ledger(run["id"])
            try:
                if self._scenario.is_external:
                    self.own_calls = OwnCalls(ledger)
                else:
                    self.shift = self._begin(run, ledger)
            except (InvalidError, MusterError, ImportError) as error:
                log.error("This process will make no call. %s", error)
                ledger.problem, ledger.done = str(error), True
            self.report()

    def report(self, **_: object) -> None:
        if self._ledger:
            self._runner.send_message(CALLS_MESSAGE, self._ledger.batch())

    def play_step(self, msg: Message, **_: object) -> None:
        step: StepMessage = msg.data
        if self.shift and (name := worker_name(self._runner)) in step["workers"]:
            arrivals = Arrivals(step["workers"].index(name), len(step["workers"]), step["rate"])
            self.shift.play_step(step["number"], arrivals, self.report)

    def await_own_calls(self, **_: object) -> None:
        """Call this before Locust stops its users, since it kills them wherever they are."""
        with self._lock:
            if self.own_calls:
                self.own_calls.close()

    def finish(self, **_: object) -> None:
        # This needs its own greenlet, because Locust may kill the one that stops a run.
        gevent.spawn(self._finish).join()

    def _begin(self, run: RunMessage, ledger: Ledger) -> Shift:
        settings = read_settings(SCENARIOS[run["scenario"]], run["options"], run["host"])
        plan, workers, name = Plan.from_json(run["plan"]), run["workers"], worker_name(self._runner)
        index = workers.index(name) if name in workers else None
        opener = door_opener(settings, Request(plan.namespace, settings.fleet, plan.seats), index or 0)
        shift = Shift(settings, ledger, opener, self._environment.events.request)
        # A worker that joins in mid-run has no share of the arrivals.
        if settings.is_open_loop and not settings.is_search and index is not None:
            shift.pace(Arrivals(index, len(workers), settings.rate, plan.calls), self.report)
        return shift

    def _finish(self) -> None:
        with self._lock:
            if self.shift:
                self.shift.close()
            self.await_own_calls()
            ledger, self._ledger, self.shift, self.own_calls = self._ledger, None, None, None
            if ledger:
                self._runner.send_message(CALLS_MESSAGE, ledger.batch(last=True))


def worker_name(runner: Runner) -> str:
    """The name under which the master receives this process's messages."""
    return runner.client_id if isinstance(runner, WorkerRunner) else "local"
