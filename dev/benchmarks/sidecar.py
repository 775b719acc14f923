"""Measures a sidecar's memory after usual and after the heaviest use, and times its state calls."""

import asyncio
import json
import os
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import aiohttp
import psutil
from grpclib.client import Channel

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import conditional
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.quantities import quantity
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.sidecar_settings import (
    DEFAULT_RESOURCES,
)
from benchmarks.harness.fleet import NAMESPACE, Fleet
from benchmarks.harness.heavy_game import HeavyGame, largest_server
from benchmarks.harness.model import Benchmark, BenchmarkError, Figure
from benchmarks.harness.usage import Usage
from muster.kube import Client, load_config
from muster.sandbox.faults.relay import Relay
from muster.sandbox.ports import LOOPBACK, claim_port
from muster.service.connections import raise_file_limit
from muster.sidecar.proto.stable_grpc import SDKStub
from muster.sidecar.proto.stable_pb2 import Duration, Empty, KeyValue
from muster.sidecar.stores.backlog import MAX_CHANGES

# These were measured for Agones 1.60.0 on the same kind of sandbox.
_UPSTREAM_RSS_MIB = 45
_UPSTREAM_ANONYMOUS_MIB = 9
_PAUSE_SECONDS = 0.03
_STALLED_SECONDS = 20
_STARTS = 9


@dataclass(frozen=True)
class _Sidecar:
    pid: int
    start_cpu_seconds: float
    ports: dict[str, int]
    sdk: SDKStub
    http: aiohttp.ClientSession


@asynccontextmanager
async def _sidecar(server: GameServer, *more_flags: str) -> AsyncIterator[_Sidecar]:
    ports = {name: claim_port() for name in ("grpc", "http", "health")}
    flags = [f"--{name}-port={port}" for name, port in ports.items()]
    flags += [f"--address={LOOPBACK}", f"--gameserver-name={name_of(server)}", f"--pod-namespace={NAMESPACE}"]
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "muster", "sidecar", "--log-level=Error", *flags, *more_flags
    )
    try:
        connector = aiohttp.TCPConnector(limit=0)
        async with (
            aiohttp.ClientSession(
                f"http://{LOOPBACK}:{ports['http']}", connector=connector, raise_for_status=True
            ) as http,
            Channel(LOOPBACK, ports["grpc"]) as channel,
        ):
            await _until_serving(http)
            spent = psutil.Process(process.pid).cpu_times()
            yield _Sidecar(process.pid, spent.user + spent.system, ports, SDKStub(channel), http)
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


def _socket_bytes(sidecar: _Sidecar) -> int:
    """What waits in the kernel's queues of the sidecar's connections, which counts toward a container's memory."""
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    own = [row for row in rows if int(row[1].partition(":")[2], 16) in sidecar.ports.values()]
    return sum(int(queue, 16) for row in own for queue in row[4].split(":"))


def _peak_rss(sidecar: _Sidecar) -> int:
    status = Path(f"/proc/{sidecar.pid}/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def _relayed_kubeconfig(link: Relay, folder: Path) -> Path:
    kubeconfig = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
    kubeconfig["clusters"][0]["cluster"]["server"] = link.url
    (path := folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    return path


async def _heaviest_use(client: Client, server: GameServer, changes: int) -> int:
    """The sidecar's peak memory, in bytes."""
    raise_file_limit()
    await client.patch(GAMESERVERS, server, largest_server())
    config = load_config()
    link = Relay(config.server, config.tls)
    async with link.listening(), AsyncExitStack() as stack:
        relayed = _relayed_kubeconfig(link, Path(stack.enter_context(TemporaryDirectory())))
        sidecar = await stack.enter_async_context(_sidecar(server, f"--kubeconfig={relayed}"))
        game = HeavyGame(stack, sidecar.http, sidecar.ports["grpc"], sidecar.ports["http"])
        if refusal := await game.replace_list():
            raise BenchmarkError(f"the largest server is too large: {refusal}")
        await game.stall_watches()
        link.is_throttling = True
        await game.fill_backlog(changes)
        await game.leave_connections_open()
        await game.send_largest_requests()
        await game.leave_connections_open()
        await game.leave_replies_unread()
        link.is_throttling = False
        queued = 0
        for _ in range(_STALLED_SECONDS):
            await asyncio.sleep(1)
            queued = max(queued, _socket_bytes(sidecar))
        await sidecar.sdk.Health([Empty()])
        return _peak_rss(sidecar) + queued


async def measure(calls: int, changes: int) -> list[Figure]:
    async with Client(load_config(), "muster-benchmark") as client:
        fleet = Fleet(client, 1)
        await fleet.create()
        (server,) = await fleet.servers()
        starts = []
        for _ in range(_STARTS):
            async with _sidecar(server) as sidecar:
                starts.append(sidecar.start_cpu_seconds)
        async with _sidecar(server) as sidecar, sidecar.sdk.WatchGameServer.open() as watch:
            sdk, http = sidecar.sdk, sidecar.http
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
            memory = psutil.Process(sidecar.pid).memory_info()
            await watch.cancel()
        peak = await _heaviest_use(client, server, changes)
    anonymous = memory.rss - memory.shared
    limit = float(quantity(DEFAULT_RESOURCES["limits"]["memory"]) or 0) / 2**20
    return [
        *(
            Figure(f"State call until stored, {way}, p50", "ms", median(spent[way]), median(spent["bare"]), at_most=3)
            for way in ("gRPC", "REST")
        ),
        Figure("Calls answered before they were stored", "", early, at_most=0, required=True),
        Figure(f"RSS (Agones: {_UPSTREAM_RSS_MIB})", "MiB", memory.rss / 2**20, at_most=_UPSTREAM_RSS_MIB),
        Figure(f"Anonymous memory (Agones: {_UPSTREAM_ANONYMOUS_MIB})", "MiB", anonymous / 2**20, at_most=18),
        Figure("CPU until it answers", "s", median(starts)),
        Figure("Peak memory under the heaviest use", "MiB", peak / 2**20, at_most=limit, required=True),
    ]


BENCHMARK = Benchmark(
    summary="a sidecar's memory, and its state calls beside bare conditional patches",
    baseline="Bare",
    sandbox=("--nodes", "simulated"),
    sizes={"calls": 100, "changes": MAX_CHANGES},
    measure=measure,
)
