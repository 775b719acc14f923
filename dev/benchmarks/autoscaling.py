"""Compares a Rate policy with fixed buffers. Each scales a fleet of slow-starting servers under the same load."""

import asyncio
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import aiohttp

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, dig, labels_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEET_AUTOSCALERS,
    FLEETS,
    GAMESERVERS,
    Resource,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import (
    GameServer,
    Object,
    Policy,
    RatePolicy,
    Unstructured,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import FLEET_LABEL
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from benchmarks.harness.fleet import NAMESPACE
from benchmarks.harness.model import Benchmark, BenchmarkError, Figure
from benchmarks.harness.requests import from_fleet
from muster.kube import Cache, Client, load_config
from muster.sandbox.simulated.reports import SECONDS_ANNOTATION, SIMULATE_ANNOTATION
from muster.service.runtime import running

_TICK_SECONDS = 0.05
_QUIET_RATE = 0.3
_MAX_REPLICAS = 600
_PREPARING_SECONDS = 60
_WAIT_SECONDS = 20
# Each pair is a share of the run's time, and the load at that moment, from 0 (quiet) to 1 (the peak).
_SHAPE = ((0.0, 0.0), (0.15, 0.0), (0.5, 1.0), (0.58, 1.0), (0.62, 0.0), (1.0, 0.0))


@dataclass
class Side:
    name: str
    policy: Policy
    replicas: int
    wait_seconds: int = 0
    longest_wait: float = 0
    refused: int = 0
    failed: int = 0
    idle_seconds: float = 0
    """The time that servers spent starting or Ready, when they cost money but ran no match."""


def arrivals(seconds: float, peak: float) -> Iterator[float]:
    """The times of the requests. They do not depend on the replies."""
    owed = 0.0
    for tick in range(round(seconds / _TICK_SECONDS)):
        share = tick * _TICK_SECONDS / seconds
        (start, low), (end, high) = next(pair for pair in pairwise(_SHAPE) if share < pair[1][0])
        height = low + (high - low) * (share - start) / (end - start)
        owed += (_QUIET_RATE + (peak - _QUIET_RATE) * height) * _TICK_SECONDS
        while owed >= 1:
            owed -= 1
            yield tick * _TICK_SECONDS


async def _prepare(client: Client, side: Side, startup: int) -> None:
    async def create(resource: Resource[Object], spec: Json) -> None:
        manifest: Unstructured = {"apiVersion": resource.api_version, "kind": resource.kind, "spec": spec}
        manifest["metadata"] = {"namespace": NAMESPACE, "name": side.name}
        await client.create(resource, manifest)

    pod = {
        "metadata": {"annotations": {SIMULATE_ANNOTATION: "slow", SECONDS_ANNOTATION: str(startup)}},
        "spec": {"containers": [{"name": "game", "image": "example.com/arena:1"}]},
    }
    await create(FLEETS, {"replicas": side.replicas, "template": {"spec": {"template": pod}}})
    await create(FLEET_AUTOSCALERS, {"fleetName": side.name, "policy": side.policy})
    deadline = time.monotonic() + startup + _PREPARING_SECONDS
    while (dig(await client.get(FLEETS, NAMESPACE, side.name), "status", "readyReplicas") or 0) != side.replicas:
        if time.monotonic() > deadline:
            raise BenchmarkError(f"fleet {side.name} did not turn Ready")
        await asyncio.sleep(0.2)


async def _request(http: aiohttp.ClientSession, side: Side, delay: float) -> None:
    await asyncio.sleep(delay)
    began = time.monotonic()
    async with http.post(
        "/gameserverallocation", json=from_fleet(side.name) | {"waitSeconds": side.wait_seconds}
    ) as reply:
        side.longest_wait = max(side.longest_wait, time.monotonic() - began)
        side.refused += reply.status == 429
        side.failed += reply.status not in (200, 429)


async def _count_idle(servers: Cache[GameServer], sides: list[Side], seconds: float) -> None:
    by_name, last = {side.name: side for side in sides}, time.monotonic()
    end = last + seconds
    while last < end:
        await asyncio.sleep(2 * _TICK_SECONDS)
        passed, last = time.monotonic() - last, time.monotonic()
        for server in servers:
            if not states.is_leaving(server) and not states.is_in_use(server):
                by_name[labels_of(server)[FLEET_LABEL]].idle_seconds += passed


async def measure(seconds: int, peak: int, startup: int) -> list[Figure]:
    def fixed(name: str, size: int) -> Side:
        return Side(name, {"type": "Buffer", "buffer": {"bufferSize": size, "maxReplicas": _MAX_REPLICAS}}, size)

    # The small buffer suits the quiet times. The large one is twice what the peak uses during one start-up.
    least, most = max(peak * startup // 3, 1), 2 * peak * startup
    rate: RatePolicy = {"minBufferSize": least, "maxReplicas": _MAX_REPLICAS, "windowSeconds": 2 * startup}
    sides = [Side("rate", {"type": "Rate", "rate": rate}, least), fixed("small", least), fixed("large", most)]
    sides.append(
        Side("waiting", {"type": "Rate", "rate": rate | {"minBufferSize": 0, "headroomPercent": 0}}, 0, _WAIT_SECONDS)
    )
    times = list(arrivals(seconds, peak))
    if len(times) + most > _MAX_REPLICAS:
        raise BenchmarkError(f"a fleet would need more than {_MAX_REPLICAS} servers; lower seconds, peak or startup")
    async with (
        Client(load_config(), "muster-benchmark") as client,
        aiohttp.ClientSession(os.environ["MUSTER_ALLOCATOR_URL"], timeout=aiohttp.ClientTimeout(total=30)) as http,
    ):
        await asyncio.gather(*(_prepare(client, side, startup) for side in sides))
        servers = Cache(client, GAMESERVERS, NAMESPACE)
        async with running(servers.run()):
            await servers.synced.wait()
            print(f"  {len(times)} requests for each fleet, over {seconds} s", flush=True)
            requests = (_request(http, side, delay) for side in sides for delay in times)
            await asyncio.gather(_count_idle(servers, sides, seconds), *requests)
    ours, small, large, waiting = sides
    return [
        Figure("Requests", "", len(times)),
        Figure(f"Refused, beside a buffer of {least}", "", ours.refused, small.refused, at_most=0.5),
        Figure(f"Idle, beside a buffer of {least}", "server-s", ours.idle_seconds, small.idle_seconds),
        Figure(f"Refused, beside a buffer of {most}", "", ours.refused, large.refused),
        Figure(f"Idle, beside a buffer of {most}", "server-s", ours.idle_seconds, large.idle_seconds, at_most=0.75),
        Figure("Refused, if callers wait", "", waiting.refused, at_most=0),
        Figure("Idle if callers wait, beside Rate", "server-s", waiting.idle_seconds, ours.idle_seconds, at_most=1),
        Figure("Longest wait", "s", waiting.longest_wait),
        Figure("Failed requests", "", sum(side.failed for side in sides), at_most=0, required=True),
    ]


BENCHMARK = Benchmark(
    summary="a Rate policy beside a small and a large fixed buffer, on a ramp with slow-starting servers",
    baseline="Fixed",
    sandbox=("--nodes", "simulated", "--allocators", "1"),
    sizes={"seconds": 36, "peak": 4, "startup": 3},
    measure=measure,
)
