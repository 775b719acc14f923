"""Checks with the API server before a request is refused, because the cache may lag or have lost its watch.

It asks for the servers' latest version, and lists them only if the watch does not come that far.
"""

import asyncio
import time
from contextlib import suppress
from typing import TypeAlias, cast

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import version_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer, Object
from muster.kube import ApiError, Cache, Client

_MIN_PAUSE_SECONDS = 0.01
# On a quiet cluster the API server's version also moves on with no event, and the watch then never reaches it.
_WATCH_LAG_SECONDS = 0.1
_MAX_LISTS_REMEMBERED = 1024
_FROM_MEMORY = {"resourceVersion": "0"}
_UNLIKELY_NAME = "muster-version-check"

_Query: TypeAlias = tuple[str, str, str]
"""A namespace, a state and a label selector. Requests with the same query share one read."""


class Freshness:
    def __init__(self, client: Client, servers: Cache[GameServer], tasks: asyncio.TaskGroup) -> None:
        self._client = client
        self._servers = servers
        self._tasks = tasks
        self._next_reads: dict[_Query, list[asyncio.Future[ApiError | None]]] = {}
        self._listed_at = 0
        self._listed: set[_Query] = set()
        """The queries that were listed since the API server came to the version `_listed_at`."""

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
            failure, began = None, time.monotonic()
            try:
                busy_seconds = await self._read(query)
            except ApiError as error:
                failure, busy_seconds = error, time.monotonic() - began
            for outcome in waiting:
                if not outcome.done():
                    outcome.set_result(failure)
            # However many callers are refused, the API server spends at most half its time on their lists.
            await asyncio.sleep(max(busy_seconds, _MIN_PAUSE_SECONDS))
        del self._next_reads[query]

    async def _read(self, query: _Query) -> float:
        """Returns the seconds that it spent on a list."""
        version = await self._latest_version(query[0])
        if version != self._listed_at:
            self._listed_at, self._listed = version, set()
        listed = self._listed
        # If a query was listed at this version, the watch has been waited for in vain already.
        patience = 0 if listed else _WATCH_LAG_SECONDS
        if not self._servers.may_be_ahead and (query in listed or await self._watch_reaches(version, patience)):
            return 0
        began = time.monotonic()
        await self._list(*query)
        if len(listed) < _MAX_LISTS_REMEMBERED:
            listed.add(query)
        return time.monotonic() - began

    async def _latest_version(self, namespace: str) -> int:
        """A list of one name costs the API server the same however many servers there are."""
        params = _FROM_MEMORY | {"fieldSelector": f"metadata.name={_UNLIKELY_NAME}"}
        reply = await self._client.request("GET", self._servers.resource.path(namespace), params=params)
        return version_of(cast("Object", reply))

    async def _watch_reaches(self, version: int, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._servers.reach(version)
                return True
        return False

    async def _list(self, namespace: str, state: str, labels: str) -> None:
        params = _FROM_MEMORY | {"fieldSelector": f"status.state={state}", "labelSelector": labels}
        for server in await self._client.list(self._servers.resource, namespace, **params):
            self._servers.remember(server)
