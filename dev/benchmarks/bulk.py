"""Times single tasks that work on a whole fleet, beside bare conditional patches that make the same change."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from statistics import median

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import conditional
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import shutdown_patch
from benchmarks.harness.fleet import Fleet
from benchmarks.harness.load import for_each
from benchmarks.harness.model import Benchmark, Figure
from benchmarks.harness.requests import bare_change
from benchmarks.harness.tasks import checked_task, seconds_by_name
from benchmarks.harness.usage import Usage
from muster.kube import Client, load_config

_LABEL, _ALLOCATE, _WITH_ID, _SHUT_DOWN = "Label", "Allocate", "Allocate with a request_id", "Shut down"


class _Trial:
    def __init__(self, client: Client, servers: int, clients: int) -> None:
        self.tasks: defaultdict[str, list[float]] = defaultdict(list)
        self.bare: defaultdict[str, list[float]] = defaultdict(list)
        self._client = client
        self._servers = servers
        self._clients = clients
        self._fleet = Fleet(client, 0)
        self._usage = Usage()

    async def run(self, rounds: int) -> None:
        fleet, size = self._fleet, self._servers
        await fleet.create()
        for number in range(rounds):
            await fleet.resize(size)
            await self._task("List", "gameserver_info", "count")
            await self._task(_LABEL, "gameserver_patch", "patched | length", labels={"round": str(number)})
            await self._task(_ALLOCATE, "allocation", "gameservers | length", count=size)
            await fleet.end_matches(self._clients)
            await self._task(_WITH_ID, "allocation", "gameservers | length", count=size, request_id=f"all-{number}")
            # Otherwise the fleet would replace the servers while they are being removed.
            await fleet.resize(0)
            await self._task(_SHUT_DOWN, "gameserver", "retired | length", state="absent", force=True)

            await self._usage.settle()
            await fleet.resize(size)
            await self._bare(_LABEL, lambda server: conditional(server, {"metadata": {"labels": {"round": "bare"}}}))
            await self._bare(_ALLOCATE, bare_change)
            await fleet.resize(0)
            await self._bare(_SHUT_DOWN, shutdown_patch)
            await self._usage.settle()

    async def _task(self, title: str, module: str, counted: str, **options: object) -> None:
        expected = f"done.{counted} == {self._servers}"
        task = checked_task(title, f"muster.agones.{module}", expected, {"fleet": self._fleet.name, **options})
        await self._usage.settle()
        self.tasks[title] += (await asyncio.to_thread(seconds_by_name, [task]))[title]

    async def _bare(self, title: str, change: Callable[[GameServer], Json]) -> None:
        """The time leaves out the list, which a task must make too."""
        servers = await self._fleet.servers()
        await self._usage.settle()
        began = time.perf_counter()
        await for_each(servers, lambda server: self._client.patch(GAMESERVERS, server, change(server)), self._clients)
        self.bare[title].append(time.perf_counter() - began)


async def measure(servers: int, clients: int, rounds: int) -> list[Figure]:
    async with Client(load_config(), "muster-benchmark") as client:
        trial = _Trial(client, servers, clients)
        await trial.run(rounds)
    bare = {title: median(seconds) for title, seconds in trial.bare.items()}
    bare[_WITH_ID] = bare[_ALLOCATE]
    return [
        Figure(title, "s", median(seconds), bare.get(title), at_most=2 if title in bare else None)
        for title, seconds in trial.tasks.items()
    ]


BENCHMARK = Benchmark(
    summary="one task on a whole fleet, beside bare conditional patches",
    baseline="Bare",
    sandbox=("--nodes", "simulated"),
    sizes={"servers": 1000, "clients": 50, "rounds": 3},
    measure=measure,
)
