"""Notices when the connections to the API server have gone silent, as they do when a load balancer forgets them.

Waiting alone cannot tell that from a slow API server. So one connection is kept for asking the server's version. When
it gives no answer, the same is asked on a new connection. If that later call overtakes the first, the old connections
are dead.
"""

import asyncio
import logging

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ApiError
from muster.kube.client import Client

log = logging.getLogger(__name__)

PROBE_SECONDS = 1.0
SILENT_SECONDS = 3.0


async def replace_silent_connections(client: Client) -> None:
    """Runs until it is cancelled."""
    while True:
        async with client.with_own_connections() as witness:
            while await _is_heard(client, witness):  # noqa: ASYNC110 - silence gives no event to wait for
                await asyncio.sleep(PROBE_SECONDS)
        log.warning("the connections to the API server have gone silent, so new ones are opened")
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
