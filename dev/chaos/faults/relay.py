"""A loopback relay for HTTP/1.1 that can be slow, go silent, answer 429, lose replies and hold up watches.

It carries all of a run's traffic, so it parses nothing: without pipelining, a message starts where a read does.
"""

import asyncio
import re
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from muster.sandbox.ports import LOOPBACK

_REQUEST_LINE = re.compile(rb"[A-Z]{3,6} /\S* HTTP/1\.1")
_WRITE = re.compile(rb"(POST|PATCH|DELETE) (?!\S*/(leases|events)\b)")
_SERVER_WATCH = re.compile(rb"GET \S*/gameservers\?\S*watch=true")
_EXPIRED = b'"reason":"Expired","code":410'
_TOO_MANY = b"HTTP/1.1 429 Too Many Requests\r\nRetry-After: 1\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
_LAST_CHUNK = b"0\r\n\r\n"
_READ_BYTES = 256 * 1024
# The replies in between get through, so both first attempts and retries sometimes lose theirs.
_DROP_EVERY = 3


@dataclass(eq=False)
class _Link:
    client: asyncio.StreamWriter
    request: bytes = b""
    held: bool = False
    silent: bool = False
    is_replying: bool = False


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
        self._target = urlsplit(target)
        self._tls = tls
        self._links: set[_Link] = set()
        self._drop_until = 0
        self._successes = 0
        self._holding = False

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        server = await asyncio.start_server(self._serve, LOOPBACK, 0, backlog=1024)
        self.url = f"http://{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
        try:
            yield
        finally:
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
    def dropping(self, at_most: int) -> Iterator[None]:
        """Hang up in place of some replies to successful writes."""
        self._drop_until = self.dropped + at_most
        try:
            yield
        finally:
            self._drop_until = 0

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
                    back.cancel()
                    target.close()
        finally:
            self._links.discard(link)
            client.close()

    async def _pass_requests(self, link: _Link, requests: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
        while (data := await requests.read(_READ_BYTES)) and not target.is_closing():
            if line := _REQUEST_LINE.match(data):
                link.request, link.is_replying = line[0], False
                if self.is_throttling and _WRITE.match(data):
                    self.throttled += 1
                    link.client.write(_TOO_MANY)
                    # Closing with the request's body unread would reset the connection and lose the answer.
                    await requests.read()
                    return
                if self.delay:
                    self.delayed += 1
                    await asyncio.sleep(self.delay)
            if not link.silent:
                target.write(data)

    async def _pass_replies(self, link: _Link, replies: asyncio.StreamReader) -> None:
        with suppress(OSError):
            while (data := await replies.read(_READ_BYTES)) and not link.client.is_closing():
                if link.silent:
                    continue
                if _SERVER_WATCH.match(link.request):
                    link.held |= self._holding
                    if link.held:
                        continue
                    self.expired += _EXPIRED in data
                elif self._drops(link.request, data):
                    break
                link.is_replying = True
                link.client.write(data)
        if not link.silent:
            link.client.close()

    def _drops(self, request: bytes, reply: bytes) -> bool:
        if self.dropped >= self._drop_until or not reply.startswith(b"HTTP/1.1 2") or not _WRITE.match(request):
            return False
        self._successes += 1
        if self._successes % _DROP_EVERY:
            return False
        self.dropped += 1
        return True
