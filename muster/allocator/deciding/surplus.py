"""Marks the second server that a request id has taken, by a write that outlived the leader that sent it."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.choosing.holders import Holders
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.delivery import surplus_patch
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_ids import request_labels_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from muster.allocator.reports import Reports
from muster.kube import ApiError, Cache
from muster.kube.backoff import retry_pause

log = logging.getLogger(__name__)


class Surplus:
    def __init__(
        self,
        servers: Cache[GameServer],
        holders: Holders,
        may_write: Callable[[], bool],
        reports: Reports,
    ) -> None:
        self._servers = servers
        self._holders = holders
        self._may_write = may_write
        self._reports = reports
        self._busy: set[str] = set()

    async def run(self) -> None:
        """Start it once the holders are in order."""
        async with asyncio.TaskGroup() as tasks:
            with self._holders.reporting_surplus(partial(self._on_surplus, tasks)):
                await asyncio.Event().wait()

    def _on_surplus(self, tasks: asyncio.TaskGroup, namespace: str) -> None:
        # A task for each namespace, so that one whose writes hang delays no other.
        if namespace not in self._busy:
            self._busy.add(namespace)
            tasks.create_task(self._clear(namespace))

    async def _clear(self, namespace: str) -> None:
        rounds, failure = 0, None
        while self._holders.contested(namespace):
            if rounds:
                await asyncio.sleep(retry_pause(rounds, failure))
            rounds, failure = rounds + 1, None
            for label in self._holders.contested(namespace):
                try:
                    await self._mark_last_holder(namespace, label)
                except ApiError as error:
                    log.warning("cannot mark the second server of %s in %s: %s", label, namespace, error)
                    failure = error
        self._busy.remove(namespace)

    async def _mark_last_holder(self, namespace: str, label: str) -> None:
        keys = self._holders.of(namespace, label)
        if len(keys) < 2:
            return
        # The answer's write may still fail. Or its match is over, and the id has rightly been used again.
        surplus, answer = await self._if_holding(keys[-1], label), await self._if_holding(keys[0], label)
        if surplus and answer and self._may_write() and keys == self._holders.of(namespace, label):
            await self._servers.patch(surplus, surplus_patch(surplus, label))
            self._reports.surplus(surplus, answer)

    async def _if_holding(self, key: Key, label: str) -> GameServer | None:
        cached = self._servers.get(key)
        current = await self._servers.refresh(cached) if cached else None
        return current if current and label in request_labels_of(current) else None
