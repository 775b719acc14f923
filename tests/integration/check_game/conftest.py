import os
import shlex
import subprocess
import sys
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest
import yaml

# Only a game that never reacts runs into these, so they are no speed targets.
PATIENT = ("--timeout=90", "--match-timeout=90")
PATIENT_HEALTH = {"initialDelaySeconds": 1, "periodSeconds": 1, "failureThreshold": 90}
_END_MATCH = """import os, socket
where = os.environ["MUSTER_GAME_ADDRESS"], int(os.environ["MUSTER_GAME_PORT"])
socket.socket(type=socket.SOCK_DGRAM).sendto(b"END", where)"""


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str
    folder: Path

    @property
    def suite(self):
        return ElementTree.parse(self.folder / "junit.xml").find("testsuite")

    @property
    def verdicts(self):
        """Each check's JUnit element, or "passed"."""
        tags = {case.get("name"): case[0].tag for case in self.suite.iter("testcase")}
        return {name: tag.replace("system-out", "passed") for name, tag in tags.items()}

    def said(self, check):
        return self.suite.find(f"testcase[@name='{check}']")[0].text

    @property
    def log(self):
        return (self.folder / "game.log").read_text()


class Checker:
    game = (sys.executable, str(Path(__file__).with_name("game.py")))
    play = f"--play={shlex.join([sys.executable, '-c', _END_MATCH])}"

    def __init__(self, folder):
        self.folder = folder
        self._mark = uuid.uuid4().hex

    def start(self, *arguments, only=None, spec=None, pod=None, container=None, variables=None):
        """`only` names the checks that are not skipped. A later option overrides an earlier one."""
        pod = {"containers": [{"name": "game", **(container or {})}], "terminationGracePeriodSeconds": 90} | (pod or {})
        usual = {"ports": [{"name": "game", "portPolicy": "Passthrough"}], "health": PATIENT_HEALTH}
        manifest = {"kind": "GameServer", "spec": usual | {"template": {"spec": pod}} | (spec or {})}
        (self.folder / "server.yml").write_text(yaml.safe_dump(manifest))
        checks = ("ready", "health", "allocation", "restart", "shutdown", "sigterm")
        skips = [f"--skip={check}" for check in checks if only and check not in only.split()]
        files = ("--manifest=server.yml", "--junit=junit.xml", "--log=game.log")
        return subprocess.Popen(
            [sys.executable, "-m", "muster", "check-game", *files, *PATIENT, *skips, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | {"CHECKED_BY": self._mark} | (variables or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self, process):
        stdout, stderr = process.communicate()
        assert "Traceback" not in stderr
        assert not self.processes()
        return Outcome(process.returncode, stdout, stderr, self.folder)

    def __call__(self, *arguments, **options):
        return self.finish(self.start(*arguments, **options))

    def processes(self):
        """All that descend from this test's checks, which inherit its mark."""
        every = psutil.process_iter(["environ", "name"])
        return [each for each in every if (each.info["environ"] or {}).get("CHECKED_BY") == self._mark]


@pytest.fixture
def check(tmp_path):
    checker = Checker(tmp_path)
    yield checker
    for process in checker.processes():
        with suppress(psutil.NoSuchProcess):
            process.kill()
