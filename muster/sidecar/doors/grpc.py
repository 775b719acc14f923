"""The SDK over gRPC."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from typing import Any, TypeAlias

from google.protobuf.message import Message
from grpclib.config import Configuration
from grpclib.const import Cardinality, Handler, Status
from grpclib.exceptions import GRPCError
from grpclib.server import Stream

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from muster.service.accepting import bind
from muster.service.grpc import GrpcServer, receive, transport_of
from muster.sidecar.doors.errors import MAX_REQUEST_BYTES, status_of
from muster.sidecar.doors.methods import Method
from muster.sidecar.doors.traffic import Traffic
from muster.sidecar.health import Health
from muster.sidecar.proto.stable_pb2 import Empty, GameServer
from muster.sidecar.stores.store import Store

_Call: TypeAlias = Stream[Any, Any]

# What a connection may send before we have read any of it. The default is 4 MiB.
_WINDOW_BYTES = 64 * 1024


class GrpcService:
    def __init__(self, methods: Mapping[str, Method], store: Store, health: Health) -> None:
        self._methods = methods
        self._store = store
        self._health = health
        self._traffic = Traffic()

    def __mapping__(self) -> dict[str, Handler]:
        # A handler's reply type only makes grpclib check what we send.
        pings, watch = partial(self._serve, self._pings), partial(self._serve, self._watch)
        return {
            method.path: Handler(
                partial(self._serve, partial(self._answer, method)),
                Cardinality.UNARY_UNARY,
                method.request_type,
                Message,
            )
            for method in self._methods.values()
        } | {
            "/agones.dev.sdk.SDK/Health": Handler(pings, Cardinality.STREAM_UNARY, Empty, Empty),
            "/agones.dev.sdk.SDK/WatchGameServer": Handler(watch, Cardinality.UNARY_STREAM, Empty, GameServer),
        }

    async def _serve(self, handle: Callable[[_Call], Awaitable[None]], call: _Call) -> None:
        # The status is raised afresh. It may wait for the game to read, and a traceback would hold on to the messages.
        with self._traffic.connection(transport_of(call)):
            try:
                return await handle(call)
            except InvalidError as error:
                status, message = status_of(error).status, str(error)
            except TimeoutError:
                status, message = Status.RESOURCE_EXHAUSTED, "this call had stalled, and its room was needed"
        raise GRPCError(status, message)

    async def _pings(self, call: _Call) -> None:
        async with self._traffic.health_stream() as pinged:
            while await self._receive_empty(call):
                pinged()
                self._health.ping()
        await call.send_message(Empty())

    async def _watch(self, call: _Call) -> None:
        with self._traffic.call():
            await self._receive_empty(call)
        with self._store.watching() as watcher:
            await self._traffic.send_updates(watcher, lambda update: call.send_message(GameServer.FromString(update)))

    async def _answer(self, method: Method, call: _Call) -> None:
        with self._traffic.call(), self._traffic.request() as admit:
            request = await receive(call, method.request_type, MAX_REQUEST_BYTES, Status.RESOURCE_EXHAUSTED, admit)
            if request is None:
                raise GRPCError(Status.INVALID_ARGUMENT, "the call carries no request message")
            async with self._traffic.replies.take(self._store.size if method.has_large_reply else 0):
                await call.send_message(await method.call(request))

    async def _receive_empty(self, call: _Call) -> bool:
        with self._traffic.request() as admit:
            return await receive(call, Empty, MAX_REQUEST_BYTES, Status.RESOURCE_EXHAUSTED, admit) is not None


@asynccontextmanager
async def serving_grpc(service: GrpcService, address: str, port: int) -> AsyncIterator[None]:
    config = Configuration(http2_connection_window_size=_WINDOW_BYTES, http2_stream_window_size=_WINDOW_BYTES)
    with ExitStack() as stack:
        for bound in bind(address, port):
            server = GrpcServer([service], config)
            await server.start(sock=bound)
            # Not `wait_closed`, which lasts for as long as a game keeps its connection.
            stack.callback(server.close)
        yield
