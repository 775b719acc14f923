"""Measures several allocators against one, and many callers on one server."""

import itertools
from functools import partial
from statistics import median

import aiohttp

from benchmarks.harness.allocators import Allocators
from benchmarks.harness.fleet import Fleet
from benchmarks.harness.load import Burst, burst
from benchmarks.harness.model import Benchmark, Figure, never
from benchmarks.harness.requests import allocate, bare_patch, from_fleet, http_session
from benchmarks.harness.usage import Usage
from muster.kube import Client, load_config

_JOINS = 400


class _Trial:
    def __init__(self, client: Client, http: aiohttp.ClientSession, fleet: Fleet, clients: int) -> None:
        self._client = client
        self._http = http
        self._fleet = fleet
        self._clients = clients
        self._allocators = Allocators(client)
        self._urls = self._allocators.urls

    async def rates(self, rounds: int) -> list[Figure]:
        """Compare sending every request to the leader with spreading the requests evenly over all replicas."""
        usage, request = Usage(), from_fleet(self._fleet.name)
        sides = {"one": [self._urls[await self._allocators.leader()]], "all": list(self._urls.values())}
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
            Figure(f"{len(self._urls)} replicas, beside 1", "per s", several, one, at_least=0.95),
            never("Failed requests", sum(len(result.errors) for result in every)),
            never("Servers given twice", sum(result.repeats for result in every)),
        ]

    async def shared_server(self, rounds: int) -> list[Figure]:
        usage, url = Usage(), self._urls[await self._allocators.leader()]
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
                at_least=8,
            ),
            never("Joins that failed", sum(len(result.errors) for result in joins)),
            never("Joins not on the first server", _JOINS * rounds - max(counts)),
        ]


async def measure(servers: int, clients: int, rounds: int) -> list[Figure]:
    async with Client(load_config(), "muster-benchmark") as client, http_session() as http:
        fleet = Fleet(client, servers)
        await fleet.create()
        trial = _Trial(client, http, fleet, clients)
        return [*await trial.rates(rounds), *await trial.shared_server(rounds)]


BENCHMARK = Benchmark(
    summary="three allocators beside one, and joins of one shared server",
    baseline="Baseline",
    sandbox=("--nodes", "simulated", "--allocators", "3"),
    sizes={"servers": 1000, "clients": 50, "rounds": 5},
    measure=measure,
)
