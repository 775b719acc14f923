"""Times tasks: each module compared with `kubernetes.core`, and each bulk option on a whole fleet."""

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


def _step(name: str, expected: str, /, **options: object) -> Json:
    """`name` starts with the module's."""
    return checked_task(name, f"muster.agones.{name.partition(':')[0]}", expected, options)


def _bulk(manifest: Json, servers: int) -> list[Figure]:
    def step(title: str, counted: str, /, **options: object) -> Json:
        return _step(title, f"done.{counted} == {servers}", **options)

    fleet = "bulk"
    whole = {"definition": manifest, "name": fleet, "replicas": servers}
    *others, removal = steps = [
        step("fleet: scale up, wait", "fleet.status.readyReplicas", **whole, wait=True),
        step("gameserver_info: list", "count", fleet=fleet),
        step("gameserver_patch: label", "patched | length", fleet=fleet, labels={"round": "1"}),
        step("allocation: take", "gameservers | length", fleet=fleet, count=servers, request_id="all"),
        step("gameserver: shut down", "retired | length", fleet=fleet, state="absent", force=True),
    ]
    # Without this, the fleet would replace the servers while they are being removed.
    no_replacements = _step("fleet", "done is changed", name=fleet, replicas=0)
    seconds = seconds_by_name([*others, no_replacements, removal])
    return [Figure(f"{task['name']} {servers:,}", "s", seconds[task["name"]][0]) for task in steps]


async def _empty_node() -> str:
    async with Client(load_config(), "muster-benchmark") as client:
        used = set(map(node_of, await client.list(GAMESERVERS, "default")))
        if not (empty := set(map(name_of, await client.list(NODES, None))) - used):
            raise BenchmarkError("no node is empty, so none can be drained; use fewer repeats")
    return max(empty)


async def measure(servers: int, repeats: int) -> list[Figure]:
    manifest = yaml.safe_load(_MANIFEST.read_text())
    manifest["metadata"]["namespace"] = "default"
    manifest["spec"]["replicas"] = repeats * (len(_TARGETS) + 1)
    await asyncio.to_thread(seconds_by_name, [_step("fleet", "done is changed", definition=manifest, wait=True)])
    await Usage().settle()
    compared = await asyncio.to_thread(_compared, manifest, await _empty_node(), repeats)
    return [*compared, *await asyncio.to_thread(_bulk, manifest, servers)]


BENCHMARK = Benchmark(
    summary=f"each module's tasks beside {_PEER}'s, and the modules' bulk options",
    baseline=_PEER,
    sandbox=("--nodes", "simulated"),
    sizes={"servers": 1000, "repeats": 5},
    measure=measure,
)
