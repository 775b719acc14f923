"""Measures what thousands of waiting requests cost the plain ones, and whether all are served in the end."""

import asyncio
import itertools
import os
import time
from functools import partial
from statistics import median

import aiohttp

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_schema import MAX_WAIT_SECONDS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS
from benchmarks.harness.fleet import NAMESPACE, Fleet
from benchmarks.harness.load import Burst, burst
from benchmarks.harness.model import Benchmark, BenchmarkError, Figure, never
from benchmarks.harness.requests import allocate, from_fleet, http_session
from benchmarks.harness.usage import Usage
from muster.kube import Client, load_config
from muster.service.connections import raise_file_limit

_PLAIN_REQUESTS = 200
_SHARED_SERVERS = 50
_ARRIVALS_PER_SECOND = 500
_ARRIVING_SECONDS = 60


async def _plain(http: aiohttp.ClientSession, url: str, fleet: Fleet) -> Burst:
    await Usage().settle()
    result = await burst([partial(allocate, http, url, from_fleet(fleet.name))] * fleet.replicas, 1)
    await fleet.end_matches(10)
    return result


async def _until_all_wait(client: Client, fleet: Fleet, count: int, calls: Burst) -> None:
    deadline = time.monotonic() + _ARRIVING_SECONDS
    while (seen := dig(await client.get(FLEETS, NAMESPACE, fleet.name), "status", "demand", "waiting")) != count:
        if calls.errors or time.monotonic() > deadline:
            raise BenchmarkError(f"only {seen} of {count} requests were seen waiting: {calls.errors[:1]}")
        await asyncio.sleep(0.5)


def _largest_allocator(usage: Usage) -> float:
    return max(mib for name, mib in usage.resident_mib().items() if name.startswith("allocator"))


async def measure(requests: int) -> list[Figure]:
    raise_file_limit()
    urls, usage, waited = os.environ["MUSTER_ALLOCATOR_URL"].split(","), Usage(), Burst()
    patient = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout())
    async with Client(load_config(), "muster-benchmark") as client, http_session() as http, patient:
        plain = Fleet(client, _PLAIN_REQUESTS)
        shared = Fleet(client, 0, name="shared", counters={"seats": {"capacity": -(-requests // _SHARED_SERVERS)}})
        for fleet in (plain, shared):
            await fleet.create()
        seat = from_fleet(shared.name)
        seat |= {"waitSeconds": MAX_WAIT_SECONDS, "strict": True}
        seat["gameServerSelectors"].insert(0, seat["gameServerSelectors"][0] | {"gameServerState": "ALLOCATED"})
        seat["counters"] = {"seats": {"action": "Increment", "amount": 1}}
        alone, memory_alone = await _plain(http, urls[0], plain), _largest_allocator(usage)
        async with asyncio.TaskGroup() as callers:
            for url in itertools.islice(itertools.cycle(urls), requests):
                callers.create_task(waited.send(partial(allocate, patient, url, seat)))
                await asyncio.sleep(1 / _ARRIVALS_PER_SECOND)
            await _until_all_wait(client, shared, requests, waited)
            beside, memory = await _plain(http, urls[0], plain), _largest_allocator(usage)
            began = time.monotonic()
            await client.patch(
                FLEETS,
                {"metadata": {"namespace": NAMESPACE, "name": shared.name}},
                {"spec": {"replicas": _SHARED_SERVERS}},
            )
        serving = time.monotonic() - began
        seats = sum(server["status"]["counters"]["seats"]["count"] for server in await shared.servers())
    with_them, without = (1000 * median(each.latencies) for each in (beside, alone))
    return [
        Figure("A plain request, p50", "ms", with_them, without, at_most=1.25),
        Figure("Largest allocator", "MiB", memory, memory_alone),
        Figure("Serving them all", "s", serving),
        never("Failed requests", sum(len(each.errors) for each in (alone, beside, waited))),
        never("Seats not given exactly once", abs(seats - requests)),
    ]


BENCHMARK = Benchmark(
    summary="plain requests while thousands wait at two allocators, beside the same while none does",
    baseline="None waits",
    sandbox=("--nodes", "simulated", "--allocators", "2"),
    sizes={"requests": 5000},
    measure=measure,
)
