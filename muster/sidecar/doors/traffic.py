"""Bounds on what one door holds for a game at a time, so that no use of the SDK reaches the sidecar's memory limit."""

import asyncio
import gc
import socket
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from grpclib.const import Status
from grpclib.exceptions import GRPCError

from muster.sidecar.stores.watcher import Watcher

MAX_CALLS = 1024
MAX_IDLE_CONNECTIONS = 256
MAX_HEALTH_STREAMS = 64
SMALL_BYTES = 16 * 1024
"""The number of calls bounds messages up to this size, so they never wait and are never refused."""
MAX_REQUEST_BYTES_AT_ONCE = 8 * 1024 * 1024
LARGE_SENDS_AT_ONCE = 4
STALLED_SECONDS = 5
# The kernel counts a socket's buffers toward the container's memory, and would let each grow to megabytes.
_SOCKET_BUFFER_BYTES = 48 * 1024


class _Turns:
    """Large messages go out a few at a time. One that the game does not read is given up only if others are waiting."""

    def __init__(self) -> None:
        self._free = asyncio.Semaphore(LARGE_SENDS_AT_ONCE)
        self._sending: set[asyncio.Timeout] = set()
        self._waiting = 0

    @asynccontextmanager
    async def take(self, size: int) -> AsyncIterator[None]:
        """Raises TimeoutError if the block is given up."""
        if size <= SMALL_BYTES:
            yield
            return
        self._waiting += 1
        try:
            if self._free.locked():
                self._hurry()
            await self._free.acquire()
        finally:
            self._waiting -= 1
        timeout = asyncio.timeout(None)
        try:
            async with timeout:
                self._sending.add(timeout)
                if self._waiting:
                    self._hurry()
                yield
        finally:
            self._sending.discard(timeout)
            self._free.release()

    def _hurry(self) -> None:
        for timeout in self._sending:
            if timeout.when() is None:
                timeout.reschedule(asyncio.get_running_loop().time() + STALLED_SECONDS)


class Traffic:
    def __init__(self) -> None:
        self.replies = _Turns()
        self._updates = _Turns()
        self._busy: Counter[asyncio.Transport] = Counter()
        self._idle: dict[asyncio.Transport, None] = {}
        self._health_streams: dict[asyncio.Timeout, None] = {}
        self._calls = self._request_bytes = self._uncollected_bytes = 0

    @contextmanager
    def connection(self, transport: asyncio.Transport) -> Iterator[None]:
        """Encloses all work for a connection. Of too many idle ones, the one that was used longest ago is closed."""
        if transport not in self._busy and transport not in self._idle and not transport.is_closing():
            transport.set_write_buffer_limits(SMALL_BYTES)
            for buffer in (socket.SO_SNDBUF, socket.SO_RCVBUF):
                transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, buffer, _SOCKET_BUFFER_BYTES)
        self._idle.pop(transport, None)
        self._busy[transport] += 1
        try:
            yield
        finally:
            self._busy[transport] -= 1
            if not self._busy[transport]:
                del self._busy[transport]
                self._rest(transport)

    @contextmanager
    def call(self) -> Iterator[None]:
        if self._calls >= MAX_CALLS:
            raise GRPCError(Status.RESOURCE_EXHAUSTED, f"{MAX_CALLS} calls are in progress; wait for their replies")
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1

    @contextmanager
    def request(self) -> Iterator[Callable[[int], None]]:
        """Yields a function to call with the request's size, before that much of it is read."""
        held = 0

        def admit(size: int) -> None:
            nonlocal held
            if size > max(held, SMALL_BYTES):
                if self._request_bytes + size - held > MAX_REQUEST_BYTES_AT_ONCE:
                    problem = f"requests of {MAX_REQUEST_BYTES_AT_ONCE} bytes are in progress; wait for their replies"
                    raise GRPCError(Status.RESOURCE_EXHAUSTED, problem)
                self._request_bytes, held = self._request_bytes + size - held, size

        try:
            yield admit
        finally:
            self._request_bytes -= held
            self._collect_after(held)

    @asynccontextmanager
    async def health_stream(self) -> AsyncIterator[Callable[[], None]]:
        """Yields a function to call at each ping. A new stream is never refused: the longest silent one makes way."""

        def pinged() -> None:
            if stream in self._health_streams:
                self._health_streams[stream] = self._health_streams.pop(stream)

        if len(self._health_streams) >= MAX_HEALTH_STREAMS:
            del self._health_streams[silent := next(iter(self._health_streams))]
            silent.reschedule(0)
        stream = asyncio.timeout(None)
        try:
            async with stream:
                self._health_streams[stream] = None
                yield pinged
        finally:
            self._health_streams.pop(stream, None)

    async def send_updates(self, watcher: Watcher, send: Callable[[bytes], Awaitable[object]]) -> None:
        while (size := await watcher.next_size()) is not None:
            async with self._updates.take(size):
                await send(watcher.take())

    def _rest(self, transport: asyncio.Transport) -> None:
        self._idle[transport] = None
        if len(self._idle) > MAX_IDLE_CONNECTIONS:
            self._idle = {each: None for each in self._idle if not each.is_closing()}
        if len(self._idle) > MAX_IDLE_CONNECTIONS:
            del self._idle[oldest := next(iter(self._idle))]
            oldest.abort()

    def _collect_after(self, size: int) -> None:
        """A refused request lives on in its error's traceback, and Python collects by count and not by size."""
        self._uncollected_bytes += size
        if self._uncollected_bytes > MAX_REQUEST_BYTES_AT_ONCE:
            self._uncollected_bytes = 0
            gc.collect()
