"""A game that takes its sidecar to every documented limit at once, and reads as little as it can."""

import asyncio
import itertools
import json
import socket
import string
from contextlib import AsyncExitStack, suppress
from typing import Any

import aiohttp
from grpclib.client import Channel, Stream
from grpclib.config import Configuration
from grpclib.exceptions import GRPCError, StreamTerminatedError

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from benchmarks.harness.model import BenchmarkError
from muster.sandbox.ports import LOOPBACK
from muster.sidecar.doors.errors import MAX_REQUEST_BYTES
from muster.sidecar.doors.traffic import MAX_CALLS, MAX_HEALTH_STREAMS, MAX_IDLE_CONNECTIONS
from muster.sidecar.proto.stable_grpc import SDKStub
from muster.sidecar.proto.stable_pb2 import Empty, KeyValue
from muster.sidecar.stores.store import MAX_WATCHERS

_WEBSOCKET = (
    "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: " + "A" * 22 + "=="
)
_SMALL_WINDOW = Configuration(http2_connection_window_size=2**16, http2_stream_window_size=2**16)
_WATCHES_PER_UPDATE = 8
_LARGE_VALUES = 150


def largest_server() -> Json:
    """A merge patch that, with the game's own list, brings a server to 1 MiB. Tiny values cost the most memory."""
    values = ["".join(pair) for pair in itertools.product(string.ascii_letters, repeat=2)][:1000]
    lists = {f"tiny-{number}": {"capacity": 1000, "values": values} for number in range(125)}
    return {
        "metadata": {"annotations": {"agones.dev/sdk-notes": "n" * 245_000}},
        "status": {"lists": lists | {"large": {"capacity": 1000, "values": []}}},
    }


async def _begin(call: Stream[Empty, Any], *, end: bool = True) -> None:
    """Leaving the call's block would read its reply, so it is never left. The call ends with its channel."""
    await call.__aenter__()
    await call.send_message(Empty(), end=end)


class HeavyGame:
    def __init__(self, stack: AsyncExitStack, http: aiohttp.ClientSession, grpc_port: int, http_port: int) -> None:
        self._stack, self._http, self._grpc_port, self._http_port = stack, http, grpc_port, http_port
        self._serial = itertools.count()

    async def leave_connections_open(self) -> None:
        for _ in range(MAX_IDLE_CONNECTIONS):
            await self._new_channel().Health([Empty()])
            self._send("POST /health", "Content-Length: 0")
        for _ in range(MAX_HEALTH_STREAMS):
            await _begin(self._new_channel().Health.open(), end=False)
            self._send("POST /health", "Transfer-Encoding: chunked")

    async def stall_watches(self) -> None:
        """They start on different versions of the server, so that they cannot share one."""
        for number in range(MAX_WATCHERS):
            if number % _WATCHES_PER_UPDATE == 0:
                await self._http.post("/allocate")
            if number % 3:
                self._send("GET /watch/gameserver", _WEBSOCKET if number % 3 == 1 else "Accept: */*")
            else:
                await _begin(self._new_channel().WatchGameServer.open())

    async def replace_list(self) -> str:
        """Returns the refusal, if there is one."""
        values = [f"{next(self._serial):01000}" for _ in range(_LARGE_VALUES)]
        return await self._refusal("PATCH", "/v1beta1/lists/large", {"values": values})

    async def fill_backlog(self, changes: int) -> None:
        """To be called while the API server takes no writes. Small changes go first, and large ones take the rest."""
        for number in range(changes - 100):
            await self._refusal("PUT", "/metadata/label", {"key": f"tick-{number % 100}", "value": str(number)})
        for _ in range(100):
            if "changes are waiting" in await self.replace_list():
                return
        raise BenchmarkError("the sidecar's backlog did not fill")

    async def send_largest_requests(self) -> None:
        """As many at once as a door takes. The JSON is of the kind that grows most when it is parsed."""
        body = json.dumps({"unknown": [{}] * (MAX_REQUEST_BYTES // 3 - 10)}, separators=(",", ":")).encode()
        request = KeyValue(key="notes", value="n" * (MAX_REQUEST_BYTES - 100))

        async def rest() -> None:
            with suppress(aiohttp.ClientError):
                await self._http.put("/metadata/annotation", data=body, raise_for_status=False)

        async def grpc(sdk: SDKStub) -> None:
            with suppress(GRPCError, StreamTerminatedError):
                await sdk.SetAnnotation(request)

        await asyncio.gather(*(call for _ in range(MAX_CALLS) for call in (rest(), grpc(self._new_channel()))))

    async def leave_replies_unread(self) -> None:
        for _ in range(MAX_CALLS - 1):
            self._send("GET /gameserver", "Accept: */*")
            await _begin(self._new_channel().GetGameServer.open())

    async def _refusal(self, method: str, path: str, body: Json) -> str:
        async with self._http.request(method, path, json=body, raise_for_status=False) as reply:
            text = await reply.text()
        return "" if reply.ok else text

    def _new_channel(self) -> SDKStub:
        channel = Channel(LOOPBACK, self._grpc_port, config=_SMALL_WINDOW)
        self._stack.callback(channel.close)
        return SDKStub(channel)

    def _send(self, request: str, headers: str) -> None:
        connection = self._stack.enter_context(socket.create_connection((LOOPBACK, self._http_port)))
        connection.sendall(f"{request} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n\r\n".encode())
