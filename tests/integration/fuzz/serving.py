"""The product's own HTTP and gRPC servers on loopback, called one input at a time."""

import asyncio
import socket
from contextlib import AsyncExitStack, closing, contextmanager

import aiohttp
from grpclib.client import Channel, UnaryUnaryMethod
from grpclib.const import Status
from grpclib.encoding.base import CodecBase
from grpclib.exceptions import GRPCError

from muster.sandbox.ports import LOOPBACK
from muster.service.grpc import GrpcServer
from muster.service.http import serving

HANG_SECONDS = 60


class _Bytes(CodecBase):
    __content_subtype__ = "proto"

    def encode(self, message, _message_type):
        return message

    def decode(self, data, _message_type):
        return data


@contextmanager
def _calling(open_call):
    """Hypothesis runs plain functions, so the servers get a loop of their own."""
    runner, stack = asyncio.Runner(loop_factory=asyncio.new_event_loop), AsyncExitStack()
    with runner:
        call = runner.run(open_call(stack))
        try:
            yield lambda *args, **options: runner.run(asyncio.wait_for(call(*args, **options), HANG_SECONDS))
        finally:
            runner.run(stack.aclose())


def http_calls(app):
    """Yields a function that gives the status and the JSON of a reply. An unhandled exception gives no JSON."""

    async def open_call(stack):
        port = await stack.enter_async_context(serving(app, LOOPBACK, 0))
        session = await stack.enter_async_context(aiohttp.ClientSession(f"http://{LOOPBACK}:{port}"))

        async def call(method, path, body, content_type="application/json"):
            async with session.request(method, path, data=body, headers={"Content-Type": content_type}) as reply:
                assert reply.content_type == "application/json", await reply.text()
                return reply.status, await reply.json()

        return call

    return _calling(open_call)


def grpc_calls(service):
    """Yields a function that gives the status of a call, and its reply or else its message."""

    async def open_call(stack):
        bound = socket.create_server((LOOPBACK, 0))
        bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = GrpcServer([service])
        await server.start(sock=bound)
        stack.push_async_callback(server.wait_closed)
        stack.callback(server.close)
        channel = stack.enter_context(closing(Channel(*bound.getsockname(), codec=_Bytes())))

        async def call(path, message):
            try:
                return Status.OK, await UnaryUnaryMethod(channel, path, bytes, bytes)(message)
            except GRPCError as error:
                # What grpclib makes of an unhandled exception.
                assert error.message != "Internal Server Error"  # noqa: PT017
                return error.status, error.message

        return call

    return _calling(open_call)
