"""Ways to allocate from one fleet, measured alike."""

import asyncio
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import aiohttp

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

    async def run_lone_requests(self, fleet: Fleet, usage: Usage, clients: int) -> None:
        servers = (await fleet.servers())[:_LONE_REQUESTS]
        await usage.settle()
        pauses = random.Random(0)
        for server in servers:
            await self.lone.send(self.request_for(server))
            await asyncio.sleep(pauses.uniform(*_LONE_PAUSE_SECONDS))
        self.unmatched += len(set(self.lone.servers) ^ await fleet.end_matches(clients, self.lone.servers))


def through_allocator(http: aiohttp.ClientSession, url: str, fleet: Fleet) -> Side:
    return Side("allocator", lambda _: partial(allocate, http, url, from_fleet(fleet.name)))


def bare_patches(client: Client) -> Side:
    return Side("bare patches", lambda server: partial(bare_patch, client, server))
