"""The GameServer that a sidecar serves, wherever it is kept, and those who watch it."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import orjson
from grpclib.const import Status
from grpclib.exceptions import GRPCError

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import annotations_of, labels_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import changes
from muster.sidecar.messages import gameserver_message
from muster.sidecar.stores.watcher import Watcher

log = logging.getLogger(__name__)

MAX_WATCHERS = 256
_INSIST_SECONDS = 5


class Store(ABC):
    def __init__(self, server: GameServer) -> None:
        self.stored = server
        self._watchers: set[Watcher] = set()
        self._update: bytes | None = None
        self._updated = asyncio.Event()
        self._is_closed = False

    @property
    def expected(self) -> GameServer:
        """The server with the changes that are not stored yet."""
        return self.stored

    @property
    def size(self) -> int:
        """No reply that describes the server or a part of it is much larger than this many bytes."""
        servers = [self.stored] if self.expected is self.stored else [self.stored, self.expected]
        shown = ([annotations_of(each), labels_of(each), each.get("status")] for each in servers)
        return max(len(orjson.dumps(each)) for each in shown)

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
        watcher = Watcher(self._as_update())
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
        self.stored, self._update = server, None
        self._updated.set()
        for watcher in self._watchers:
            watcher.send(self._as_update())

    def _as_update(self) -> bytes:
        if self._update is None:
            self._update = gameserver_message(self.stored).SerializeToString()
        return self._update
