"""Ways to allocate from one fleet, measured alike."""

import asyncio
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import aiohttp

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from benchmarks.harness.fleet import Fleet
from benchmarks.harness.load import Burst, Request, burst
from benchmarks.harness.requests import allocate, bare_patch, from_fleet
from benchmarks.harness.usage import Usage
from muster.kube import Client

_LONE_REQUESTS = 30
# A fixed pause would meet the same moment of Agones' batch timer each time.
_LONE_PAUSE_SECONDS = (0.03, 0.53)


@dataclass
class Side:
    label: str
    request_for: Callable[[GameServer], Request]
    rounds: list[Burst] = field(default_factory=list)
    cpu_ms: list[dict[str, float]] = field(default_factory=list)
    lone: Burst = field(default_factory=Burst)
    unmatched: int = 0
    """Servers that are Allocated but were in no reply, or the other way round."""

    @property
    def failures(self) -> int:
        return sum(len(result.errors) for result in [*self.rounds, self.lone])

    @property
    def repeats(self) -> int:
        return sum(result.repeats for result in [*self.rounds, self.lone])

    async def run_round(self, fleet: Fleet, usage: Usage, clients: int, size: int | None = None) -> Burst:
        """Send `size` requests, or by default as many as the fleet has servers."""
        requests = [self.request_for(server) for server in (await fleet.servers())[:size]]
        await usage.settle()
        before = usage.cpu_seconds()
        result = await burst(requests, clients)
        # Work that a write leaves behind for the watchers is part of its cost.
        await usage.settle()
        spent = usage.cpu_seconds_since(before)
        self.rounds.append(result)
        self.cpu_ms.append({name: 1000 * seconds / len(requests) for name, seconds in spent.items()})
        self.unmatched += len(set(result.servers) ^ await fleet.end_matches(clients, result.servers))
        failures = f", {len(result.errors)} failed: {result.errors[0]}" if result.errors else ""
        print(f"  {self.label}: {result.rate:.0f} a second{failures}", flush=True)
        return result


async def run_lone_requests(sides: Sequence[Side], fleet: Fleet, usage: Usage, clients: int) -> None:
    """The sides take turns request by request, because the machine's speed drifts within seconds."""
    servers, pauses = await fleet.servers(), random.Random(0)
    await usage.settle()
    taken: list[str] = []
    for side in list(sides) * min(_LONE_REQUESTS, len(servers) // len(sides)):
        await side.lone.send(side.request_for(next(server for server in servers if name_of(server) not in taken)))
        taken = [name for each in sides for name in each.lone.servers]
        await asyncio.sleep(pauses.uniform(*_LONE_PAUSE_SECONDS))
    # A server that is in no reply, or in those of two sides, has no one side, so it counts against the first.
    shared = sum(len(set(side.lone.servers)) for side in sides) - len(set(taken))
    sides[0].unmatched += len(set(taken) ^ await fleet.end_matches(clients, taken)) + shared


def through_allocator(http: aiohttp.ClientSession, url: str, fleet: Fleet) -> Side:
    return Side("allocator", lambda _: partial(allocate, http, url, from_fleet(fleet.name)))


def bare_patches(client: Client) -> Side:
    return Side("bare patches", lambda server: partial(bare_patch, client, server))
