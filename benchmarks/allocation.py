"""The allocator's REST route beside the least that any allocator must do: one conditional write a server."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from statistics import median

from ansible_collections.muster.agones.plugins.module_utils._rules.objects import Json
from benchmarks.harness.fleet import Fleet
from benchmarks.harness.load import Burst, Request, burst
from benchmarks.harness.model import Benchmark, Figure, never
from benchmarks.harness.requests import allocate, bare_patch, from_fleet, http_session
from benchmarks.harness.usage import Usage
from muster.kube import Client, load_config

_LONE_REQUESTS = 100
_LONE_PAUSE_SECONDS = 0.03


@dataclass
class Side:
    """One way to allocate, and what was measured of it."""

    label: str
    request_for: Callable[[Json], Request]
    rounds: list[Burst] = field(default_factory=list)
    cpu_ms: list[dict[str, float]] = field(default_factory=list)
    lone: Burst = field(default_factory=Burst)
    unmatched: int = 0
    """Servers that are Allocated but were in no reply, or the other way round."""


async def _round(side: Side, fleet: Fleet, usage: Usage, clients: int) -> None:
    requests = [side.request_for(server) for server in await fleet.servers()]
    await usage.settle()
    before = usage.cpu_seconds()
    result = await burst(requests, clients)
    # Work that a write leaves behind for the watchers is part of its cost.
    await usage.settle()
    spent = usage.cpu_seconds_since(before)
    side.rounds.append(result)
    side.cpu_ms.append({name: 1000 * seconds / len(requests) for name, seconds in spent.items()})
    side.unmatched += len(set(result.servers) ^ await fleet.end_matches(clients))
    failures = f", {len(result.errors)} failed: {result.errors[0]}" if result.errors else ""
    print(f"  round {len(side.rounds)}, {side.label}: {result.rate:.0f} a second{failures}", flush=True)


async def _lone_requests(side: Side, fleet: Fleet, usage: Usage, clients: int) -> None:
    servers = (await fleet.servers())[:_LONE_REQUESTS]
    await usage.settle()
    for server in servers:
        await side.lone.send(side.request_for(server))
        await asyncio.sleep(_LONE_PAUSE_SECONDS)
    side.unmatched += len(set(side.lone.servers) ^ await fleet.end_matches(clients))


async def measure(servers: int, clients: int, rounds: int) -> list[Figure]:
    async with (
        Client(load_config(), "muster-benchmark") as client,
        http_session() as http,
    ):
        usage, fleet = Usage(), Fleet(client, servers)
        await usage.settle()
        start = Figure(f"0 to {servers:,} Ready", "s", await fleet.create())
        print(f"  {servers:,} servers Ready in {start.value:.1f} s", flush=True)
        await usage.settle()
        ours = Side(
            "allocator", lambda _: partial(allocate, http, os.environ["MUSTER_ALLOCATOR_URL"], from_fleet(fleet.name))
        )
        bare = Side("bare patches", lambda server: partial(bare_patch, client, server))
        for number in range(rounds):
            # Neither side always meets the cluster that the other has just used.
            for side in (bare, ours) if number % 2 else (ours, bare):
                await _round(side, fleet, usage, clients)
        for side in (ours, bare):
            await _lone_requests(side, fleet, usage, clients)
        memory = [
            Figure(f"RSS: {name}", "MiB", mib)
            for name, mib in usage.resident_mib().items()
            if name.startswith(("allocator", "controller"))
        ]
    return [*_comparison(ours, bare), start, *memory]


def _comparison(ours: Side, bare: Side) -> list[Figure]:
    def both(of: Callable[[Side], float]) -> tuple[float, float]:
        return of(ours), of(bare)

    def medians(of: Callable[[Burst], float]) -> tuple[float, float]:
        return both(lambda side: median(map(of, side.rounds)))

    def cpu(name: str) -> Figure:
        return Figure(f"CPU each: {name}", "ms", *both(lambda side: median(spent[name] for spent in side.cpu_ms)))

    return [
        Figure("Allocations", "per s", *medians(lambda result: result.rate), at_least=0.7),
        never("Failed requests", sum(len(result.errors) for result in [*ours.rounds, ours.lone])),
        never("Failed bare patches", sum(len(result.errors) for result in [*bare.rounds, bare.lone])),
        Figure("Distinct servers, worst round", "", *both(lambda s: min(len(set(r.servers)) for r in s.rounds))),
        never("Servers given twice", sum(result.repeats for result in [*ours.rounds, ours.lone])),
        never("Replies unlike the cluster", ours.unmatched + bare.unmatched),
        Figure("p50", "ms", *medians(lambda result: result.milliseconds(50))),
        Figure("p99", "ms", *medians(lambda result: result.milliseconds(99))),
        Figure("A lone request, p50", "ms", *both(lambda side: side.lone.milliseconds(50))),
        *map(cpu, ours.cpu_ms[0]),
    ]


BENCHMARK = Benchmark(
    summary="the allocator's REST route beside bare conditional patches of the same servers",
    baseline="Bare",
    sandbox=("--nodes", "simulated", "--allocators", "1"),
    sizes={"servers": 1000, "clients": 50, "rounds": 3},
    measure=measure,
)
