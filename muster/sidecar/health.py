"""Whether the game still sends its pings, and the routes that the kubelet probes."""

import asyncio
import logging
import time

from aiohttp import web

from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import changes
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.defaults import with_defaults
from muster.sidecar.stores.store import Store

log = logging.getLogger(__name__)


class Health:
    def __init__(self) -> None:
        self._pinged_at = time.monotonic()
        self._failures = 0
        self._has_failed = False
        self._probed = asyncio.Event()

    def ping(self) -> None:
        self._pinged_at = time.monotonic()
        self._failures = 0

    async def check(self, store: Store) -> None:
        """Begins at the kubelet's first probe, which is how initialDelaySeconds takes effect."""
        settings = with_defaults(store.stored["spec"])["health"]
        if settings.get("disabled"):
            return
        period, threshold = settings["periodSeconds"], settings["failureThreshold"]
        # The SDK's ports open only now. While we waited for the API server, the game could not ping.
        self.ping()
        await self._probed.wait()
        while True:
            if time.monotonic() - self._pinged_at > period:
                self._failures += 1
            if self._failures >= threshold:
                break
            await asyncio.sleep(period)
        reason = f"the game sent no health ping for {threshold} checks, {period} s apart"
        log.warning(reason)
        self._has_failed = True
        await store.insist(changes.MarkUnhealthy(reason))

    def app(self) -> web.Application:
        async def sidecar(_request: web.Request) -> web.Response:
            return web.Response(text="ok")

        async def game(_request: web.Request) -> web.Response:
            self._probed.set()
            return web.Response(status=500, text="no health pings") if self._has_failed else web.Response(text="ok")

        app = web.Application()
        app.add_routes([web.get("/healthz", sidecar), web.get("/gshealthz", game)])
        return app
