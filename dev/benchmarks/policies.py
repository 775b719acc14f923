"""Measures what each admission policy adds to the API server's CPU time for an allocating write.

One policy costs less than the noise. So it is bound many times over, and the writes are dry runs, which nobody watches.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from statistics import median

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, key_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from benchmarks.harness.fleet import Fleet
from benchmarks.harness.load import for_each
from benchmarks.harness.model import Benchmark, Figure
from benchmarks.harness.policies import BINDINGS, RELOAD_SECONDS
from benchmarks.harness.requests import bare_change
from benchmarks.harness.usage import Usage
from muster.kube import Client, load_config
from muster.kube.client import MERGE_PATCH


@asynccontextmanager
async def _bound_again(client: Client, spec: Json, copies: int) -> AsyncIterator[None]:
    for number in range(copies):
        metadata = {"name": f"copy-{number}", "labels": {"copy": "yes"}}
        await client.request("POST", BINDINGS, {"metadata": metadata, "spec": spec})
    await asyncio.sleep(RELOAD_SECONDS)
    yield
    await client.request("DELETE", BINDINGS, params={"labelSelector": "copy"})
    await asyncio.sleep(RELOAD_SECONDS)


async def _microseconds_each(client: Client, server: GameServer, writes: int) -> float:
    async def write(patch: Json) -> None:
        path = GAMESERVERS.path(*key_of(server))
        await client.request("PATCH", path, patch, params={"dryRun": "All"}, content_type=MERGE_PATCH)

    usage = Usage()
    before = usage.cpu_seconds()
    await for_each([bare_change(server)] * writes, write, 10)
    return 1e6 * usage.cpu_seconds_since(before)["kube-apiserver"] / writes


async def measure(writes: int, copies: int, rounds: int) -> list[Figure]:
    usual: list[float] = []
    added: defaultdict[str, list[float]] = defaultdict(list)
    async with Client(load_config(), "muster-benchmark") as client:
        fleet = Fleet(client, 1)
        await fleet.create()
        (server,) = await fleet.servers()
        bindings = (await client.request("GET", BINDINGS))["items"]
        await Usage().settle()
        for _ in range(rounds):
            usual.append(await _microseconds_each(client, server, writes))
            for binding in bindings:
                async with _bound_again(client, binding["spec"], copies):
                    with_copies = await _microseconds_each(client, server, writes)
                added[name_of(binding)].append((with_copies - usual[-1]) / copies)
    return [Figure(name, "µs", median(each), median(usual)) for name, each in added.items()]


BENCHMARK = Benchmark(
    summary="each admission policy's share of an allocating write",
    baseline="Whole dry run",
    sandbox=("--nodes", "simulated"),
    sizes={"writes": 1000, "copies": 20, "rounds": 3},
    measure=measure,
)
