"""Measures the pause when the leading allocator of a large cluster is stopped or killed."""

import asyncio
import itertools
import time
import uuid
from dataclasses import dataclass
from functools import partial

import aiohttp

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.delivery import is_undelivered
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from benchmarks.harness.allocators import Allocators
from benchmarks.harness.fleet import Fleet
from benchmarks.harness.load import Burst
from benchmarks.harness.model import Benchmark, BenchmarkError, Figure, never
from benchmarks.harness.requests import allocate, from_fleet, http_session
from benchmarks.harness.usage import Usage, sandbox
from muster.kube import Client, load_config
from muster.sandbox.faults.processes import ProcessFaults

_CLIENTS = 8
_PAUSE_SECONDS = 0.1
_BEYOND_THE_LEASE_SECONDS = 0.5


@dataclass(frozen=True)
class _Loss:
    pause: float
    lease: int
    failed: int
    lost_or_repeated: int
    stranded: int


async def _lose_leader(allocators: Allocators, http: aiohttp.ClientSession, fleet: Fleet, *, kill: bool) -> _Loss:
    """The other replicas take a steady load with no retries. Only a kill needs request ids."""
    await Usage().settle()
    faults, leader = ProcessFaults(sandbox()), await allocators.leader()
    result, answered_at, enough = Burst(), [], fleet.replicas

    async def one(url: str) -> str:
        name = await allocate(http, url, from_fleet(fleet.name) | ({"requestId": str(uuid.uuid4())} if kill else {}))
        answered_at.append(time.perf_counter())
        return name

    async def client(url: str) -> None:
        while len(result.latencies) < enough:
            await result.send(partial(one, url))
            await asyncio.sleep(_PAUSE_SECONDS)

    async with asyncio.TaskGroup() as tasks:
        others = [url for name, url in allocators.urls.items() if name != leader]
        for url in itertools.islice(itertools.cycle(others), _CLIENTS):
            tasks.create_task(client(url))
        await asyncio.sleep(1)
        # While the API server is busy, a leader asks for a longer Lease.
        lease = (await allocators.lease())["leaseDurationSeconds"]
        await asyncio.to_thread(faults.kill if kill else faults.stop, leader)
        enough, served_before = len(result.latencies) + 8 * _CLIENTS, len(answered_at)
    if len(answered_at) <= served_before + _CLIENTS:
        raise BenchmarkError(f"service did not resume: {result.errors[-1:]}")
    await Usage().settle()
    marked = {name_of(server) for server in await fleet.servers() if is_undelivered(server)}
    received, taken = set(result.servers), await fleet.end_matches(_CLIENTS)
    await asyncio.to_thread(faults.start, leader)
    pause = max(after - before for before, after in itertools.pairwise(answered_at))
    print(f"  {'killed' if kill else 'stopped'}: a pause of {pause:.2f} s", flush=True)
    return _Loss(
        pause, lease, len(result.errors), len(received - taken) + result.repeats, len(taken - received - marked)
    )


async def measure(servers: int, rounds: int) -> list[Figure]:
    async with Client(load_config(), "muster-benchmark") as client, http_session() as http:
        fleet, allocators = Fleet(client, servers), Allocators(client)
        await fleet.create()
        stopped = await _lose_leader(allocators, http, fleet, kill=False)
        killed = [await _lose_leader(allocators, http, fleet, kill=True) for _ in range(rounds)]
        memory = Usage().resident_mib()
    beyond_the_lease = max(each.pause - each.lease for each in killed)
    return [
        Figure("Kill: longest pause", "s", max(each.pause for each in killed)),
        Figure("Kill: longest pause, less the Lease", "s", beyond_the_lease, at_most=_BEYOND_THE_LEASE_SECONDS),
        never("Kill: failed requests, with ids", sum(each.failed for each in killed)),
        Figure("Graceful stop: longest pause", "s", stopped.pause),
        never("Graceful stop: failed requests, without ids", stopped.failed),
        never("Acknowledged allocations lost or repeated", sum(each.lost_or_repeated for each in [stopped, *killed])),
        never("Servers taken for nobody, and not marked", sum(each.stranded for each in [stopped, *killed])),
        *(Figure(f"RSS: {name}", "MiB", memory[name]) for name in [*allocators.urls, "controller-1"]),
    ]


BENCHMARK = Benchmark(
    summary="the loss of the deciding allocator, in a large cluster",
    baseline="Baseline",
    sandbox=("--nodes", "simulated", "--node-count", "100", "--allocators", "3"),
    sizes={"servers": 10_000, "rounds": 3},
    measure=measure,
)
