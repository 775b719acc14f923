"""The side that makes calls: a Locust worker, or the only process."""

import logging
import time
from collections import deque
from collections.abc import Callable
from typing import TypedDict

import gevent
from gevent.lock import RLock
from gevent.pool import Group, Pool
from locust.env import Environment
from locust.event import EventHook
from locust.exception import CatchResponseError
from locust.runners import Runner, WorkerRunner

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError, MusterError
from muster.loadtest.calls.arrivals import Arrivals
from muster.loadtest.calls.call_log import Ledger
from muster.loadtest.calls.doors.opening import door_opener
from muster.loadtest.calls.doors.request import Door, Request
from muster.loadtest.plan import Plan, PlanMessage
from muster.loadtest.recording.evidence import Outcome
from muster.loadtest.scenarios import SCENARIOS
from muster.loadtest.settings import CALL_TIMEOUT_SECONDS, Settings, read_settings

log = logging.getLogger("muster.loadtest")

CALLS_MESSAGE = "muster_calls"
FINISH_MESSAGE = "muster_finish"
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
    def __init__(self, environment: Environment, runner: Runner) -> None:
        self.shift: Shift | None = None
        self._ledger: Ledger | None = None
        self._environment = environment
        self._runner = runner
        self._lock = RLock()

    def start(self, **_: object) -> None:
        self.finish()
        if run := vars(self._environment.parsed_options).get(RUN_OPTION):
            self._ledger = ledger = Ledger(run["id"])
            try:
                self.shift = self._begin(run, ledger)
            except (InvalidError, MusterError, ImportError) as error:
                log.error("This process will make no call. %s", error)
                ledger.problem, ledger.done = str(error), True
            self.report()

    def report(self, **_: object) -> None:
        if self._ledger:
            self._runner.send_message(CALLS_MESSAGE, self._ledger.batch())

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
        if settings.is_open_loop and index is not None:
            shift.pace(Arrivals(index, len(workers), settings.rate, plan.calls), self.report)
        return shift

    def _finish(self) -> None:
        with self._lock:
            if self.shift:
                self.shift.close()
            ledger, self._ledger, self.shift = self._ledger, None, None
            if ledger:
                self._runner.send_message(CALLS_MESSAGE, ledger.batch(last=True))


def worker_name(runner: Runner) -> str:
    """The name under which the master receives this process's messages."""
    return runner.client_id if isinstance(runner, WorkerRunner) else "local"
