"""One port for REST and gRPC, told apart by a connection's first bytes."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from grpclib.health.service import Health

from muster.allocator.doors.grpc import GrpcDoor
from muster.allocator.tls import ReloadingTls
from muster.service.grpc import GrpcServer
from muster.service.runtime import StartError, running

_HTTP2_GREETING = b"PRI "
_FIRST_BYTES_SECONDS = 60
_FINISH_SECONDS = 15
_BACKLOG = 1024


class _Switch(asyncio.Protocol):
    def __init__(self, rest: Callable[[], asyncio.Protocol], grpc: Callable[[], asyncio.Protocol]) -> None:
        self._rest = rest
        self._grpc = grpc
        self._first_bytes = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport
        self._timeout = asyncio.get_running_loop().call_later(_FIRST_BYTES_SECONDS, transport.close)

    def data_received(self, data: bytes) -> None:
        self._first_bytes += data
        if len(self._first_bytes) >= len(_HTTP2_GREETING):
            self._timeout.cancel()
            protocol = self._grpc() if self._first_bytes.startswith(_HTTP2_GREETING) else self._rest()
            self._transport.set_protocol(protocol)
            protocol.connection_made(self._transport)
            protocol.data_received(self._first_bytes)

    def connection_lost(self, _error: Exception | None) -> None:
        self._timeout.cancel()


@asynccontextmanager
async def listening(
    app: web.Application, grpc_door: GrpcDoor | None, address: str, port: int, tls: ReloadingTls | None
) -> AsyncIterator[None]:
    """When the block ends, the port closes and calls in progress get some time to finish."""
    try:
        bound = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError as error:
        raise StartError(f"cannot listen on {address}:{port}: {error.strerror or error}") from error
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=_FINISH_SECONDS)
    await runner.setup()
    rest, grpc = runner.server, GrpcServer([grpc_door, Health()] if grpc_door else [])
    assert rest is not None

    async def accept() -> asyncio.Server:
        # The socket outlives each server, so a change of certificates turns no connection away.
        return await asyncio.get_running_loop().create_server(
            lambda: _Switch(rest, grpc.new_protocol),
            sock=bound.dup(),
            ssl=tls.context if tls else None,
            backlog=_BACKLOG,
        )

    server = await accept()

    async def follow_certificates() -> None:
        nonlocal server
        while tls:
            await tls.changed()
            server.close()
            server = await accept()

    try:
        async with running(follow_certificates()):
            yield
    finally:
        server.close()
        bound.close()
        endings = [runner.cleanup(), *([grpc_door.finish()] if grpc_door else [])]
        await asyncio.wait([asyncio.ensure_future(each) for each in endings], timeout=_FINISH_SECONDS)
