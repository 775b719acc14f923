"""A loopback HTTP/1.1 relay that can be slow, silent or cut, refuse calls, lose replies, and hold writes or watches.

It carries all of a run's traffic, so it parses little: without pipelining, a message starts where a read does. HTTP/2
passes through as well, and can lose replies.
"""

import asyncio
import re
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ansible_collections.muster.agones.plugins.module_utils._connection.listening import listening_sockets
from ansible_collections.muster.agones.plugins.module_utils._rules.addresses import host_and_port
from muster.sandbox.ports import LOOPBACK

_REQUEST_LINE = re.compile(rb"[A-Z]{3,6} /\S* HTTP/1\.1")
_WRITE = re.compile(rb"(POST|PATCH|DELETE) (?!\S*/(leases|events)\b)")
_SERVER_WATCH = re.compile(rb"GET \S*/gameservers\?\S*watch=true")
_EXPIRED = b'"reason":"Expired","code":410'
_TOO_MANY = b"HTTP/1.1 429 Too Many Requests\r\nRetry-After: 1\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
_READ = re.compile(rb"GET /apis?/(?!\S*(/leases\b|watch=true))")
_NO_ROUTE = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
_SUCCESS = b"HTTP/1.1 2"
_LAST_CHUNK = b"0\r\n\r\n"
_READ_BYTES = 256 * 1024
_HTTP2_GREETING = b"PRI * HTTP/2.0"
_FRAME_HEADER_BYTES = 9
_DATA_FRAME = 0
# The replies in between get through, so both first attempts and retries sometimes lose theirs.
_DROP_EVERY = 3
_LATE_REPLY_SECONDS = 10


@dataclass
class Holdup:
    """What was held back during one block, and what became of it."""

    holds_everything: bool
    writes: int = 0
    """How many writes were held back."""
    answered: int = 0
    stored: int = 0
    """How many of those the target answered after the block, and how many it accepted."""
    is_over: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class Loss:
    """How many replies to successful writes are to be lost. Several relays may share one."""

    wanted: int
    every: int = 1
    lost: int = 0
    _successes: int = 0

    def takes_next(self) -> bool:
        self._successes += 1
        is_lost = self.lost < self.wanted and not self._successes % self.every
        self.lost += is_lost
        return is_lost


@dataclass(eq=False)
class _Link:
    client: asyncio.StreamWriter
    is_http2: bool = False
    request: bytes = b""
    held: bool = False
    silent: bool = False
    is_replying: bool = False
    late: Holdup | None = None
    """Set from when a write is held back until its reply comes."""
    has_late_reply: asyncio.Event = field(default_factory=asyncio.Event)


