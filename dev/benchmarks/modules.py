"""Times tasks: an unchanged `fleet` compared with `kubernetes.core.k8s`, and each bulk option on a whole fleet."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median
from xml.etree import ElementTree

import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from benchmarks.harness.model import Benchmark, BenchmarkError, Figure
from benchmarks.harness.usage import Usage

_MANIFEST = Path(__file__).parents[2] / "examples/fleet.yml"
_PEER = "kubernetes.core.k8s"
_FLEET = "muster.agones.fleet"
_SMALL_FLEET = 10


def _ansible(*arguments: str, **settings: str) -> str:
    argv = [sys.executable, "-m", "ansible", *arguments]
    environment = os.environ | settings | {"LC_ALL": "C.UTF-8"}
    process = subprocess.run(argv, env=environment, input="", capture_output=True, text=True, check=False)
    if process.returncode:
        raise BenchmarkError(f"ansible-{arguments[0]} failed:\n{process.stdout[-2000:]}{process.stderr[-2000:]}")
    return process.stdout


def _task(module: str, expected: str, **options: object) -> Json:
    """Build a task that fails unless `expected` holds, since a task that skipped its work would look fast."""
    return {"name": module, module: options, "register": "done", "failed_when": f"done is failed or not ({expected})"}


def _seconds(tasks: list[Json]) -> dict[str, list[float]]:
    """Runs the tasks in one playbook, and gives their durations by name, as Ansible's own callback saw them."""
    variables = {"ansible_python_interpreter": sys.executable}
    play = {"name": "bench", "hosts": "all", "gather_facts": False, "vars": variables, "tasks": tasks}
    durations = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        book = Path(folder, "bench.json")
        book.write_text(json.dumps([play]))
        settings = {"ANSIBLE_CALLBACKS_ENABLED": "ansible.builtin.junit", "JUNIT_OUTPUT_DIR": folder}
        _ansible("playbook", "-i", "localhost,", "-c", "local", str(book), JUNIT_HIDE_TASK_ARGUMENTS="true", **settings)
        for case in ElementTree.parse(next(Path(folder).glob("*.xml"))).iter("testcase"):
            durations[case.attrib["name"].rpartition(" ")[2]].append(float(case.attrib["time"]))
    return durations


def _unchanged(manifest: Json, repeats: int) -> list[Figure]:
    ours = _task(_FLEET, "done is not changed", definition=manifest)
    # With an environment of its own, as on another host, the task cannot be answered in Ansible's process.
    tasks = [ours, ours | {"name": "shipped", "environment": {"MUSTER_BENCHMARK": "1"}}]
    if has_peer := _PEER in json.loads(_ansible("doc", "--json", _PEER) or "{}"):
        tasks.append(_task(_PEER, "done.result.metadata.uid is defined", definition=manifest))
    else:
        print(f"  {_PEER}: not measured. Install that collection, or name its folder in ANSIBLE_COLLECTIONS_PATH.")
    milliseconds = {name: 1000 * median(each) for name, each in _seconds(tasks * repeats).items()}
    return [
        Figure(title, "ms", milliseconds[name], milliseconds.get(_PEER), at_most=0.6 if has_peer else None)
        for title, name in (("An unchanged fleet task", _FLEET), ("The same, with the module shipped", "shipped"))
    ]


def _bulk(fleet: str, servers: int) -> list[Figure]:
    def step(module: str, counted: str, **options: object) -> Json:
        return _task(f"muster.agones.{module}", f"done.{counted} == {servers}", **options)

    steps = {
        "fleet: scale up, wait": step("fleet", "fleet.status.readyReplicas", name=fleet, replicas=servers, wait=True),
        "gameserver_info: list": step("gameserver_info", "count", fleet=fleet),
        "gameserver_patch: label": step("gameserver_patch", "patched | length", fleet=fleet, labels={"round": "1"}),
        "allocation: take": step("allocation", "gameservers | length", fleet=fleet, count=servers, request_id="all"),
        "gameserver: shut down": step("gameserver", "retired | length", fleet=fleet, state="absent", force=True),
    }
    *others, removal = steps.values()
    # Without this, the fleet would replace the servers while they are being removed.
    no_replacements = _task(_FLEET, "done is changed", name=fleet, replicas=0)
    seconds = _seconds([*others, no_replacements, removal])
    return [Figure(f"{label} {servers:,}", "s", seconds[task["name"]][0]) for label, task in steps.items()]


async def measure(servers: int, repeats: int) -> list[Figure]:
    manifest = yaml.safe_load(_MANIFEST.read_text())
    manifest["metadata"]["namespace"] = "default"
    manifest["spec"]["replicas"] = min(_SMALL_FLEET, servers)
    await asyncio.to_thread(_seconds, [_task(_FLEET, "done is changed", definition=manifest, wait=True)])
    await Usage().settle()
    unchanged = await asyncio.to_thread(_unchanged, manifest, repeats)
    return [*unchanged, *await asyncio.to_thread(_bulk, manifest["metadata"]["name"], servers)]


BENCHMARK = Benchmark(
    summary=f"an unchanged fleet task beside {_PEER}, and the modules' bulk options",
    baseline="kubernetes.core",
    sandbox=("--nodes", "simulated", "--allocators", "0"),
    sizes={"servers": 1000, "repeats": 9},
    measure=measure,
)
