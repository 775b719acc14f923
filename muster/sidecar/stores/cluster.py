"""A GameServer that the API server holds."""

import asyncio
import logging
import math
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.syntax import check_name, check_namespace
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import changes
from muster.kube import ApiError, Cache, Client, ConflictError, ForbiddenError, RejectedError
from muster.kube.backoff import retry_pause
from muster.service.runtime import running
from muster.sidecar.stores.backlog import MERGE_SECONDS, Backlog
from muster.sidecar.stores.store import Store

log = logging.getLogger(__name__)

ANSWER_SECONDS = 2.0


class ClusterStore(Store):
    def __init__(self, client: Client, cache: Cache[GameServer], server: GameServer) -> None:
        super().__init__(server)
        self._client = client
        self._cache = cache
        self._backlog = Backlog(server, os.urandom(4).hex())
        self._asked = asyncio.Event()
        self._idle = asyncio.Event()
        self._written_at = -math.inf
        self._is_stalled = self._is_flushing = False
        cache.listen(self._observe)

    @property
    def expected(self) -> GameServer:
        return self._backlog.expected

    async def change(self, change: changes.Change) -> GameServer:
        if self._is_closed:
            raise changes.RefusedError("the sidecar is stopping")
        entry = self._backlog.add(change, time.monotonic())
        self._idle.clear()
        self._asked.set()
        done = asyncio.Event()
        try:
            # In an outage only the first call waits: a game that calls every frame must keep its pace.
            if entry.urgent and not self._is_stalled:
                entry.on_done = done.set
                async with asyncio.timeout(ANSWER_SECONDS):
                    await done.wait()
        except TimeoutError:
            self._is_stalled = not done.is_set()
        finally:
            result = entry.answer()
        if entry.error:
            raise entry.error
        return result

    async def flush(self) -> None:
        self._is_flushing = True
        self._asked.set()
        while self._backlog:
            self._idle.clear()
            await self._idle.wait()

    async def run(self) -> None:
        failures = 0
        while True:
            await self._until_due()
            try:
                await self._write()
                failures = 0
            except ApiError as error:
                log.warning("cannot write the GameServer yet: %s", error)
                failures += 1
                await asyncio.sleep(retry_pause(failures, error))

    async def _until_due(self) -> None:
        while True:
            self._asked.clear()
            wait = None
            if self._backlog:
                wait = self._written_at + MERGE_SECONDS - time.monotonic()
                if wait <= 0 or self._is_flushing or self._backlog.is_urgent:
                    return
            else:
                self._is_stalled = False
                self._idle.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._asked.wait()

    async def _write(self) -> None:
        if not self._is_ours(self._cache.get(key_of(self.stored))):
            self._backlog.abandon()
        if (patch := self._backlog.next_patch()) is None:
            return
        try:
            await self._cache.patch(self.stored, patch)
            self._written_at = time.monotonic()
            self._is_stalled = False
        except ConflictError:
            if not await self._catch_up(patch["metadata"]["resourceVersion"]):
                raise
        except ApiError as error:
            if not _is_final(error):
                raise
            self._backlog.refuse(patch, str(error))

    async def _catch_up(self, stale_version: str) -> bool:
        """Whether a newer version is now known. The watch has usually brought it already."""
        if self.stored["metadata"]["resourceVersion"] == stale_version:
            key = key_of(self.stored)
            # A list, because the role that Agones gives its sidecars has no `get`.
            for server in await self._client.list(GAMESERVERS, key[0], fieldSelector=_named(key)):
                self._cache.remember(server)
        return bool(self.stored["metadata"]["resourceVersion"] != stale_version)

    def _observe(self, _old: GameServer | None, new: GameServer | None) -> None:
        if new is not None and new is not self.stored and self._is_ours(new):
            self._backlog.observe(new, time.monotonic())
            self._publish(new)

    def _is_ours(self, server: GameServer | None) -> bool:
        """A newer server may have the same name, but it is not this game's."""
        return server is not None and server["metadata"]["uid"] == self.stored["metadata"]["uid"]


def _is_final(error: ApiError) -> bool:
    # Admission gives its verdict on the change itself, whereas missing rights may yet be granted.
    return isinstance(error, RejectedError) or (isinstance(error, ForbiddenError) and " denied " in str(error))


@asynccontextmanager
async def cluster_store(client: Client, key: Key, stopping: asyncio.Event) -> AsyncIterator[ClusterStore | None]:
    """Waits until the API server has shown the server, or gives None once `stopping` is set."""
    cache = Cache(client, GAMESERVERS, check_namespace(key[0], "--pod-namespace"), fieldSelector=_named(key))
    woken = asyncio.Event()
    cache.listen(lambda _old, _new: woken.set())

    async def wake_on_stop() -> None:
        await stopping.wait()
        woken.set()

    log.info("waiting for GameServer %s/%s", *key)
    async with running(cache.run(), wake_on_stop()):
        while (server := cache.get(key)) is None and not stopping.is_set():
            woken.clear()
            await woken.wait()
        yield ClusterStore(client, cache, server) if server else None


def _named(key: Key) -> str:
    return f"metadata.name={check_name(key[1], '--gameserver-name')}"
