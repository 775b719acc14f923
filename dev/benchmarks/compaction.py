"""The nodes that node_compact frees after a peak and its ebb, while allocations go on."""

import asyncio
import json
import math
import os
import random
import sys
import time
from typing import TypedDict

import aiohttp

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer, PodTemplate
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from benchmarks.harness.fleet import NAMESPACE, Fleet
from benchmarks.harness.model import Benchmark, BenchmarkError, Figure, never
from benchmarks.harness.requests import from_fleet
from muster.kube import Client, load_config

_NODES = 20
# Ten such servers fill a simulated node.
_POD: PodTemplate = {
    "spec": {"containers": [{"name": "game", "image": "arena:1", "resources": {"requests": {"cpu": "12"}}}]}
}
_SERVERS_PER_NODE = 10
_EBB_ROUNDS = 4
_REQUEST_SECONDS = 1


class Players:
    """Starts matches through the allocator, and ends them in a seeded order."""

    def __init__(self, client: Client, http: aiohttp.ClientSession, fleet: Fleet, seed: int) -> None:
        self._client, self._http, self._fleet = client, http, fleet
        self._rng = random.Random(seed)
        self.matches: set[str] = set()
        self.refused = 0

    async def start(self, count: int) -> None:
        request = from_fleet(self._fleet.name)
        for _ in range(count):
            async with self._http.post("/gameserverallocation", json=request) as reply:
                if reply.status == 200:
                    self.matches.add((await reply.json())["gameServerName"])
                else:
                    self.refused += 1

    async def end(self, count: int) -> None:
        """End `count` matches, as games that return to Ready."""
        playing = [server for server in await self._fleet.servers() if name_of(server) in self.matches]
        playing.sort(key=states.node_of)
        for server in self._rng.sample(playing, count):
            await self._client.patch(GAMESERVERS, server, states.ready_patch(server))
            self.matches.remove(name_of(server))
        await self._fleet.wait_for("allocatedReplicas", len(self.matches))


async def _churn(client: Client, fleet: Fleet, players: Players) -> None:
    await fleet.create()
    await players.start(fleet.replicas)
    await players.end(len(players.matches) * 2 // 3)
    fleet.replicas = len(players.matches) * 5 // 4
    stored = await client.get(FLEETS, NAMESPACE, fleet.name)
    await client.patch(FLEETS, stored, {"spec": {"replicas": fleet.replicas}})
    await fleet.wait_for("replicas", fleet.replicas)
    for _ in range(_EBB_ROUNDS):
        ending = len(players.matches) // 2
        await players.end(ending)
        await players.start(ending // 3)


class _Compaction(TypedDict):
    freed: list[object]
    retired: list[object]


async def _compact() -> _Compaction:
    module = "ansible_collections.muster.agones.plugins.modules.node_compact"
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(sys.executable, "-m", module, stdin=pipe, stdout=pipe)
    output, _ = await process.communicate(json.dumps({"ANSIBLE_MODULE_ARGS": {"wait_timeout": 60}}).encode())
    result = json.loads(output)
    if result.get("failed"):
        raise BenchmarkError(result["msg"])
    return {"freed": result["freed"], "retired": result["retired"]}


def _nodes_in_use(servers: list[GameServer]) -> int:
    return len({states.node_of(server) for server in servers if not states.is_leaving(server)})


async def measure(servers: int, seed: int) -> list[Figure]:
    if not 30 <= servers <= _NODES * _SERVERS_PER_NODE:
        raise BenchmarkError(f"servers must be from 30 to {_NODES * _SERVERS_PER_NODE}")
    async with (
        Client(load_config(), "muster-benchmark") as client,
        aiohttp.ClientSession(os.environ["MUSTER_ALLOCATOR_URL"], timeout=aiohttp.ClientTimeout(total=30)) as http,
    ):
        fleet = Fleet(client, servers, template=_POD)
        players = Players(client, http, fleet, seed)
        await _churn(client, fleet, players)
        before, players.refused, began = await fleet.servers(), 0, time.perf_counter()
        compaction = asyncio.create_task(_compact())
        while not (await asyncio.wait([compaction], timeout=_REQUEST_SECONDS))[0]:
            # Past half of the fleet, a refusal would only mean that the benchmark had used it up.
            await players.start(int(len(players.matches) < fleet.replicas // 2))
        result, seconds = compaction.result(), time.perf_counter() - began
        await fleet.wait_for("readyReplicas", fleet.replicas - len(players.matches))
        after = await fleet.servers()
    playing = list(filter(states.is_in_use, after))
    return [
        Figure("Nodes in use", "", _nodes_in_use(after), _nodes_in_use(before), at_most=0.75),
        Figure("Nodes freed", "", len(result["freed"])),
        Figure("Fewest nodes possible", "", max(_nodes_in_use(playing), math.ceil(fleet.replicas / _SERVERS_PER_NODE))),
        Figure("Servers moved", "", len(result["retired"])),
        Figure("Time", "s", seconds),
        never("Matches ended", len(players.matches - set(map(name_of, playing)))),
        never("Requests refused meanwhile", players.refused),
    ]


BENCHMARK = Benchmark(
    summary="the nodes that node_compact frees after a peak has ebbed, while allocations go on",
    baseline="Before",
    sandbox=("--nodes", "simulated", "--node-count", str(_NODES), "--allocators", "1"),
    sizes={"servers": 200, "seed": 1},
    measure=measure,
)
