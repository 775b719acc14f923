"""No command imports a file of the user's. The load test's own tests cover whole runs, and its role."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.decoys import plant_decoys
from tests.support.manual import ROOT
from tests.support.modules import environment

SCRIPT = [Path(sys.executable).with_name("muster")]
LOAD_TEST = ["loadtest", "burst", "--headless", "--fleet=arena", "--door=kubernetes", "--dry-run"]


def run(folder, *argv):
    done = subprocess.run(argv, cwd=folder, env=environment(os.devnull), input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_locust_does_not_bring_the_folder_in(tmp_path):
    plant_decoys(tmp_path)
    run(tmp_path, *SCRIPT, *LOAD_TEST)


def test_nor_does_python_s_own_flag_once_muster_runs(tmp_path):
    for name in ("rich", "typer", "yaml"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit(99)")
    run(tmp_path, sys.executable, "-m", "muster", "status", "--help")


@pytest.mark.parametrize("part", ["muster", "plugins", "roles", "playbooks"])
def test_every_python_that_is_started_gets_a_safe_path(part):
    sources = [path for path in (ROOT / part).rglob("*") if path.suffix in (".py", ".yml", ".j2")]
    starts = [line for path in sources for line in path.read_text().splitlines() if re.search("""["']-m["']""", line)]
    assert sources
    assert [line for line in starts if not re.search("""["']-P["']""", line)] == []
