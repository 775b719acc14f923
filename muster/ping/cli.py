"""`muster ping`."""

import asyncio
import socket
from contextlib import ExitStack
from typing import Annotated

from aiohttp import web
from typer import Option

from muster.ping.echo import Echo
from muster.service import flags
from muster.service.accepting import bind
from muster.service.http import health_app, serving
from muster.service.logs import Level
from muster.service.runtime import run_service


def ping(
    address: flags.Address = "127.0.0.1",
    http_port: Annotated[int, Option(min=1, max=65535)] = 8081,
    udp_port: Annotated[int, Option(min=1, max=65535)] = 8081,
    health_port: flags.HealthPort = 8080,
    http_response: Annotated[str, Option(help="The body of every HTTP reply.")] = "ok",
    udp_rate_limit: Annotated[int, Option(min=1, help="Packets echoed per second to one address and port.")] = 20,
    log_level: flags.LogLevel = Level.INFO,
) -> None:
    """Answer HTTP requests and echo UDP packets."""

    async def answer(_request: web.Request) -> web.Response:
        return web.Response(text=http_response)

    async def serve(stopping: asyncio.Event) -> None:
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", answer)
        with ExitStack() as stack:
            for bound in bind(address, udp_port, socket.SOCK_DGRAM):
                udp, _ = await asyncio.get_running_loop().create_datagram_endpoint(
                    lambda: Echo(udp_rate_limit), sock=bound
                )
                stack.callback(udp.close)
            async with serving(app, address, http_port), serving(health_app(lambda: True), address, health_port):
                await stopping.wait()

    run_service("ping", serve, log_level.number)


def main(arguments: list[str]) -> None:
    flags.run_command("ping", ping, arguments)
