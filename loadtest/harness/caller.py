"""The side that makes calls: a Locust worker, or the only process."""

from collections.abc import Callable
from itertools import cycle
from typing import Any

import gevent
from gevent.lock import RLock
from gevent.pool import Group
from locust.env import Environment
from locust.runners import Runner

from loadtest.harness.evidence import Outcome
from loadtest.harness.ledger import Ledger
from loadtest.harness.settings import CALL_TIMEOUT_SECONDS, Settings, read_settings

CALLS_MESSAGE = "muster_calls"
FINISH_MESSAGE = "muster_finish"
# Locust copies its parsed options to the workers, so the auditor announces a run among them.
RUN_OPTION = "muster_run"


class Shift:
    """This process's part in one run."""

    def __init__(self, run: str, settings: Settings) -> None:
        self.settings = settings
        self.hosts = cycle(settings.hosts)
        self.ledger = Ledger(run)
        self.in_flight = Group()
        self.open = True

    def call(self, send: Callable[[str], tuple[Outcome, str]]) -> Outcome | None:
        """None once the run is ending. Stopping a user never cuts its call short: that would leak a server."""
        if not self.open:
            return None
        outcome: Outcome = self.in_flight.spawn(self._call, self.ledger.begin(), send).get()
        return outcome

    def _call(self, ticket: str, send: Callable[[str], tuple[Outcome, str]]) -> Outcome:
        outcome, server = send(ticket)
        self.ledger.end(ticket, outcome, server)
        return outcome


class Caller:
    def __init__(self, environment: Environment, runner: Runner) -> None:
        self.shift: Shift | None = None
        self._environment = environment
        self._runner = runner
        self._lock = RLock()

    def start(self, **_: Any) -> None:
        self.finish()
        options = vars(self._environment.parsed_options)
        if run := options.get(RUN_OPTION):
            settings = read_settings(options | {"namespace": run["namespace"]}, self._environment.host)
            self.shift = Shift(run["id"], settings)
            self.report()

    def report(self, **_: Any) -> None:
        if self.shift:
            self._runner.send_message(CALLS_MESSAGE, self.shift.ledger.batch())

    def finish(self, **_: Any) -> None:
        # In a greenlet of its own, since Locust may kill the one that stops a run.
        gevent.spawn(self._finish).join()

    def _finish(self) -> None:
        with self._lock:
            if shift := self.shift:
                shift.open = False
                shift.in_flight.join(timeout=CALL_TIMEOUT_SECONDS + 5)
                self.shift = None
                self._runner.send_message(CALLS_MESSAGE, shift.ledger.batch(last=True))
