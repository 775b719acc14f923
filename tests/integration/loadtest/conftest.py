"""Locust runs as a subprocess: importing it would patch `ssl` for every other test."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from xml.etree import ElementTree

import pytest

from muster.sandbox.ports import LOOPBACK, claim_port
from tests.integration.loadtest.faulty_allocator import Allocator, serving
from tests.support.decoys import plant_decoys
from tests.support.waiting import eventually


class Locust:
    def __init__(self, scenario, arguments, environment, folder):
        self.report_path = folder / "audit.json"
        self._log = folder / "locust.log"
        port = str(claim_port())
        reports = ["--audit-report", self.report_path, "--junit-report", "junit.xml", "--html-report", "report.html"]
        program = ["locust", "-f", scenario] if isinstance(scenario, Path) else ["muster", "loadtest", scenario]
        command = [sys.executable, "-P", "-m", *program, *reports, "--only-summary"]
        loopback = ["--web-host", LOOPBACK, "--master-bind-host", LOOPBACK, "--master-host", LOOPBACK]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, *loopback, "--master-bind-port", port, "--master-port", port, *arguments],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log.read_text()

    @property
    def report(self):
        assert self.report_path.exists(), self.output
        return json.loads(self.report_path.read_text())

    @property
    def failed_checks(self):
        """The servers that each names."""
        checks = self.report["checks"].items()
        return {name: [each["server"] for each in check["findings"]] for name, check in checks if check["count"]}

    @property
    def junit(self):
        """What each test case that did not pass came to."""
        cases = ElementTree.parse(self.report_path.with_name("junit.xml")).iter("testcase")
        return {case.get("name"): result.tag for case in cases for result in case}

    @property
    def page(self):
        return self.report_path.with_name("report.html").read_text()

    def until(self, probe):
        """Like `eventually`, but gives up at once if Locust has ended."""

        def probe_while_running():
            if self.process.poll() is not None:
                pytest.fail(f"Locust ended early:\n{self.output}")
            return probe()

        return eventually(probe_while_running)

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)

    def wait(self):
        code = self.process.wait(90)
        assert "Traceback" not in self.output, self.output
        return code

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        print(self.output)


@pytest.fixture
def locust(sandbox, namespace, tmp_path):
    plant_decoys(tmp_path)
    with ExitStack() as stack:

        def start(*arguments, scenario="allocate", **variables):
            """`scenario` may be the path of a locustfile, which runs in its own folder, away from the decoys."""
            folder = scenario.parent if isinstance(scenario, Path) else tmp_path
            started = Locust(scenario, ["--namespace", namespace, *arguments], sandbox.environment(**variables), folder)
            stack.callback(started.kill)
            return started

        yield start


@pytest.fixture
def faulty_allocator(api, namespace):
    with ExitStack() as stack:

        def start(behaviour):
            allocator = Allocator(api, namespace, behaviour)
            return allocator, stack.enter_context(serving(allocator))

        yield start
