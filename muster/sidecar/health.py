"""Whether the game still sends its pings, and the routes that the kubelet probes."""

import asyncio
import logging
import time

from aiohttp import web

from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import changes
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.defaults import with_defaults
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.health import no_pings_reason
from muster.sidecar.stores.store import Store

log = logging.getLogger(__name__)

# A gRPC client whose connections were refused for a while waits up to 144 s before it tries again.
_RECONNECT_SECONDS = 150
_STEPS_PER_PERIOD = 4


class Health:
    def __init__(self) -> None:
        self._pinged_at = time.monotonic()
        self._failures = 0
        self._time_to_reconnect = 0
        self._has_failed = False
        self._probed = asyncio.Event()

    def ping(self) -> None:
        self._pinged_at = time.monotonic()
        self._failures = self._time_to_reconnect = 0

    async def check(self, store: Store) -> None:
        """Begins at the kubelet's first probe, which is how initialDelaySeconds takes effect."""
        settings = with_defaults(store.stored["spec"])["health"]
        if settings.get("disabled"):
            return
        period, threshold = settings["periodSeconds"], settings["failureThreshold"]
        # The SDK's ports open only now. While we waited for the API server, the game could not ping.
        self._pinged_at = time.monotonic()
        # Only a sidecar that was restarted finds its server in use.
        if states.is_in_use(store.stored):
            self._time_to_reconnect = _RECONNECT_SECONDS
        pausing = asyncio.create_task(self._pause_for_ever(period))
        try:
            await self._probed.wait()
        finally:
            pausing.cancel()
        while True:
            if time.monotonic() - self._pinged_at > period + self._time_to_reconnect:
                self._failures += 1
            if self._failures >= threshold:
                break
            await self._pause(period)
        reason = no_pings_reason(threshold, period)
        log.warning(reason)
        self._has_failed = True
        await store.insist(changes.MarkUnhealthy(reason))

    async def _pause(self, period: int) -> None:
        """If we wake late, we were frozen or starved and could hear no ping. That time is not the game's silence.

        The steps are short, because a freeze shows only by how far it outlasts one.
        """
        step = period / _STEPS_PER_PERIOD
        for _ in range(_STEPS_PER_PERIOD):
            due = time.monotonic() + step
            await asyncio.sleep(step)
            now = time.monotonic()
            self._pinged_at = min(self._pinged_at + max(now - due, 0), now)

    async def _pause_for_ever(self, period: int) -> None:
        while True:
            await self._pause(period)

    def app(self) -> web.Application:
        async def sidecar(_request: web.Request) -> web.Response:
            return web.Response(text="ok")

        async def game(_request: web.Request) -> web.Response:
            self._probed.set()
            return web.Response(status=500, text="no health pings") if self._has_failed else web.Response(text="ok")

        app = web.Application()
        app.add_routes([web.get("/healthz", sidecar), web.get("/gshealthz", game)])
        return app
