"""Notices when the connections to the API server have gone silent, as they do when a load balancer forgets them.

Waiting alone cannot tell that from a slow API server. So one connection is kept for asking the server's version. When
it gives no answer, the same is asked on a new connection. If that later call overtakes the first, the old connections
are dead.

Sidecars are too many to keep asking. They repeat a call of their own on a new connection, and only once it is late.
"""

import asyncio
import logging
import math
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ApiError, UnavailableError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from muster.kube.client import Client

log = logging.getLogger(__name__)

PROBE_SECONDS = 1.0
SILENT_SECONDS = 3.0
_AFTER_FALSE_ALARM_SECONDS = 30
_SILENT = "the connections to the API server have gone silent, so new ones are opened"


async def replace_silent_connections(client: Client) -> None:
    """Runs until it is cancelled."""
    while True:
        async with client.with_own_connections() as witness:
            while await _is_heard(client, witness):  # noqa: ASYNC110 - silence gives no event to wait for
                await asyncio.sleep(PROBE_SECONDS)
        log.warning(_SILENT)
        await client.reconnect()


async def _is_heard(client: Client, witness: Client) -> bool:
    async with asyncio.TaskGroup() as tasks:
        old = tasks.create_task(_ask(witness))
        while not (await asyncio.wait([old], timeout=SILENT_SECONDS))[0]:
            async with client.with_own_connections() as newcomer:
                new = tasks.create_task(_ask(newcomer))
                await asyncio.wait([old, new], timeout=SILENT_SECONDS, return_when=asyncio.FIRST_COMPLETED)
                overtaken = new.done() and new.result() and not old.done()
                new.cancel()
            # An API server that was frozen answers both calls at once, in either order.
            if overtaken and not (await asyncio.wait([old], timeout=PROBE_SECONDS / 2))[0]:
                old.cancel()
                return False
    return True


async def _ask(client: Client) -> bool:
    """Whether the API server answered, whatever it said."""
    try:
        await client.request("GET", "/version")
    except ApiError as error:
        return bool(error.status)
    return True


class RepeatingClient(Client):
    """Replaces silent connections, and adds no call while the API server answers in time.

    A late call is sent twice, so use this only for reads and conditional writes.
    """

    _false_alarm_at = -math.inf

    async def request(self, *arguments: Any, **options: Any) -> Json:
        old = asyncio.create_task(super().request(*arguments, **options))
        try:
            await asyncio.wait([old], timeout=SILENT_SECONDS)
            # A slow API server must not get every call twice.
            if old.done() or time.monotonic() - self._false_alarm_at < _AFTER_FALSE_ALARM_SECONDS:
                return await old
            async with self.with_own_connections() as newcomer:
                return await self._race(old, asyncio.create_task(newcomer.request(*arguments, **options)))
        finally:
            _drop(old)

    async def _race(self, old: asyncio.Task[Json], new: asyncio.Task[Json]) -> Json:
        try:
            await asyncio.wait([old, new], return_when=asyncio.FIRST_COMPLETED)
            # An API server that was frozen answers both calls at once, in either order.
            await asyncio.wait([old], timeout=PROBE_SECONDS / 2 if _is_answered(new) else None)
            if _is_answered(old):
                self._false_alarm_at = time.monotonic()
            elif _is_answered(new):
                log.warning(_SILENT)
                await self.reconnect()
                return new.result()
            return old.result()
        finally:
            _drop(new)

    async def watch(self, *arguments: Any, **params: Any) -> AsyncGenerator[tuple[str, Any]]:
        try:
            async with aclosing(super().watch(*arguments, **params)) as events:
                async for event in events:
                    yield event
        except UnavailableError as error:
            # The idle connections have probably died with the watch's, and the next watch would take one of them.
            if isinstance(error.__cause__, TimeoutError):
                log.warning(_SILENT)
                await self.reconnect()
            raise


def _is_answered(call: asyncio.Task[Json]) -> bool:
    if not call.done():
        return False
    error = call.exception()
    return error is None or (isinstance(error, ApiError) and bool(error.status))


def _drop(call: asyncio.Task[Json]) -> None:
    call.cancel()
    # Otherwise asyncio would log an error that nobody has read.
    call.add_done_callback(lambda _: call.cancelled() or call.exception())
