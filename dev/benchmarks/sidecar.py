"""Measures a sidecar's memory after use, and compares its state calls with plain conditional patches."""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from statistics import median

import aiohttp
import psutil
from grpclib.client import Channel

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import conditional
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from benchmarks.harness.fleet import NAMESPACE, Fleet
from benchmarks.harness.model import Benchmark, BenchmarkError, Figure
from benchmarks.harness.usage import Usage
from muster.kube import Client, load_config
from muster.sandbox.ports import LOOPBACK, claim_port
from muster.sidecar.proto.stable_grpc import SDKStub
from muster.sidecar.proto.stable_pb2 import Duration, Empty, KeyValue

# These were measured for Agones 1.60.0 on the same kind of sandbox.
_UPSTREAM_RSS_MIB = 45
_UPSTREAM_ANONYMOUS_MIB = 9
_PAUSE_SECONDS = 0.03


@asynccontextmanager
async def _sidecar(server: GameServer) -> AsyncIterator[tuple[int, SDKStub, aiohttp.ClientSession]]:
    ports = {name: claim_port() for name in ("grpc", "http", "health")}
    flags = [f"--{name}-port={port}" for name, port in ports.items()]
    flags += [f"--address={LOOPBACK}", f"--gameserver-name={name_of(server)}", f"--pod-namespace={NAMESPACE}"]
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "muster", "sidecar", "--log-level=Error", *flags
    )
    try:
        async with (
            aiohttp.ClientSession(f"http://{LOOPBACK}:{ports['http']}", raise_for_status=True) as http,
            Channel(LOOPBACK, ports["grpc"]) as channel,
        ):
            await _until_serving(http)
            yield process.pid, SDKStub(channel), http
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


async def _until_serving(http: aiohttp.ClientSession) -> None:
    for _ in range(300):
        with suppress(aiohttp.ClientConnectionError):
            return await _rest(http, "GET", "/gameserver")
        await asyncio.sleep(0.1)
    raise BenchmarkError("the sidecar did not start within 30 s")


async def _rest(http: aiohttp.ClientSession, method: str, path: str) -> None:
    async with http.request(method, path) as reply:
        await reply.read()


async def measure(calls: int) -> list[Figure]:
    async with Client(load_config(), "muster-benchmark") as client:
        fleet = Fleet(client, 1)
        await fleet.create()
        (server,) = await fleet.servers()
        async with _sidecar(server) as (pid, sdk, http), sdk.WatchGameServer.open() as watch:
            await watch.send_message(Empty(), end=True)

            def bare(state: str) -> Awaitable[object]:
                return client.patch(GAMESERVERS, server, conditional(server, {"status": {"state": state}}))

            ways: dict[str, Callable[[str], Awaitable[object]]] = {
                "gRPC": lambda state: sdk.Ready(Empty()) if state == states.READY else sdk.Reserve(Duration()),
                "REST": lambda state: _rest(http, "POST", "/ready" if state == states.READY else "/reserve"),
                "bare": bare,
            }
            spent: dict[str, list[float]] = {way: [] for way in ways}
            early = 0
            await Usage().settle()
            for _ in range(calls):
                for way, call in ways.items():
                    wanted = states.RESERVED if states.state_of(server) == states.READY else states.READY
                    began = time.perf_counter()
                    await call(wanted)
                    spent[way].append(1000 * (time.perf_counter() - began))
                    server = await client.get(GAMESERVERS, NAMESPACE, name_of(server))
                    early += states.state_of(server) != wanted
                    await asyncio.sleep(_PAUSE_SECONDS)
            for number in range(10 * calls):
                await sdk.SetLabel(KeyValue(key="tick", value=str(number)))
            await sdk.Health([Empty()] * calls)
            memory = psutil.Process(pid).memory_info()
            await watch.cancel()
    return [
        *(
            Figure(f"State call until stored, {way}, p50", "ms", median(spent[way]), median(spent["bare"]), at_most=3)
            for way in ("gRPC", "REST")
        ),
        Figure("Calls answered before they were stored", "", early, at_most=0, required=True),
        Figure(f"RSS (Agones: {_UPSTREAM_RSS_MIB})", "MiB", memory.rss / 2**20, at_most=_UPSTREAM_RSS_MIB),
        Figure(f"Anonymous memory (Agones: {_UPSTREAM_ANONYMOUS_MIB})", "MiB", (memory.rss - memory.shared) / 2**20),
    ]


BENCHMARK = Benchmark(
    summary="a sidecar's memory, and its state calls beside bare conditional patches",
    baseline="Bare",
    sandbox=("--nodes", "simulated"),
    sizes={"calls": 100},
    measure=measure,
)
