"""The broken namespace, and the callers who keep asking for its servers. Each block gets the effect that was seen."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

import aiohttp

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    Json,
    annotations_of,
    is_deleting,
    name_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.names import SET_ASIDE_ANNOTATION
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from chaos.faults.neighbours import poisoned, stuck
from chaos.scene.fleets import BROKEN
from muster.kube import Client
from muster.sandbox.faults.patience import EFFECT_SECONDS, found, insisting, until
from muster.service.runtime import running

# This is more than an allocator has in progress at once.
_STUCK_CALLERS = 140
_STUCK_REPLICAS = 40
_POISON_LABEL = {"chaos/poisoned": "true"}
_CALL_PAUSE_SECONDS = 1


class Neighbour:
    def __init__(self, client: Client, urls: Sequence[str]) -> None:
        self._client = client
        self._urls = itertools.cycle(urls)

    @asynccontextmanager
    async def poisoned(self) -> AsyncIterator[str]:
        async def is_set_aside() -> bool:
            return any(SET_ASIDE_ANNOTATION in annotations_of(each) for each in await self._servers())

        if not (server := await found(self._ready_server, EFFECT_SECONDS)):
            yield ""
            return
        await insisting(lambda: self._client.patch(GAMESERVERS, server, {"metadata": {"labels": _POISON_LABEL}}))
        async with poisoned(self._client, server), self._asked_for({"matchLabels": _POISON_LABEL}, callers=3):
            yield f"{name_of(server)} was set aside" if await found(is_set_aside, EFFECT_SECONDS) else ""
        await self._renew()

    @asynccontextmanager
    async def stuck(self) -> AsyncIterator[str]:
        await found(self._ready_server, EFFECT_SECONDS)
        async with stuck(self._client, BROKEN.namespace) as calls:
            # The first new Pod shows that the webhook is in force, before the callers can take every server.
            await self._scale(_STUCK_REPLICAS)
            await until(lambda: calls, EFFECT_SECONDS)
            async with self._asked_for(BROKEN.selector, _STUCK_CALLERS):
                await asyncio.sleep(1)
                yield f"{len(calls)} writes hung in a webhook" if calls else ""
        await self._renew()

    @asynccontextmanager
    async def _asked_for(self, selector: Json, callers: int) -> AsyncIterator[None]:
        async def keep_asking() -> None:
            request = {"namespace": BROKEN.namespace, "selectors": [selector]}
            while True:
                with suppress(aiohttp.ClientError, OSError):
                    async with http.post(f"{next(self._urls)}/gameserverallocation", json=request):
                        pass
                await asyncio.sleep(_CALL_PAUSE_SECONDS)

        connector = aiohttp.TCPConnector(limit=0)
        async with (
            aiohttp.ClientSession(connector=connector) as http,
            running(*(keep_asking() for _ in range(callers))),
        ):
            yield

    async def _servers(self) -> list[GameServer]:
        return await insisting(lambda: self._client.list(GAMESERVERS, BROKEN.namespace))

    async def _ready_server(self) -> GameServer | None:
        servers = await self._servers()
        return next((each for each in servers if states.state_of(each) == states.READY and not is_deleting(each)), None)

    async def _scale(self, replicas: int) -> None:
        await insisting(lambda: self._client.patch(FLEETS, BROKEN.reference, {"spec": {"replicas": replicas}}))

    async def _renew(self) -> None:
        await self._scale(BROKEN.replicas)
        await insisting(lambda: self._client.request("DELETE", GAMESERVERS.path(BROKEN.namespace)))
