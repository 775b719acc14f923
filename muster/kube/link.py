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
from collections.abc import AsyncGenerator, Coroutine, Iterator
from contextlib import aclosing, contextmanager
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
    with _calling(witness.request("GET", "/version")) as old:
        while not (await asyncio.wait([old], timeout=SILENT_SECONDS))[0]:
            async with client.with_own_connections() as newcomer:
                with _calling(newcomer.request("GET", "/version")) as new:
                    if await _overtakes(new, old, within=SILENT_SECONDS):
                        return False
    return True


class RepeatingClient(Client):
    """Replaces silent connections, and adds no call while the API server answers in time.

    A late call is sent twice, so use this only for reads and conditional writes.
    """

    _false_alarm_at = -math.inf

    async def request(self, *arguments: Any, **options: Any) -> Json:
        with _calling(super().request(*arguments, **options)) as old:
            await asyncio.wait([old], timeout=SILENT_SECONDS)
            # A slow API server must not get every call twice.
            if old.done() or time.monotonic() - self._false_alarm_at < _AFTER_FALSE_ALARM_SECONDS:
                return await old
            async with self.with_own_connections() as newcomer:
                with _calling(newcomer.request(*arguments, **options)) as new:
                    if await _overtakes(new, old):
                        log.warning(_SILENT)
                        await self.reconnect()
                        return new.result()
            await asyncio.wait([old])
            if _is_answered(old):
                self._false_alarm_at = time.monotonic()
            return old.result()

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


async def _overtakes(new: asyncio.Task[Json], old: asyncio.Task[Json], within: float | None = None) -> bool:
    """Whether the call on a new connection is answered, and the earlier one on an old connection is not."""
    await asyncio.wait([old, new], timeout=within, return_when=asyncio.FIRST_COMPLETED)
    if not _is_answered(new):
        return False
    # An API server that was frozen answers both calls at once, in either order.
    await asyncio.wait([old], timeout=PROBE_SECONDS / 2)
    return not _is_answered(old)


def _is_answered(call: asyncio.Task[Json]) -> bool:
    """Whether the API server answered, whatever it said."""
    if not call.done():
        return False
    error = call.exception()
    return error is None or (isinstance(error, ApiError) and bool(error.status))


@contextmanager
def _calling(request: Coroutine[Any, Any, Json]) -> Iterator[asyncio.Task[Json]]:
    call = asyncio.create_task(request)
    try:
        yield call
    finally:
        call.cancel()
        # Otherwise asyncio would log an error that nobody has read.
        call.add_done_callback(lambda _: call.cancelled() or call.exception())
