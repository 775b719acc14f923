"""Serving an aiohttp application, and the health routes that every service has."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing

from aiohttp import web

from muster.service.accepting import Acceptor, bind
from muster.service.connections import Connections, Limited, report_requests

_FINISH_SECONDS = 15


@asynccontextmanager
async def serving(
    app: web.Application, address: str, port: int, tls: ssl.SSLContext | None = None, *, limited: bool = True
) -> AsyncIterator[int]:
    """Yields the port bound. On leaving, requests in progress may finish.

    With `limited`, a connection is closed if it does not finish its request in time.
    """
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=_FINISH_SECONDS)
    await runner.setup()
    handlers, connections = runner.server, Connections()
    assert handlers is not None
    if limited:
        report_requests(handlers)

    def new_protocol() -> asyncio.Protocol:
        return Limited(connections, handlers()) if limited else handlers()

    try:
        bound = bind(address, port)
        with closing(Acceptor(bound, lambda: tls, connections, new_protocol)) as acceptor:
            acceptor.start()
            yield bound[0].getsockname()[1]
    finally:
        await runner.cleanup()
        for connection in connections.unfinished:
            connection.dismiss()


def health_app(is_ready: Callable[[], bool]) -> web.Application:
    async def live(_request: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def ready(_request: web.Request) -> web.Response:
        return web.Response(text="ok") if is_ready() else web.Response(status=503, text="not ready")

    app = web.Application()
    app.add_routes([web.get("/live", live), web.get("/ready", ready)])
    return app