class Relay:
    def __init__(self, target: str, tls: ssl.SSLContext | None = None) -> None:
        self.url = ""
        self.dropped = 0
        """How many replies to successful writes were dropped."""
        self.expired = 0
        """How many watches of GameServers the API server ended with a 410."""
        self.delay = 0.0
        """The seconds for which each request is held back."""
        self.delayed = self.throttled = 0
        """How many requests were held back, and how many got a 429."""
        self.is_throttling = False
        """Whether writes get a 429. Leases are spared, as Kubernetes gives them a priority level of their own."""
        self.throttled_writes = rb""
        """A pattern that narrows those writes by their request line."""
        self.is_misrouting = False
        """Whether reads get the 404 of a proxy that has lost its route. Leases and watches are spared."""
        self.misrouted_reads = rb""
        """A pattern that narrows those reads by their request line."""
        self.misrouted = 0
        self._target = urlsplit(target)
        self._tls = tls
        self._links: set[_Link] = set()
        self._loss: Loss | None = None
        self._holding = False
        self._holdup: Holdup | None = None

    @asynccontextmanager
    async def listening(self, address: str = LOOPBACK, port: int | None = None) -> AsyncIterator[None]:
        sockets = listening_sockets(address, port or 0)
        servers = [await asyncio.start_server(self._serve, sock=each, backlog=1024) for each in sockets]
        self.url = f"http://{host_and_port(address, sockets[0].getsockname()[1])}"
        try:
            yield
        finally:
            for server in servers:
                server.close()
            for link in self._links:
                link.client.close()

    @property
    def silent_connections(self) -> int:
        return sum(link.silent for link in self._links)

    def silence(self) -> None:
        """The connections that are open now carry nothing more, and are not closed. New ones work."""
        for link in self._links:
            link.silent = True

    @contextmanager
    def slowed(self, seconds: float) -> Iterator[None]:
        self.delay = seconds
        try:
            yield
        finally:
            self.delay = 0

    def dropping(self, at_most: int) -> AbstractContextManager[None]:
        return self.losing(Loss(at_most, _DROP_EVERY))

    @contextmanager
    def losing(self, loss: Loss) -> Iterator[None]:
        """Hang up in place of some replies to successful writes."""
        self._loss = loss
        try:
            yield
        finally:
            self._loss = None

    def holding_writes(self) -> AbstractContextManager[Holdup]:
        """Writes arrive only after the block, even if their sender is gone by then. Reads and Leases get through."""
        return self._held_up(Holdup(holds_everything=False))

    def partitioned(self) -> AbstractContextManager[Holdup]:
        """Nothing passes either way, on old connections or new. It all arrives after the block, as TCP sends again."""
        return self._held_up(Holdup(holds_everything=True))

    @contextmanager
    def _held_up(self, holdup: Holdup) -> Iterator[Holdup]:
        self._holdup = holdup
        try:
            yield holdup
        finally:
            self._holdup = None
            holdup.is_over.set()

    @contextmanager
    def holding_watches(self) -> Iterator[None]:
        """Watches of GameServers stay open and hear nothing. Afterwards they end, and must resume."""
        self._holding = True
        try:
            yield
        finally:
            self._holding = False
            for link in self._links:
                if link.held:
                    # After a broken watch a cache lists again. Only a clean end makes it ask for its old version.
                    if link.is_replying:
                        link.client.write(_LAST_CHUNK)
                    link.client.close()

    async def _serve(self, reader: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        link = _Link(client)
        self._links.add(link)
        try:
            with suppress(OSError):
                replies, target = await asyncio.open_connection(self._target.hostname, self._target.port, ssl=self._tls)
                back = asyncio.create_task(self._pass_replies(link, replies))
                try:
                    await self._pass_requests(link, reader, target)
                finally:
                    # The API server would abandon a late write whose connection closed behind it.
                    if link.late:
                        with suppress(TimeoutError):
                            await asyncio.wait_for(link.has_late_reply.wait(), _LATE_REPLY_SECONDS)
                    back.cancel()
                    target.close()
        finally:
            self._links.discard(link)
            client.close()

    async def _pass_requests(self, link: _Link, requests: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
        while (data := await requests.read(_READ_BYTES)) and not target.is_closing():
            link.is_http2 |= data.startswith(_HTTP2_GREETING)
            if line := _REQUEST_LINE.match(data):
                link.request, link.is_replying = line[0], False
                if refusal := self._refusal(data):
                    link.client.write(refusal)
                    # Closing with the request's body unread would reset the connection and lose the answer.
                    await requests.read()
                    return
                if self.delay:
                    self.delayed += 1
                    await asyncio.sleep(self.delay)
            await self._wait_out_holdup(link, is_write=bool(line and _WRITE.match(data)))
            if not link.silent:
                target.write(data)

    def _refusal(self, request: bytes) -> bytes | None:
        if self.is_throttling and _WRITE.match(request) and re.match(self.throttled_writes, request):
            self.throttled += 1
            return _TOO_MANY
        if self.is_misrouting and _READ.match(request) and re.match(self.misrouted_reads, request):
            self.misrouted += 1
            return _NO_ROUTE
        return None

    async def _wait_out_holdup(self, link: _Link, *, is_write: bool) -> None:
        if (holdup := self._holdup) and is_write:
            holdup.writes += 1
            link.late = holdup
            link.has_late_reply.clear()
        if holdup and (is_write or holdup.holds_everything):
            await holdup.is_over.wait()

    async def _pass_replies(self, link: _Link, replies: asyncio.StreamReader) -> None:
        with suppress(OSError):
            while data := await replies.read(_READ_BYTES):
                await self._wait_out_holdup(link, is_write=False)
                if late := link.late:
                    late.answered += 1
                    late.stored += data.startswith(_SUCCESS)
                    link.late = None
                    link.has_late_reply.set()
                if link.client.is_closing():
                    break
                if link.silent:
                    continue
                if _SERVER_WATCH.match(link.request):
                    link.held |= self._holding
                    if link.held:
                        continue
                    self.expired += _EXPIRED in data
                elif self._drops(link, data):
                    break
                link.is_replying = True
                link.client.write(data)
        if not link.silent:
            link.client.close()

    def _drops(self, link: _Link, reply: bytes) -> bool:
        if not self._loss:
            return False
        is_success = _has_message(reply) if link.is_http2 else reply.startswith(_SUCCESS) and _WRITE.match(link.request)
        is_lost = bool(is_success) and self._loss.takes_next()
        self.dropped += is_lost
        return is_lost


def _has_message(frames: bytes) -> bool:
    """Whether these HTTP/2 frames have one with data, which a gRPC call gets only if it has succeeded."""
    at = 0
    while at + _FRAME_HEADER_BYTES <= len(frames):
        length = int.from_bytes(frames[at : at + 3])
        if length and frames[at + 3] == _DATA_FRAME:
            return True
        at += _FRAME_HEADER_BYTES + length
    return False
