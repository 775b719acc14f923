"""Times Ansible tasks, in a real playbook."""

import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from benchmarks.harness.model import BenchmarkError


def _ansible(*arguments: str, **settings: str) -> str:
    argv = [sys.executable, "-m", "ansible", *arguments]
    environment = os.environ | settings | {"LC_ALL": "C.UTF-8"}
    process = subprocess.run(argv, env=environment, input="", capture_output=True, text=True, check=False)
    if process.returncode:
        raise BenchmarkError(f"ansible-{arguments[0]} failed:\n{process.stdout[-2000:]}{process.stderr[-2000:]}")
    return process.stdout


def is_installed(module: str) -> bool:
    return module in json.loads(_ansible("doc", "--json", module) or "{}")


def checked_task(name: str, module: str, expected: str, options: Json) -> Json:
    """Builds a task that fails unless `expected` holds, since a task that skipped its work would look fast."""
    return {"name": name, module: options, "register": "done", "failed_when": f"done is failed or not ({expected})"}


def seconds_by_name(tasks: list[Json]) -> dict[str, list[float]]:
    """Runs the tasks in one playbook, and gives their durations as Ansible's own callback saw them."""
    variables = {"ansible_python_interpreter": sys.executable}
    play = {"name": "bench", "hosts": "all", "gather_facts": False, "vars": variables, "tasks": tasks}
    durations = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        book = Path(folder, "bench.json")
        book.write_text(json.dumps([play]))
        settings = {"ANSIBLE_CALLBACKS_ENABLED": "ansible.builtin.junit", "JUNIT_OUTPUT_DIR": folder}
        _ansible("playbook", "-i", "localhost,", "-c", "local", str(book), JUNIT_HIDE_TASK_ARGUMENTS="true", **settings)
        for case in ElementTree.parse(next(Path(folder).glob("*.xml"))).iter("testcase"):
            durations[case.attrib["name"].partition("bench: ")[2]].append(float(case.attrib["time"]))
    return durations
