"""The SDK over gRPC."""

from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from typing import Any, TypeAlias

from google.protobuf.message import Message
from grpclib.const import Cardinality, Handler, Status
from grpclib.exceptions import GRPCError
from grpclib.server import Stream

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from muster.service.accepting import bind
from muster.service.grpc import GrpcServer, receive
from muster.sidecar.doors.errors import MAX_REQUEST_BYTES, status_of
from muster.sidecar.doors.methods import Method
from muster.sidecar.health import Health
from muster.sidecar.messages import gameserver_message
from muster.sidecar.proto.stable_pb2 import Empty, GameServer
from muster.sidecar.stores.store import Store

_Call: TypeAlias = Stream[Any, Any]


class GrpcService:
    def __init__(self, methods: Mapping[str, Method], store: Store, health: Health) -> None:
        self._methods = methods
        self._store = store
        self._health = health

    def __mapping__(self) -> dict[str, Handler]:
        # A handler's reply type only makes grpclib check what we send.
        return {
            method.path: Handler(partial(_answer, method), Cardinality.UNARY_UNARY, method.request_type, Message)
            for method in self._methods.values()
        } | {
            "/agones.dev.sdk.SDK/Health": Handler(self._pings, Cardinality.STREAM_UNARY, Empty, Empty),
            "/agones.dev.sdk.SDK/WatchGameServer": Handler(self._watch, Cardinality.UNARY_STREAM, Empty, GameServer),
        }

    async def _pings(self, call: _Call) -> None:
        while await _receive(call, Empty) is not None:
            self._health.ping()
        await call.send_message(Empty())

    async def _watch(self, call: _Call) -> None:
        await _receive(call, Empty)
        with self._store.watching() as watcher:
            async for server in watcher:
                await call.send_message(gameserver_message(server))


async def _answer(method: Method, call: _Call) -> None:
    request = await _receive(call, method.request_type)
    if request is None:
        raise GRPCError(Status.INVALID_ARGUMENT, "the call carries no request message")
    try:
        await call.send_message(await method.call(request))
    except InvalidError as error:
        raise status_of(error) from None


async def _receive(call: _Call, kind: type[Message]) -> Message | None:
    return await receive(call, kind, MAX_REQUEST_BYTES, Status.RESOURCE_EXHAUSTED)


@asynccontextmanager
async def serving_grpc(service: GrpcService, address: str, port: int) -> AsyncIterator[None]:
    with ExitStack() as stack:
        for bound in bind(address, port):
            server = GrpcServer([service])
            await server.start(sock=bound)
            # Not `wait_closed`, which lasts for as long as a game keeps its connection.
            stack.callback(server.close)
        yield
