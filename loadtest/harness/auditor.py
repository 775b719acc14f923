"""The side that audits: Locust's master, or the only process."""

import logging
import os
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import gevent
from gevent.lock import RLock
from locust.env import Environment
from locust.rpc import Message
from locust.runners import STATE_MISSING, MasterRunner, Runner

from ansible_collections.muster.agones.plugins.module_utils._errors import ModuleError
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.objects import Json, timestamp
from loadtest.harness.audit import Verdict, audit
from loadtest.harness.caller import FINISH_MESSAGE, RUN_OPTION
from loadtest.harness.cluster import FleetReader
from loadtest.harness.evidence import Evidence
from loadtest.harness.ledger import Collector
from loadtest.harness.recorder import Recorder
from loadtest.harness.report import build_report, describe, write_report
from loadtest.harness.settings import CALL_TIMEOUT_SECONDS, Settings, read_settings

log = logging.getLogger("muster.loadtest")

EXIT_FAILED = 1
EXIT_BAD_INPUT = 2
EXIT_INCONCLUSIVE = 3

# A controller that wrongly removes the last server handed out needs a moment to do it.
_SETTLE_SECONDS = 1


@dataclass(frozen=True)
class _Run:
    settings: Settings
    recorder: Recorder
    collector: Collector
    started: float


class Auditor:
    def __init__(self, environment: Environment, runner: Runner) -> None:
        self.report: Json | None = None
        """Of the last run."""
        self._environment = environment
        self._runner = runner
        self._options = vars(environment.parsed_options)
        # Read once: the web form can overwrite any option, and must not choose files on this machine.
        self._cluster = {"kubeconfig": self._options["kubeconfig"], "context": self._options["context"]}
        self._report_path = Path(self._options["audit_report"]) if self._options["audit_report"] else None
        self._run: _Run | None = None
        self._verdicts: list[Verdict] = []
        self._lock = RLock()

    def prepare(self, form: Json) -> tuple[Settings, FleetReader]:
        """Check the options, as `form` changes them, against the cluster."""
        settings = read_settings(self._options | form, form.get("host", self._environment.host))
        if self._report_path:
            _require_writable(self._report_path)
        reader = FleetReader(settings.fleet, settings.namespace, **self._cluster)
        reader.require_fleet()
        return replace(settings, namespace=reader.namespace), reader

    def start(self, **_: Any) -> None:
        with self._lock:
            self._finish()
            self.report = self._options[RUN_OPTION] = None
            # Until it has been audited.
            self._verdicts.append(Verdict.INCONCLUSIVE)
            try:
                settings, reader = self.prepare({})
                recorder = Recorder(reader)
                recorder.start()
            except (InvalidError, ModuleError) as error:
                log.error("No call will be made. %s", error)
                gevent.spawn_later(1, self._runner.quit if self._options["headless"] else self._runner.stop)
                return
            self._run = _Run(settings, recorder, Collector(uuid4().hex), time.time())
            self._options[RUN_OPTION] = {"id": self._run.collector.run, "namespace": settings.namespace}

    def receive(self, msg: Message, **_: Any) -> None:
        if self._run:
            self._run.collector.receive(msg.node_id, msg.data, time.monotonic())

    def finish(self, **_: Any) -> None:
        # In a greenlet of its own, since Locust may kill the one that stops a run.
        gevent.spawn(self._finish).join()

    def exit_code(self) -> int | None:
        """The worst of all runs. None leaves it to Locust, which fails on failed requests."""
        if Verdict.FAILED in self._verdicts:
            return EXIT_FAILED
        if Verdict.INCONCLUSIVE in self._verdicts or (self._options["headless"] and not self._verdicts):
            return EXIT_INCONCLUSIVE
        return None

    def _finish(self) -> None:
        with self._lock:
            if not (run := self._run):
                return
            self._options[RUN_OPTION] = None
            self._collect(run.collector)
            span = {"id": run.collector.run, "started": timestamp(run.started), "ended": timestamp(time.time())}
            gevent.sleep(_SETTLE_SECONDS)
            windows, gaps = run.recorder.finish()
            self._run = None
            evidence = Evidence(
                run.collector.calls(), windows, run.collector.missing(), gaps, run.recorder.closing_nodes
            )
            result = audit(evidence, run.settings.expectations)
            self._verdicts[-1] = result.verdict
            self._publish(build_report(result, run.settings, span))

    def _collect(self, collector: Collector) -> None:
        """At the end of a headless run, Locust reports the stop on the master while the workers still run."""
        if not isinstance(master := self._runner, MasterRunner):
            return
        deadline = time.monotonic() + CALL_TIMEOUT_SECONDS + 10
        # Asked even when none is known to be at work: a worker's first batch may be on its way.
        while time.monotonic() < deadline:
            master.send_message(FINISH_MESSAGE)
            gevent.sleep(0.25)
            reachable = {worker.id for worker in master.clients.all if worker.state != STATE_MISSING}
            if not reachable & collector.unfinished_workers():
                return

    def _publish(self, report: Json) -> None:
        self.report = report
        if not self._options["headless"]:
            log.log(logging.INFO if report["verdict"] == Verdict.PASSED else logging.ERROR, describe(report))
        if self._report_path:
            try:
                write_report(report, self._report_path)
            except OSError as error:
                log.error("--audit-report: cannot write %s: %s", self._report_path, error.strerror)
                self._verdicts.append(Verdict.INCONCLUSIVE)


def _require_writable(path: Path) -> None:
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if (path.exists() and not path.is_file()) or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InvalidError("--audit-report", f"cannot write {path}; name a file in a folder that you may write to")
