"""The gRPC door."""

import asyncio
from typing import TypeAlias
from weakref import WeakSet

from grpclib.const import Handler, Status
from grpclib.exceptions import GRPCError
from grpclib.server import Stream

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from muster.allocator import calls
from muster.allocator.errors import AllocationError, Code
from muster.allocator.messages import read_request, response_message
from muster.allocator.proto.allocation_grpc import AllocationServiceBase, RequestServiceBase
from muster.allocator.proto.allocation_pb2 import AllocationRequest, AllocationResponse
from muster.service import connections
from muster.service.grpc import receive

_Call: TypeAlias = Stream[AllocationRequest, AllocationResponse]


class GrpcDoor(AllocationServiceBase, RequestServiceBase):
    def __init__(self, allocate: calls.Allocate, unallocated: Code) -> None:
        self._allocate = allocate
        self._unallocated = unallocated
        self._calls: WeakSet[asyncio.Task[object]] = WeakSet()

    def __mapping__(self) -> dict[str, Handler]:
        return AllocationServiceBase.__mapping__(self) | RequestServiceBase.__mapping__(self)

    async def Allocate(self, stream: _Call) -> None:
        await self._answer(stream, calls.Mode.ALLOCATE)

    async def Find(self, stream: _Call) -> None:
        await self._answer(stream, calls.Mode.FIND)

    async def finish(self) -> None:
        """Wait for the calls in progress. grpclib's own way to stop would cancel them."""
        while unfinished := [task for task in self._calls if not task.done()]:
            await asyncio.wait(unfinished)

    async def _answer(self, call: _Call, mode: calls.Mode) -> None:
        if task := asyncio.current_task():
            self._calls.add(task)
        try:
            async with asyncio.timeout(connections.REQUEST_SECONDS):
                message = await receive(call, AllocationRequest, calls.MAX_BODY_BYTES) or AllocationRequest()
        except TimeoutError:
            raise GRPCError(Status.DEADLINE_EXCEEDED, "the request did not arrive in time") from None
        try:
            result = await self._allocate(read_request(message), mode)
        except InvalidError as error:
            raise GRPCError(Status.INVALID_ARGUMENT, str(error)) from None
        except AllocationError as error:
            code = self._unallocated if error.code == Code.RESOURCE_EXHAUSTED else error.code
            raise GRPCError(Status(code), str(error)) from None
        await call.send_message(response_message(result))
