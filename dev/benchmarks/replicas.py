"""Measures several allocators against one, many callers on one server, and the loss of the leading allocator."""

import asyncio
import itertools
import os
import time
from collections.abc import Awaitable, Callable
from functools import partial
from statistics import median

import aiohttp

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import LEASES
from ansible_collections.muster.agones.plugins.module_utils._rules.names import SYSTEM_NAMESPACE
from benchmarks.harness.fleet import Fleet
from benchmarks.harness.load import Burst, burst
from benchmarks.harness.model import Benchmark, BenchmarkError, Figure, never
from benchmarks.harness.requests import allocate, bare_patch, from_fleet, http_session
from benchmarks.harness.usage import Usage, sandbox
from muster.kube import Client, load_config

_JOINS = 400
_STEADY_CLIENTS = 8
_STEADY_PAUSE_SECONDS = 0.1


class _Trial:
    def __init__(self, client: Client, http: aiohttp.ClientSession, fleet: Fleet, clients: int) -> None:
        self._client = client
        self._http = http
        self._fleet = fleet
        self._clients = clients
        self._services = sandbox().services
        urls = os.environ["MUSTER_ALLOCATOR_URL"].split(",")
        self._urls = {f"allocator-{number}": url for number, url in enumerate(urls, start=1)}

    async def rates(self, rounds: int) -> list[Figure]:
        """Compare sending every request to the leader with spreading the requests evenly over all replicas."""
        usage, request = Usage(), from_fleet(self._fleet.name)
        sides = {"one": [self._urls[await self._leader()]], "all": list(self._urls.values())}
        results: dict[str, list[Burst]] = {side: [] for side in sides}
        for number in range(rounds):
            for side in sorted(sides, reverse=bool(number % 2)):
                await usage.settle()
                urls = itertools.islice(itertools.cycle(sides[side]), self._fleet.replicas)
                results[side].append(
                    await burst([partial(allocate, self._http, url, request) for url in urls], self._clients)
                )
                await self._fleet.end_matches(self._clients)
        every = results["one"] + results["all"]
        several, one = (median(result.rate for result in results[side]) for side in ("all", "one"))
        return [
            Figure(f"{len(self._urls)} replicas, beside 1", "per s", several, one, at_least=0.8),
            never("Failed requests", sum(len(result.errors) for result in every)),
            never("Servers given twice", sum(result.repeats for result in every)),
        ]

    async def shared_server(self, rounds: int) -> list[Figure]:
        usage, url = Usage(), self._urls[await self._leader()]
        shared = Fleet(self._client, 2, name="shared", counters={"seats": {"capacity": _JOINS * rounds}})
        await shared.create()
        request = from_fleet(shared.name)
        (selector,) = request["gameServerSelectors"]
        request["gameServerSelectors"] = [selector | {"gameServerState": "ALLOCATED"}, selector]
        request |= {"counters": {"seats": {"action": "Increment", "amount": 1}}, "strict": True}
        joins, patches = [], []
        for _ in range(rounds):
            await usage.settle()
            joins.append(await burst([partial(allocate, self._http, url, request)] * _JOINS, self._clients))
            servers = (await self._fleet.servers())[:_JOINS]
            await usage.settle()
            patches.append(
                await burst([partial(bare_patch, self._client, server) for server in servers], self._clients)
            )
            await self._fleet.end_matches(self._clients)
        counts = [server["status"]["counters"]["seats"]["count"] for server in await shared.servers()]
        rate = median(len(result.servers) / result.seconds for result in joins)
        return [
            Figure(
                "Joins of one server, beside bare patches",
                "per s",
                rate,
                median(each.rate for each in patches),
                at_least=3,
            ),
            never("Joins that failed", sum(len(result.errors) for result in joins)),
            never("Joins not on the first server", _JOINS * rounds - max(counts)),
        ]

    async def failover(self) -> list[Figure]:
        stopped, stop_gap, stop_lost = await self._lose_leader(grace_seconds=30)
        killed, kill_gap, kill_lost = await self._lose_leader(grace_seconds=0)
        return [
            never("Graceful stop: failed requests", len(stopped.errors)),
            Figure("Graceful stop: longest pause", "s", stop_gap),
            Figure("Kill: failed requests", "", len(killed.errors)),
            Figure("Kill: longest pause", "s", kill_gap, at_most=5),
            never("Acknowledged allocations lost or repeated", stop_lost + kill_lost),
        ]

    async def _lose_leader(self, grace_seconds: float) -> tuple[Burst, float, int]:
        """Stop the leader while the other replicas take a steady load, with no request ids and no retries."""
        leader = await self._leader()
        others = [url for name, url in self._urls.items() if name != leader and self._services.pid(name)]

        async def fault() -> None:
            await asyncio.sleep(1)
            await asyncio.to_thread(self._services.stop, leader, grace_seconds)

        result, answered_at = await self._steady_load(others, from_fleet(self._fleet.name), fault)
        lost = len(set(result.servers) - await self._fleet.end_matches(self._clients)) + result.repeats
        return result, max(after - before for before, after in itertools.pairwise(answered_at)), lost

    async def _steady_load(
        self, urls: list[str], request: Json, fault: Callable[[], Awaitable[None]]
    ) -> tuple[Burst, list[float]]:
        result, answered_at = Burst(), []
        enough = self._fleet.replicas

        async def one(url: str) -> str:
            name = await allocate(self._http, url, request)
            answered_at.append(time.perf_counter())
            return name

        async def client(url: str) -> None:
            while len(result.latencies) < enough:
                await result.send(partial(one, url))
                await asyncio.sleep(_STEADY_PAUSE_SECONDS)

        async with asyncio.TaskGroup() as tasks:
            for url in itertools.islice(itertools.cycle(urls), _STEADY_CLIENTS):
                tasks.create_task(client(url))
            await fault()
            enough = len(result.latencies) + 8 * _STEADY_CLIENTS
            served_before = len(answered_at)
        if len(answered_at) <= served_before + _STEADY_CLIENTS:
            raise BenchmarkError(f"service did not resume: {result.errors[-1:]}")
        return result, answered_at

    async def _leader(self) -> str:
        lease = await self._client.get(LEASES, SYSTEM_NAMESPACE, "muster-allocator")
        pid = int(lease["spec"]["holderIdentity"].split("_")[-2])
        return next(name for name in self._urls if self._services.pid(name) == pid)


async def measure(servers: int, clients: int, rounds: int) -> list[Figure]:
    async with Client(load_config(), "muster-benchmark") as client, http_session() as http:
        fleet = Fleet(client, servers)
        await fleet.create()
        trial = _Trial(client, http, fleet, clients)
        return [*await trial.rates(rounds), *await trial.shared_server(rounds), *await trial.failover()]


BENCHMARK = Benchmark(
    summary="three allocators beside one, joins of one shared server, and the loss of the deciding replica",
    baseline="Baseline",
    sandbox=("--nodes", "simulated", "--allocators", "3"),
    sizes={"servers": 1000, "clients": 50, "rounds": 3},
    measure=measure,
)
