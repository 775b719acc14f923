"""Accepts a port's connections, so that its limits hold from before the TLS handshake."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress

from muster.service.connections import Connections
from muster.service.runtime import StartError

log = logging.getLogger(__name__)

_BACKLOG = 1024
_ACCEPTS_AT_ONCE = 64
_OUT_OF_FILES_SECONDS = 0.1


def bind(address: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        bound = socket.create_server((address, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise StartError(f"cannot listen on {address}:{port}: {error.strerror or error}") from error
    bound.setblocking(False)
    return bound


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
        bound: socket.socket,
        tls: Callable[[], ssl.SSLContext | None],
        connections: Connections,
        new_protocol: Callable[[], asyncio.Protocol],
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
            await self._loop.connect_accepted_socket(self._new_protocol, client, ssl=self._tls())
