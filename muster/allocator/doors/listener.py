"""One port for REST and gRPC. It accepts connections, and closes so that no call fails."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from aiohttp import web
from grpclib.health.service import Health

from muster.allocator.doors.grpc import GrpcDoor
from muster.allocator.doors.switch import Switch
from muster.allocator.tls import ReloadingTls
from muster.service.accepting import Acceptor, bind
from muster.service.connections import Connections, report_requests
from muster.service.grpc import GrpcServer
from muster.service.runtime import running

_FINISH_SECONDS = 15
# How long a request that a client has already sent may take to reach us.
_IN_FLIGHT_SECONDS = 0.5


@asynccontextmanager
async def listening(
    app: web.Application, grpc_door: GrpcDoor | None, address: str, port: int, tls: ReloadingTls | None
) -> AsyncIterator[None]:
    """When the block ends, the port closes and calls in progress get some time to finish."""
    bound = bind(address, port)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=_FINISH_SECONDS)
    await runner.setup()
    rest, grpc = runner.server, GrpcServer([grpc_door, Health()] if grpc_door else [])
    assert rest is not None
    report_requests(rest)
    connections = Connections()
    channels: set[Switch] = set()
    acceptor = Acceptor(
        bound,
        lambda: tls.context if tls else None,
        connections,
        lambda: Switch(connections, rest, grpc.new_protocol, channels),
    )

    acceptor.start()
    try:
        async with running(tls.follow()) if tls else nullcontext():
            yield
    finally:
        acceptor.close()
        if connections.unfinished:
            await asyncio.sleep(_IN_FLIGHT_SECONDS)
        for connection in connections.unfinished:
            connection.dismiss()
        endings = [runner.cleanup(), _finish_grpc(grpc_door, channels)]
        await asyncio.wait([asyncio.ensure_future(each) for each in endings], timeout=_FINISH_SECONDS)


async def _finish_grpc(door: GrpcDoor | None, channels: set[Switch]) -> None:
    await asyncio.gather(*(channel.send_away() for channel in channels))
    if channels:
        await asyncio.sleep(_IN_FLIGHT_SECONDS)
    if door:
        await door.finish()
    for channel in list(channels):
        channel.close()
