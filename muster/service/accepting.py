"""Accepts a port's connections, so that its limits hold from before the TLS handshake."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress

from ansible_collections.muster.agones.plugins.module_utils._connection.listening import BACKLOG, listening_sockets
from ansible_collections.muster.agones.plugins.module_utils._rules.addresses import host_and_port
from muster.service.connections import Connections
from muster.service.runtime import StartError

log = logging.getLogger(__name__)

_ACCEPTS_AT_ONCE = 64
_OUT_OF_FILES_SECONDS = 0.1


def bind(address: str, port: int, kind: socket.SocketKind = socket.SOCK_STREAM) -> list[socket.socket]:
    try:
        return listening_sockets(address, port, kind)
    except (OSError, UnicodeError) as error:
        place = f"{'UDP ' if kind == socket.SOCK_DGRAM else ''}{host_and_port(address, port)}"
        raise StartError(f"cannot listen on {place}: {getattr(error, 'strerror', None) or error}") from error


class _Handshake:
    """A connection that is not set up yet. It counts as unfinished, and may be dismissed like any other."""

    def __init__(self, task: asyncio.Task[object]) -> None:
        self._task = task

    def dismiss(self) -> None:
        # The task must start before it is cancelled, so that it closes its socket.
        self._task.get_loop().call_soon(self._task.cancel)


class Acceptor:
    """The event loop's own server would hide a connection from us until its TLS handshake had ended."""

    def __init__(
        self,
        bound: list[socket.socket],
        tls: Callable[[], ssl.SSLContext | None],
        connections: Connections,
        new_protocol: Callable[[], asyncio.Protocol],
    ) -> None:
        self._bound = bound
        self._tls = tls
        self._connections = connections
        self._new_protocol = new_protocol
        self._loop = asyncio.get_running_loop()

    def start(self) -> None:
        for each in self._bound:
            self._listen(each)

    def close(self) -> None:
        for each in self._bound:
            # Closing the socket would reset the connections that wait in its backlog.
            self._accept(each, BACKLOG)
            self._loop.remove_reader(each.fileno())
            each.close()

    def _listen(self, bound: socket.socket) -> None:
        if bound.fileno() >= 0:  # It may have been closed during a pause.
            self._loop.add_reader(bound.fileno(), self._accept, bound, _ACCEPTS_AT_ONCE)

    def _accept(self, bound: socket.socket, at_most: int) -> None:
        for _ in range(at_most):
            try:
                client, _address = bound.accept()
            except (BlockingIOError, ConnectionAbortedError):
                return
            except OSError as error:
                log.warning("cannot accept a connection: %s", error)
                self._loop.remove_reader(bound.fileno())
                self._loop.call_later(_OUT_OF_FILES_SECONDS, self._listen, bound)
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
            await self._loop.connect_accepted_socket(self._new_protocol, client, ssl=self._tls())
