"""Compares a large fleet with a small one, and follows memory use during a long churn."""

import asyncio
import itertools
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from statistics import median

import aiohttp

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ready_patch, shutdown_patch
from benchmarks.harness.fleet import NAMESPACE, Fleet
from benchmarks.harness.load import Burst
from benchmarks.harness.model import Benchmark, BenchmarkError, Figure, never
from benchmarks.harness.requests import allocate, from_fleet, http_session
from benchmarks.harness.sides import through_allocator
from benchmarks.harness.usage import Usage, sandbox
from muster.kube import ApiError, Client, ConflictError, load_config

_SERVICES = {"controller": "controller-1", "allocator": "allocator-1"}
_RESTART_SECONDS = 120
_PLAYERS = 100
_MATCH_SECONDS = 3
_MATCHES_PER_SERVER = 4
_SAMPLE_SECONDS = 5


class _Trial:
    def __init__(self, client: Client, http: aiohttp.ClientSession, fleet: Fleet, clients: int) -> None:
        self._client = client
        self._http = http
        self._fleet = fleet
        self._clients = clients
        self._url = os.environ["MUSTER_ALLOCATOR_URL"]
        self.faults = 0

    async def at_this_size(self, requests: int, rounds: int) -> dict[str, float]:
        usage, side = Usage(), through_allocator(self._http, self._url, self._fleet)
        rates = [(await side.run_round(self._fleet, usage, self._clients, requests)).rate for _ in range(rounds)]
        self.faults += side.failures + side.repeats + side.unmatched
        memory = usage.resident_mib()
        figures = {"rate": median(rates)} | {f"RSS: {title}": memory[name] for title, name in _SERVICES.items()}
        await usage.settle()
        # The controller is stopped during the allocation. Its restart is over once it has counted that allocation.
        sandbox().services.stop(_SERVICES["controller"])
        figures["Restart: allocator"] = await _restart(_SERVICES["allocator"], self._allocate_once)
        counted = partial(self._fleet.wait_for, "allocatedReplicas", 1)
        figures["Restart: controller"] = await _restart(_SERVICES["controller"], counted)
        await self._fleet.end_matches(self._clients)
        print("  " + ", ".join(f"{name} {value:.1f}" for name, value in figures.items()), flush=True)
        return figures

    async def _allocate_once(self) -> None:
        request = from_fleet(self._fleet.name) | {"requestId": "restart"}
        while True:
            with suppress(aiohttp.ClientConnectionError, ApiError):
                await allocate(self._http, self._url, request)
                return
            await asyncio.sleep(0.02)

    async def churn(self, seconds: float) -> list[Figure]:
        """Play matches with request ids. Most servers are reused; the others shut down and are replaced."""
        usage, result, numbers = Usage(), Burst(), itertools.count()
        samples, ends = [], time.monotonic() + seconds

        async def play(delay: float) -> None:
            await asyncio.sleep(delay)
            while time.monotonic() < ends:
                await result.send(partial(self._match, next(numbers)))

        async with asyncio.TaskGroup() as tasks:
            for player in range(_PLAYERS):
                tasks.create_task(play(_MATCH_SECONDS * player / _PLAYERS))
            while time.monotonic() < ends:
                await asyncio.sleep(_SAMPLE_SECONDS)
                samples.append(usage.resident_mib())
        self.faults += len(result.errors)
        if result.errors:
            print(f"  {len(result.errors)} failed: {result.errors[0]}", flush=True)
        fifth = len(samples) // 5
        late, early = (
            {name: median(sample[name] for sample in part) for name in _SERVICES.values()}
            for part in (samples[-fifth:], samples[fifth : 2 * fifth])
        )
        memory = [
            Figure(f"Churn, late beside early: {title}", "MiB", late[name], early[name], at_most=1.05)
            for title, name in _SERVICES.items()
        ]
        return [*memory, Figure("Churn: matches", "", len(result.servers))]

    async def _match(self, number: int) -> str:
        request = from_fleet(self._fleet.name) | {"requestId": f"match-{number}"}
        name = await allocate(self._http, self._url, request)
        await asyncio.sleep(_MATCH_SECONDS)
        end = ready_patch if number % _MATCHES_PER_SERVER else shutdown_patch
        while True:
            server = await self._client.get(GAMESERVERS, NAMESPACE, name)
            with suppress(ConflictError):
                await self._client.patch(GAMESERVERS, server, end(server))
                return name


async def _restart(name: str, works: Callable[[], Awaitable[None]]) -> float:
    services = sandbox().services
    services.stop(name)
    began = time.perf_counter()
    services.start(name)
    try:
        await asyncio.wait_for(works(), _RESTART_SECONDS)
    except TimeoutError:
        raise BenchmarkError(f"{name} was not back after {_RESTART_SECONDS} s") from None
    return time.perf_counter() - began


async def measure(few: int, many: int, clients: int, rounds: int, minutes: int) -> list[Figure]:
    if many <= few:
        raise BenchmarkError("many must be more than few")
    async with Client(load_config(), "muster-benchmark") as client, http_session() as http:
        fleet = Fleet(client, few)
        await fleet.create()
        trial = _Trial(client, http, fleet, clients)
        small = await trial.at_this_size(few, rounds)
        print(f"  growing to {many:,} servers", flush=True)
        await fleet.resize(many)
        # The burst must be long enough to overlap the controller's work, which comes less often for a large fleet.
        large = await trial.at_this_size(max(many // 3, few), rounds)
        print(f"  churning for {minutes} minutes", flush=True)
        churn = await trial.churn(60 * minutes)
    return [
        Figure("Allocations", "per s", large.pop("rate"), small["rate"], at_least=0.8),
        *(Figure(key, "MiB" if "RSS" in key else "s", large[key], small[key], at_most=many / few) for key in large),
        *(
            Figure(f"{key}, per 1,000 more", "MiB", 1000 * (large[key] - small[key]) / (many - few))
            for key in large
            if "RSS" in key
        ),
        *churn,
        never("Failed or wrong replies", trial.faults),
    ]


BENCHMARK = Benchmark(
    summary="many servers beside few: rate, memory and restarts; then memory under churn",
    baseline="Few",
    sandbox=("--nodes", "simulated", "--node-count", "100", "--allocators", "1"),
    sizes={"few": 1000, "many": 10_000, "clients": 50, "rounds": 3, "minutes": 15},
    measure=measure,
)
