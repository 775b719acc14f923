"""Compares the allocator's REST route with the least that any allocator must do: one conditional write per server."""

import os
from collections.abc import Callable
from statistics import median

from benchmarks.harness.fleet import Fleet
from benchmarks.harness.load import Burst
from benchmarks.harness.model import Benchmark, Figure, never
from benchmarks.harness.requests import http_session
from benchmarks.harness.sides import Side, bare_patches, run_lone_requests, through_allocator
from benchmarks.harness.usage import Usage
from muster.kube import Client, load_config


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
        ours, bare = through_allocator(http, os.environ["MUSTER_ALLOCATOR_URL"], fleet), bare_patches(client)
        for number in range(rounds):
            # The order alternates, so that neither side always gets the cluster that the other has just used.
            for side in (bare, ours) if number % 2 else (ours, bare):
                await side.run_round(fleet, usage, clients)
        await run_lone_requests([ours, bare], fleet, usage, clients)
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
        Figure("Allocations", "per s", *medians(lambda result: result.rate), at_least=0.85),
        never("Failed requests", ours.failures),
        never("Failed bare patches", bare.failures),
        Figure("Distinct servers, worst round", "", *both(lambda s: min(len(set(r.servers)) for r in s.rounds))),
        never("Servers given twice", ours.repeats),
        never("Replies unlike the cluster", ours.unmatched + bare.unmatched),
        Figure("p50", "ms", *medians(lambda result: result.milliseconds(50))),
        Figure("p99", "ms", *medians(lambda result: result.milliseconds(99))),
        Figure("A lone request, p50", "ms", *both(lambda side: side.lone.milliseconds(50)), at_most=1.3),
        *map(cpu, ours.cpu_ms[0]),
    ]


BENCHMARK = Benchmark(
    summary="the allocator's REST route beside bare conditional patches of the same servers",
    baseline="Bare",
    sandbox=("--nodes", "simulated", "--allocators", "1"),
    sizes={"servers": 1000, "clients": 50, "rounds": 3},
    measure=measure,
)
