"""The side that audits: Locust's master, or the only process."""

import logging
import time
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import gevent
from gevent.lock import RLock
from locust.env import Environment
from locust.rpc import Message
from locust.runners import STATE_MISSING, MasterRunner, Runner

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError, MusterError
from muster.loadtest.audit.findings import Verdict, worst
from muster.loadtest.calls.call_log import Collector
from muster.loadtest.calls.caller import (
    FINISH_MESSAGE,
    RUN_OPTION,
    STEP_MESSAGE,
    RunMessage,
    StepMessage,
    log,
    worker_name,
)
from muster.loadtest.options import LOCAL, REPORTS, defaults_of, flag_of
from muster.loadtest.reports.baseline import Baseline, read_baseline
from muster.loadtest.reports.files import require_writable, write_report
from muster.loadtest.reports.format import Report
from muster.loadtest.reports.text import describe
from muster.loadtest.running.progress import Progress
from muster.loadtest.running.run import Run
from muster.loadtest.scenarios import Scenario
from muster.loadtest.settings import CALL_TIMEOUT_SECONDS, Settings, read_settings

EXIT_BAD_INPUT = 2
EXIT_CODES = {Verdict.PASSED: 0, Verdict.FAILED: 1, Verdict.INCONCLUSIVE: 3}


class Auditor:
    def __init__(self, environment: Environment, runner: Runner, scenario: Scenario) -> None:
        self.report: Report | None = None
        """The report of the last run."""
        self.problem = ""
        """Why the last run could not start."""
        self._environment = environment
        self._runner = runner
        self._scenario = scenario
        self._options = vars(environment.parsed_options)
        # These are read now, because the web form can later overwrite any option.
        self._local = {key: self._options[key] for key in LOCAL if key in defaults_of(scenario)}
        self._paths = {key: Path(self._local[key]) for key in REPORTS if self._local[key]}
        self._run: Run | None = None
        self._verdicts: list[Verdict] = []
        self._lock = RLock()

    @cached_property
    def baseline(self) -> Baseline | None:
        """It is read once, so that it may come from a pipe."""
        if not self._local["baseline"]:
            return None
        path = Path(self._local["baseline"])
        for option, report in self._paths.items():
            if report.resolve() == path.resolve():
                problem = f"names the same file as {flag_of(option)}, so a worse run would become the next baseline"
                raise InvalidError("--baseline", problem)
        return read_baseline(path)

    @property
    def run_id(self) -> str | None:
        """That of the run which is being recorded or audited."""
        return self._run.id if self._run else None

    def progress(self) -> Progress | None:
        return self._run.progress() if self._run else None

    def settings(self, form: Mapping[str, str]) -> Settings:
        """The command line's options, with the values from the form in Locust's web page laid over them."""
        users = str(form.get("user_count", self._options["num_users"] or 1))
        is_known = users.isdecimal() and not self._environment.shape_class
        host = form.get("host", self._environment.host)
        settings = read_settings(self._scenario, self._chosen(form), host, int(users) if is_known else None)
        require_writable(self._paths)
        return settings

    def start(self, **_: object) -> None:
        # Read these before anything yields, so that they are the workers that Locust is about to start.
        workers = self._workers()
        with self._lock:
            self._finish()
            self.report = self._options[RUN_OPTION] = None
            self.problem = ""
            # A run counts as inconclusive until it has been audited.
            self._verdicts.append(Verdict.INCONCLUSIVE)
            try:
                run = Run(self.settings({}), self.baseline, workers)
                run.start(self._workers, self._announce, self._end_later)
            except (InvalidError, MusterError) as error:
                log.error("No call will be made. %s", error)
                self.problem = str(error)
                self._end_later(1)
                return
            self._run = run
            self._options[RUN_OPTION] = RunMessage(
                id=run.id,
                scenario=self._scenario.name,
                options=self._chosen({}),
                host=self._environment.host,
                plan=run.plan.as_json(),
                workers=workers,
            )

    def receive(self, msg: Message, **_: object) -> None:
        if self._run:
            self._run.collector.receive(msg.node_id, msg.data, time.monotonic())

    def finish(self, **_: object) -> None:
        # This needs its own greenlet, because Locust may kill the one that stops a run.
        gevent.spawn(self._finish).join()

    def verdict(self) -> Verdict:
        """The worst verdict of all runs."""
        return worst(self._verdicts or [Verdict.INCONCLUSIVE] * self._options["headless"])

    def _chosen(self, form: Mapping[str, str]) -> dict[str, object]:
        chosen = {**self._options, **form, **self._local}
        return {key: chosen[key] for key in defaults_of(self._scenario)}

    def _workers(self) -> list[str]:
        if isinstance(self._runner, MasterRunner):
            clients = self._runner.clients
            return [worker.id for worker in (*clients.ready, *clients.spawning, *clients.running)]
        return [worker_name(self._runner)]

    def _announce(self, step: StepMessage) -> None:
        self._runner.send_message(STEP_MESSAGE, step)

    def _end_later(self, seconds: float = 0) -> None:
        gevent.spawn_later(seconds, self._runner.quit if self._options["headless"] else self._runner.stop)

    def _finish(self) -> None:
        with self._lock:
            if not (run := self._run):
                return
            self._options[RUN_OPTION] = None
            run.stop_directing()
            self._collect(run.collector)
            try:
                report = run.conclude()
            finally:
                self._run = None
            self._verdicts[-1] = Verdict(report["verdict"])
            self._publish(report)
            for problem in run.clean_up():
                log.error("--end-matches: %s", problem)

    def _collect(self, collector: Collector) -> None:
        """At the end of a headless run, Locust reports the stop on the master while the workers still run."""
        if not isinstance(master := self._runner, MasterRunner):
            return
        deadline = time.monotonic() + CALL_TIMEOUT_SECONDS + 10
        # Ask even if no worker has reported yet, because a first batch may be on its way.
        while time.monotonic() < deadline:
            master.send_message(FINISH_MESSAGE)
            gevent.sleep(0.25)
            reachable = {worker.id for worker in master.clients.all if worker.state != STATE_MISSING}
            if not reachable & collector.unfinished_workers():
                return

    def _publish(self, report: Report) -> None:
        self.report = report
        if not self._options["headless"]:
            log.log(logging.INFO if report["verdict"] == Verdict.PASSED else logging.ERROR, describe(report))
        for option, path in self._paths.items():
            try:
                write_report(report, option, path)
            except OSError as error:
                log.error("%s: cannot write %s: %s", flag_of(option), path, error.strerror)
                self._verdicts.append(Verdict.INCONCLUSIVE)
