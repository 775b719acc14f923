"""One control plane's turn in the comparison with Agones. As a sandbox's command, it takes the `Trial` as JSON."""

import os
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from benchmarks.harness.fleet import Fleet
from benchmarks.harness.guest_fleet import GuestFleet
from benchmarks.harness.requests import http_session
from benchmarks.harness.sides import Side, bare_patches, run_lone_requests, through_allocator
from benchmarks.harness.turns import play_turn
from benchmarks.harness.upstream import start_agones
from benchmarks.harness.usage import Usage
from muster.kube import Client, load_config


@dataclass(frozen=True)
class Trial:
    servers: int
    clients: int
    bare_first: bool = False
    programs: str = ""
    """The folder of Agones' programs. It is empty when Muster is measured."""
    tuned: bool = False

    async def in_sandbox(self) -> dict[str, float]:
        async with Client(load_config(), "muster-benchmark") as client, http_session() as http:
            fleet = Fleet(client, self.servers)
            if self.programs:
                url = await start_agones(client, http, Path(self.programs), tuned=self.tuned)
                return await self._measure(fleet, Usage(), http, url)
            return await self._measure(fleet, Usage(), http, os.environ["MUSTER_ALLOCATOR_URL"], bare_patches(client))

    async def on_cluster(self, kubeconfig: Path, url: str) -> dict[str, float]:
        async with Client(load_config(str(kubeconfig)), "muster-benchmark") as client, http_session() as http:
            fleet = GuestFleet(client, self.servers)
            try:
                return await self._measure(fleet, Usage(in_sandbox=False), http, url)
            finally:
                await fleet.remove()

    async def _measure(
        self, fleet: Fleet, usage: Usage, http: aiohttp.ClientSession, url: str, bare: Side | None = None
    ) -> dict[str, float]:
        await usage.settle()
        before = usage.cpu_seconds()
        figures = {"start": await fleet.create()}
        print(f"  {self.servers:,} servers Ready in {figures['start']:.1f} s", flush=True)
        await usage.settle()
        figures |= {f"start cpu {name}": seconds for name, seconds in usage.cpu_seconds_since(before).items()}
        allocator = through_allocator(http, url, fleet)
        sides = {"": allocator, "bare ": bare} if bare else {"": allocator}
        await run_lone_requests(list(sides.values()), fleet, usage, self.clients)
        for prefix, side in sorted(sides.items(), reverse=self.bare_first):
            result = await side.run_round(fleet, usage, self.clients)
            figures |= {
                f"{prefix}rate": result.rate,
                f"{prefix}p99": result.milliseconds(99),
                f"{prefix}lone": side.lone.milliseconds(50),
                f"{prefix}failed": side.failures,
                f"{prefix}wrong": side.repeats + side.unmatched,
            }
        figures |= {f"cpu {name}": spent for name, spent in allocator.cpu_ms[0].items()}
        return figures | {f"rss {name}": mib for name, mib in usage.resident_mib().items()}


if __name__ == "__main__":
    play_turn(lambda settings: Trial(**settings).in_sandbox())
