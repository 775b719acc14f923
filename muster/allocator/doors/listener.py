"""One port for REST and gRPC. It accepts connections, and closes so that no call fails."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from aiohttp import web
from grpclib.health.service import Health

from muster.allocator.doors.grpc import GrpcDoor
from muster.allocator.doors.switch import Switch
from muster.allocator.tls import ReloadingTls
from muster.service.connections import Connections, report_requests
from muster.service.grpc import GrpcServer
from muster.service.runtime import StartError, running

log = logging.getLogger(__name__)

_FINISH_SECONDS = 15
# How long a request that a client has already sent may take to reach us.
_IN_FLIGHT_SECONDS = 0.5
_BACKLOG = 1024
_ACCEPTS_AT_ONCE = 64
_OUT_OF_FILES_SECONDS = 0.1


class _Handshake:
    """A connection that is not set up yet. It counts as unfinished, and may be dismissed like any other."""

    def __init__(self, task: asyncio.Task[object]) -> None:
        self._task = task

    def dismiss(self) -> None:
        # The task must start before it is cancelled, so that it closes its socket.
        self._task.get_loop().call_soon(self._task.cancel)


class _Acceptor:
    """The event loop's own server would hide a connection from us until its TLS handshake had ended."""

    def __init__(
        self,
        bound: socket.socket,
        tls: ReloadingTls | None,
        connections: Connections,
        new_protocol: Callable[[], Switch],
    ) -> None:
        self._bound = bound
        self._tls = tls
        self._connections = connections
        self._new_protocol = new_protocol
        self._loop = asyncio.get_running_loop()
        self._resume: asyncio.Handle | None = None

    def start(self) -> None:
        self._loop.add_reader(self._bound.fileno(), self._accept, _ACCEPTS_AT_ONCE)

    def close(self) -> None:
        # Closing the socket would reset the connections that wait in its backlog.
        self._accept(_BACKLOG)
        if self._resume:
            self._resume.cancel()
        self._loop.remove_reader(self._bound.fileno())
        self._bound.close()

    def _accept(self, at_most: int) -> None:
        for _ in range(at_most):
            try:
                client, _address = self._bound.accept()
            except (BlockingIOError, ConnectionAbortedError):
                return
            except OSError as error:
                log.warning("cannot accept a connection: %s", error)
                self._loop.remove_reader(self._bound.fileno())
                self._resume = self._loop.call_later(_OUT_OF_FILES_SECONDS, self.start)
                return
            self._begin(client)

    def _begin(self, client: socket.socket) -> None:
        task = self._loop.create_task(self._set_up(client))
        handshake = _Handshake(task)
        task.add_done_callback(lambda _: self._connections.forget(handshake))
        self._connections.mark_unfinished(handshake)

    async def _set_up(self, client: socket.socket) -> None:
        with suppress(OSError):  # The client has gone, or has failed the handshake.
            client.setblocking(False)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            context = self._tls.context if self._tls else None
            await self._loop.connect_accepted_socket(self._new_protocol, client, ssl=context)


@asynccontextmanager
async def listening(
    app: web.Application, grpc_door: GrpcDoor | None, address: str, port: int, tls: ReloadingTls | None
) -> AsyncIterator[None]:
    """When the block ends, the port closes and calls in progress get some time to finish."""
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        bound = socket.create_server((address, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise StartError(f"cannot listen on {address}:{port}: {error.strerror or error}") from error
    bound.setblocking(False)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=_FINISH_SECONDS)
    await runner.setup()
    rest, grpc = runner.server, GrpcServer([grpc_door, Health()] if grpc_door else [])
    assert rest is not None
    report_requests(rest)
    connections = Connections()
    channels: set[Switch] = set()
    acceptor = _Acceptor(bound, tls, connections, lambda: Switch(connections, rest, grpc.new_protocol, channels))

    async def follow_certificates() -> None:
        while tls:
            await tls.changed()

    acceptor.start()
    try:
        async with running(follow_certificates()):
            yield
    finally:
        acceptor.close()
        if connections.unfinished:
            await asyncio.sleep(_IN_FLIGHT_SECONDS)
        for connection in connections.unfinished:
            connection.dismiss()
        endings = [runner.cleanup(), _finish_grpc(grpc_door, channels)]
        await asyncio.wait([asyncio.ensure_future(each) for each in endings], timeout=_FINISH_SECONDS)


async def _finish_grpc(door: GrpcDoor | None, channels: set[Switch]) -> None:
    await asyncio.gather(*(channel.send_away() for channel in channels))
    if channels:
        await asyncio.sleep(_IN_FLIGHT_SECONDS)
    if door:
        await door.finish()
    for channel in list(channels):
        channel.close()
