"""Limits on a port's connections, so that those that send nothing, or half a request, cannot pile up.

A connection is *unfinished* while it owes us a request or the rest of one, and *idle* between requests. Each kind has a
time limit and a cap. At a cap the oldest of that kind is closed and the newcomer is let in, so a flood locks nobody
out. A connection whose request is being served is of neither kind.
"""

import asyncio
import resource
from collections import OrderedDict
from typing import Any, Protocol

from aiohttp import web

REQUEST_SECONDS = 10.0
IDLE_SECONDS = 3600
MAX_UNFINISHED = 1024
MAX_IDLE = 4096


class Closable(Protocol):
    def dismiss(self) -> None: ...


class _Line:
    """Connections in the order in which they began to wait."""

    def __init__(self, seconds: float, cap: int) -> None:
        self.since: OrderedDict[Closable, float] = OrderedDict()
        self._seconds = seconds
        self._cap = cap

    def add(self, connection: Closable, now: float) -> None:
        self.since[connection] = now
        if len(self.since) > self._cap:
            self.since.popitem(last=False)[0].dismiss()

    def expire(self, now: float) -> None:
        while self.since and now - next(iter(self.since.values())) >= self._seconds:
            self.since.popitem(last=False)[0].dismiss()


class Connections:
    def __init__(self) -> None:
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        share = MAX_IDLE if files == resource.RLIM_INFINITY else files // 4
        self._unfinished = _Line(REQUEST_SECONDS, min(MAX_UNFINISHED, share))
        self._idle = _Line(IDLE_SECONDS, min(MAX_IDLE, share))
        self._loop = asyncio.get_running_loop()
        self._sweep: asyncio.TimerHandle | None = None

    @property
    def unfinished(self) -> list[Closable]:
        return list(self._unfinished.since)

    def is_idle(self, connection: Closable) -> bool:
        return connection in self._idle.since

    def mark_unfinished(self, connection: Closable) -> None:
        self._move(connection, self._unfinished)

    def mark_idle(self, connection: Closable) -> None:
        self._move(connection, self._idle)

    def forget(self, connection: Closable) -> None:
        self._unfinished.since.pop(connection, None)
        self._idle.since.pop(connection, None)

    def _move(self, connection: Closable, line: _Line) -> None:
        self.forget(connection)
        line.add(connection, self._loop.time())
        # One timer serves all connections, because a timer for each request would slow every request.
        self._sweep = self._sweep or self._loop.call_later(REQUEST_SECONDS / 2, self._expire)

    def _expire(self) -> None:
        # If this process has stood still, requests that came in time may not have been read yet.
        if self._sweep and self._loop.time() - self._sweep.when() < REQUEST_SECONDS / 10:
            for line in (self._unfinished, self._idle):
                line.expire(self._loop.time())
        is_needed = self._unfinished.since or self._idle.since
        self._sweep = self._loop.call_later(REQUEST_SECONDS / 2, self._expire) if is_needed else None


class Limited(asyncio.Protocol):
    """Stands in front of the protocol that serves a connection, and tells `connections` what state it is in."""

    def __init__(self, connections: Connections, inner: asyncio.Protocol) -> None:
        self.inner = inner
        self._connections = connections
        self._transport: asyncio.Transport | None = None
        self._in_request = False

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self.inner.connection_made(transport)
        self._connections.mark_unfinished(self)

    def data_received(self, data: bytes) -> None:
        if self._connections.is_idle(self):
            self._connections.mark_unfinished(self)
        self.inner.data_received(data)

    def eof_received(self) -> bool | None:
        return self.inner.eof_received()

    def pause_writing(self) -> None:
        self.inner.pause_writing()

    def resume_writing(self) -> None:
        self.inner.resume_writing()

    def connection_lost(self, error: Exception | None) -> None:
        self._transport = None
        self._connections.forget(self)
        self.inner.connection_lost(error)

    def dismiss(self) -> None:
        # An orderly close would wait for the client, which may never read or answer.
        if self._transport:
            self._transport.abort()

    def begin_request(self, request: web.BaseRequest) -> None:
        self._in_request = True
        request.content.on_eof(self._on_whole_request)

    def end_request(self) -> None:
        self._in_request = False
        if self._transport:
            self._connections.mark_idle(self)

    def _on_whole_request(self) -> None:
        if self._in_request:
            self._connections.forget(self)
        else:  # It was refused before its body had arrived.
            self.end_request()


def report_requests(server: web.Server) -> None:
    """Have an aiohttp server, all of whose connections are `Limited`, say when it works on a request."""
    handle = server.request_handler

    async def reporting(request: web.BaseRequest) -> web.StreamResponse:
        connection = request.transport and request.transport.get_protocol()
        if not isinstance(connection, Limited):  # The client has gone already.
            return await handle(request)
        connection.begin_request(request)
        try:
            return await handle(request)
        finally:
            connection.end_request()

    server.request_handler = reporting


def raise_file_limit() -> None:
    """Many systems start a process with 1,024 open files at most, and let it ask for more."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most != resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
