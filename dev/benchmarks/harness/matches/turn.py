"""One contestant's turn at whole matches, as a sandbox's command."""

import asyncio
import os
import sys
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import aiohttp

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS, PODS, Resource
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Container, GameServerSpec, Object
from benchmarks.harness.api_calls import api_calls
from benchmarks.harness.fleet import NAMESPACE, Fleet
from benchmarks.harness.load import Burst
from benchmarks.harness.matches.players import BarePods, Matches
from benchmarks.harness.model import BenchmarkError
from benchmarks.harness.requests import http_session
from benchmarks.harness.turns import Result, in_new_sandbox, play_turn
from benchmarks.harness.upstream import run_agones_sidecars, start_agones
from benchmarks.harness.usage import Usage
from muster.kube import Client, load_config
from muster.service.runtime import running

_WARM_UP_SECONDS = 300
# The least that a game can do. It is small, so that the sidecar's start is what counts.
_GAME = """
import os, signal, _socket
link = _socket.socket()
link.connect(("127.0.0.1", int(os.environ["AGONES_SDK_HTTP_PORT"])))
link.sendall(b"POST /ready HTTP/1.0\\r\\nContent-Length: 2\\r\\n\\r\\n{}")
signal.pause()
"""


@dataclass(frozen=True)
class MatchTurn:
    servers: int
    callers: int
    seconds: int
    programs: str = ""
    """The folder of Agones' programs. It is empty when Muster is measured."""
    only_their_sidecar: bool = False
    """Whether the control plane is Muster's, although `programs` is set."""
    bare: bool = False
    real_sidecars: bool = False
    packed: bool = True

    @property
    def _runs_agones(self) -> bool:
        return bool(self.programs) and not self.only_their_sidecar

    def in_new_sandbox(self, _round: int) -> Awaitable[Result]:
        options = ["--nodes=process" if self.real_sidecars else "--nodes=simulated"]
        options += ["--no-install"] if self._runs_agones or self.bare else []
        return in_new_sandbox(MatchTurn.__module__, asdict(self), options, isolated=bool(self.programs))

    async def in_sandbox(self) -> Result:
        async with Client(load_config(), "muster-benchmark") as client, http_session() as http:
            fleet = Fleet(client, self.servers, packed=self.packed, **(_real_game() if self.real_sidecars else {}))
            if self.bare:
                bare = BarePods(client, fleet.pod_spec)
                async with running(bare.pods.run()):
                    await bare.pods.synced.wait()
                    return await self._measure(bare.play, client, http, PODS)
            if self.programs and self.real_sidecars:
                run_agones_sidecars(Path(self.programs))
            if self._runs_agones:
                url = await start_agones(client, http, Path(self.programs), tuned=True)
            else:
                url = os.environ["MUSTER_ALLOCATOR_URL"]
            await fleet.create()
            return await self._measure(Matches(client, http, url, fleet.name).play, client, http, GAMESERVERS)

    async def _measure(
        self, play: Callable[[], Awaitable[str]], client: Client, http: aiohttp.ClientSession, kind: Resource[Object]
    ) -> Result:
        usage, played = Usage(), Burst()
        await usage.settle()

        async def caller() -> None:
            while True:
                await played.send(play)

        async def removed() -> int:
            """Only a match whose server is gone is whole, so that nobody gains by putting the cleaning off."""
            ended = set(played.servers)
            present = {each["metadata"]["uid"] for each in await client.list(kind, NAMESPACE)}
            return len(ended - present)

        async with running(*(caller() for _ in range(self.callers))):
            await _until_played(played, 2 * self.servers)
            began, cpu = time.perf_counter(), usage.cpu_seconds()
            before, calls_before = await asyncio.gather(removed(), api_calls(http))
            await asyncio.sleep(self.seconds)
            seconds, cpu = time.perf_counter() - began, usage.cpu_seconds_since(cpu)
            after, calls = await asyncio.gather(removed(), api_calls(http))
        if (whole := after - before) < 1:
            raise BenchmarkError(f"no match was played to its end in {self.seconds} s: {played.errors[-1:]}")
        print(f"  {whole / seconds:.1f} a second", flush=True)
        return (
            {"rate": whole / seconds, "failed": len(played.errors), "repeats": played.repeats}
            | {f"cpu {name}": 1000 * spent / whole for name, spent in cpu.items()}
            | {f"calls {name}": count / whole for name, count in (calls - calls_before).items()}
        )


async def _until_played(played: Burst, count: int) -> None:
    deadline = time.monotonic() + _WARM_UP_SECONDS
    while len(played.servers) < count:
        if time.monotonic() > deadline:
            raise BenchmarkError(f"only {len(played.servers)} matches in {_WARM_UP_SECONDS} s: {played.errors[-1:]}")
        await asyncio.sleep(0.1)


def _real_game() -> GameServerSpec:
    game: Container = {"name": "game", "image": "example.com/arena:1", "command": [sys.executable, "-ISc", _GAME]}
    return {"health": {"disabled": True}, "template": {"spec": {"containers": [game]}}}


if __name__ == "__main__":
    play_turn(lambda settings: MatchTurn(**settings).in_sandbox())
