"""The GameServer that a sidecar serves, wherever it is kept, and those who watch it."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress

from grpclib.const import Status
from grpclib.exceptions import GRPCError

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import changes

log = logging.getLogger(__name__)

MAX_WATCHERS = 256
MAX_UNREAD_UPDATES = 64
_INSIST_SECONDS = 5


class Watcher:
    """A game's watch on its server. If the game reads too slowly it loses the oldest updates, and delays nothing."""

    def __init__(self, first: GameServer) -> None:
        self._unread = deque([first], MAX_UNREAD_UPDATES)
        self._woken = asyncio.Event()
        self._ended = False

    def send(self, server: GameServer) -> None:
        self._unread.append(server)
        self._woken.set()

    def end(self) -> None:
        self._ended = True
        self._woken.set()

    async def __aiter__(self) -> AsyncIterator[GameServer]:
        while self._unread or not self._ended:
            if self._unread:
                yield self._unread.popleft()
            else:
                self._woken.clear()
                await self._woken.wait()


class Store(ABC):
    def __init__(self, server: GameServer) -> None:
        self.stored = server
        self._watchers: set[Watcher] = set()
        self._updated = asyncio.Event()
        self._is_closed = False

    @property
    def expected(self) -> GameServer:
        """The server with the changes that are not stored yet."""
        return self.stored

    @abstractmethod
    async def change(self, change: changes.Change) -> GameServer:
        """The server just after `change`. Raises InvalidError if it is refused."""

    @abstractmethod
    async def run(self) -> None:
        """Keep the server up to date, until cancelled."""

    @abstractmethod
    async def flush(self) -> None:
        """Return once every change is stored."""

    async def insist(self, change: changes.Change) -> None:
        """Retries until the change is taken. This is for the sidecar's own changes, which have no caller to tell."""
        while not self._is_closed:
            try:
                await self.change(change)
            except InvalidError as error:
                log.warning("cannot store %s yet: %s", type(change).__name__, error)
                await asyncio.sleep(_INSIST_SECONDS)
            else:
                return

    @contextmanager
    def watching(self) -> Iterator[Watcher]:
        """The server as it is now, then each update."""
        if len(self._watchers) >= MAX_WATCHERS:
            raise GRPCError(Status.RESOURCE_EXHAUSTED, f"{MAX_WATCHERS} watches are open; close one first")
        watcher = Watcher(self.stored)
        self._watchers.add(watcher)
        if self._is_closed:
            watcher.end()
        try:
            yield watcher
        finally:
            self._watchers.remove(watcher)

    def close(self) -> None:
        """End the watches, and take no change that there would be no time to store."""
        self._is_closed = True
        for watcher in self._watchers:
            watcher.end()

    async def end_reservations(self) -> None:
        """Makes the server Ready when its stored reservation runs out, whoever made that reservation."""
        while True:
            self._updated.clear()
            until, now = changes.reserved_until(self.stored), time.time()
            if until is not None and until <= now:
                await self.insist(changes.EndReservation(now))
            with suppress(TimeoutError):
                async with asyncio.timeout(until - now if until is not None and until > now else None):
                    await self._updated.wait()

    def _publish(self, server: GameServer) -> None:
        self.stored = server
        self._updated.set()
        for watcher in self._watchers:
            watcher.send(server)
