"""Times each module's tasks, compared with those of `kubernetes.core`."""

import asyncio
import tempfile
from pathlib import Path
from statistics import median

import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS, NODES
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import node_of
from benchmarks.harness.model import Benchmark, BenchmarkError, Figure
from benchmarks.harness.task_pairs import Pair, pairs
from benchmarks.harness.tasks import checked_task, is_installed, seconds_by_name
from benchmarks.harness.usage import Usage
from muster.kube import Client, load_config

_MANIFEST = Path(__file__).parents[2] / "examples/fleet.yml"
_PEER = "kubernetes.core"
_TARGETS = {"local": 0.2, "shipped": 0.6}


def _task(pair: Pair, way: str) -> Json:
    collection, call = (_PEER, pair.theirs) if way == _PEER else ("muster.agones", pair.ours)
    task = checked_task(f"{pair.title}, {way}", f"{collection}.{call.module}", call.expected, call.options)
    # With an environment of its own, as on another host, the task cannot run in Ansible's process.
    return task | {"environment": {"MUSTER_BENCHMARK": "1"}} if way == "shipped" else task


def _compared(running: Json, empty_node: str, repeats: int) -> list[Figure]:
    if not (has_peer := is_installed(f"{_PEER}.k8s")):
        print(f"  {_PEER}: not measured. Install that collection, or name its folder in ANSIBLE_COLLECTIONS_PATH.")
    ways = [*_TARGETS, _PEER] if has_peer else [*_TARGETS]
    with tempfile.TemporaryDirectory() as folder:
        rounds = [
            (way, list(pairs(running, f"round-{number}", Path(folder), empty_node)))
            for number, way in enumerate(ways * repeats)
        ]
        seconds = seconds_by_name([_task(pair, way) for way, found in rounds for pair in found])
    typical = {name: 1000 * median(each) for name, each in seconds.items()}
    return [
        Figure(name, "ms", typical[name], typical.get(f"{pair.title}, {_PEER}"), at_most=target if has_peer else None)
        for way, target in _TARGETS.items()
        for pair in rounds[0][1]
        for name in [f"{pair.title}, {way}"]
    ]


async def _empty_node() -> str:
    async with Client(load_config(), "muster-benchmark") as client:
        used = set(map(node_of, await client.list(GAMESERVERS, "default")))
        if not (empty := set(map(name_of, await client.list(NODES, None))) - used):
            raise BenchmarkError("no node is empty, so none can be drained; use fewer repeats")
    return max(empty)


async def measure(repeats: int) -> list[Figure]:
    manifest = yaml.safe_load(_MANIFEST.read_text())
    manifest["metadata"]["namespace"] = "default"
    manifest["spec"]["replicas"] = repeats * (len(_TARGETS) + 1)
    creation = checked_task("fleet", "muster.agones.fleet", "done is changed", {"definition": manifest, "wait": True})
    await asyncio.to_thread(seconds_by_name, [creation])
    await Usage().settle()
    return await asyncio.to_thread(_compared, manifest, await _empty_node(), repeats)


BENCHMARK = Benchmark(
    summary=f"each module's tasks beside {_PEER}'s",
    baseline=_PEER,
    sandbox=("--nodes", "simulated"),
    sizes={"repeats": 5},
    measure=measure,
)
