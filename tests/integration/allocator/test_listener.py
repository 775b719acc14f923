import asyncio
from contextlib import closing

from aiohttp import web
from grpclib.client import Channel

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import allocation_result
from muster.allocator.doors.grpc import GrpcDoor
from muster.allocator.doors.listener import listening
from muster.allocator.errors import Code
from muster.allocator.proto.allocation_grpc import AllocationServiceStub
from muster.allocator.proto.allocation_pb2 import AllocationRequest
from tests.support.objects import server
from tests.support.services import free_port


async def test_a_closing_port_waits_for_the_grpc_call_in_progress():
    started, order, port = asyncio.Event(), [], free_port()

    async def allocate(_request, _mode):
        started.set()
        await asyncio.sleep(0.5)
        order.append("allocated")
        return allocation_result(server("a"))

    with closing(Channel("127.0.0.1", port)) as channel:
        async with listening(web.Application(), GrpcDoor(allocate, Code.RESOURCE_EXHAUSTED), "127.0.0.1", port, None):
            call = asyncio.create_task(AllocationServiceStub(channel).Allocate(AllocationRequest(namespace="games")))
            await started.wait()
        order.append("closed")
        assert (await call).gameServerName == "a"
    assert order == ["allocated", "closed"]
