"""Checks with the API server before a request is refused, because the cache may lag or have lost its watch."""

import asyncio
import time
from typing import TypeAlias

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from muster.kube import ApiError, Cache, Client

_MIN_PAUSE_SECONDS = 0.01

_Query: TypeAlias = tuple[str, str, str]
"""A namespace, a state and a label selector. Requests with the same query share one read."""


class Freshness:
    def __init__(self, client: Client, servers: Cache[GameServer], tasks: asyncio.TaskGroup) -> None:
        self._client = client
        self._servers = servers
        self._tasks = tasks
        self._next_reads: dict[_Query, list[asyncio.Future[ApiError | None]]] = {}

    async def catch_up(self, request: Request) -> None:
        """Bring the servers that `request` could match into the cache, by a read that begins after this call."""
        queries = {(request.namespace, selector.state, str(selector.labels)) for selector in request.selectors}
        for error in await asyncio.gather(*map(self._join, queries)):
            if error:
                raise error

    def _join(self, query: _Query) -> asyncio.Future[ApiError | None]:
        if query not in self._next_reads:
            self._next_reads[query] = []
            self._tasks.create_task(self._read_while_wanted(query))
        outcome: asyncio.Future[ApiError | None] = asyncio.get_running_loop().create_future()
        self._next_reads[query].append(outcome)
        return outcome

    async def _read_while_wanted(self, query: _Query) -> None:
        while waiting := self._next_reads[query]:
            self._next_reads[query] = []
            began = time.monotonic()
            error = await self._read(*query)
            for outcome in waiting:
                if not outcome.done():
                    outcome.set_result(error)
            # However many callers are refused, the API server spends at most half its time on them.
            await asyncio.sleep(max(time.monotonic() - began, _MIN_PAUSE_SECONDS))
        del self._next_reads[query]

    async def _read(self, namespace: str, state: str, labels: str) -> ApiError | None:
        # Version 0 is answered from the API server's memory.
        params = {"resourceVersion": "0", "fieldSelector": f"status.state={state}", "labelSelector": labels}
        try:
            for server in await self._client.list(self._servers.resource, namespace, **params):
                self._servers.remember(server)
        except ApiError as error:
            return error
        return None
