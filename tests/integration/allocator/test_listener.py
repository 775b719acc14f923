import asyncio
import threading
import time
from contextlib import asynccontextmanager, closing, suppress

import aiohttp
import grpc
import pytest
import uvloop
from aiohttp import web
from grpclib.client import Channel

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import allocation_result
from muster.allocator.doors.grpc import GrpcDoor
from muster.allocator.doors.listener import listening
from muster.allocator.doors.rest import rest_app
from muster.allocator.errors import Code
from muster.allocator.proto.allocation_grpc import AllocationServiceStub
from muster.allocator.proto.allocation_pb2 import AllocationRequest
from muster.allocator.tls import Material, ReloadingTls, server_context
from muster.service.http import serving
from tests.support.allocators import Pki
from tests.support.objects import server
from tests.support.services import free_port
from tests.support.waiting import eventually_async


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


HEAD = b"POST /gameserverallocation HTTP/1.1\r\nHost: x\r\nContent-Length: 21\r\n\r\n"
BODY = b'{"namespace":"games"}'


async def answer(_request, _mode):
    await asyncio.sleep(0.01)
    return allocation_result(server("a"))


@asynccontextmanager
async def doors(allocate=answer, pki=None):
    port, code = free_port(), Code.RESOURCE_EXHAUSTED
    files = pki and [(pki.folder / name).read_bytes() for name in ("server.crt", "server.key")]
    tls = pki and ReloadingTls(lambda: Material(*files, None))
    async with listening(rest_app(allocate, code), GrpcDoor(allocate, code), "127.0.0.1", port, tls):
        yield port


async def until_closed(port, sent, then=b""):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    received = b""
    with closing(writer), suppress(ConnectionError):
        writer.write(sent)
        if then:
            received = await reader.readuntil(b"gameServerName")
            writer.write(then)
        async with asyncio.timeout(20):
            await reader.read()
    return received


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_connections_that_send_nothing_or_half_a_request_are_closed(monkeypatch, tmp_path, run):
    monkeypatch.setattr("muster.service.connections.REQUEST_SECONDS", 0.5)

    async def slow(request, mode):
        await asyncio.sleep(1.5)
        return await answer(request, mode)

    async def main():
        plain_app = rest_app(slow, Code.RESOURCE_EXHAUSTED)
        async with (
            doors(slow) as port,
            doors(slow, Pki(tmp_path / "pki")) as secure,
            serving(plain_app, "127.0.0.1", 0) as plain,
        ):
            halves = [b"", b"PO", HEAD[:30], HEAD + BODY[:5]]
            cases = [(each, sent) for each in (port, plain) for sent in halves]
            cases += [(port, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), (secure, b""), (secure, b"\x16\x03\x01\x02\x00\x01")]
            # A whole request is answered however long that takes. Half of a second one is not waited for.
            served = [until_closed(each, HEAD + BODY, then=HEAD[:30]) for each in (port, plain)]
            return await asyncio.gather(*served, *(until_closed(*case) for case in cases))

    assert [reply[:12] for reply in run(main()) if reply] == [b"HTTP/1.1 200"] * 2


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_a_request_that_came_while_the_allocator_stood_still_is_answered(monkeypatch, run):
    monkeypatch.setattr("muster.service.connections.REQUEST_SECONDS", 0.5)

    async def main():
        async with doors() as port:
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            with closing(writer):
                await asyncio.sleep(0.05)
                writer.write(HEAD + BODY)
                time.sleep(1)  # noqa: ASYNC251 - the whole process stands still
                return await reader.read(12)

    assert run(main()) == b"HTTP/1.1 200"


def like_the_peer_port(pki):
    files = [(pki.folder / name).read_bytes() for name in ("server.crt", "server.key")]
    return serving(rest_app(answer, Code.RESOURCE_EXHAUSTED), "127.0.0.1", 0, server_context(Material(*files, None)))


@pytest.mark.parametrize("opened", [doors, like_the_peer_port])
@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_at_the_cap_the_oldest_silent_connections_make_room_for_a_real_caller(monkeypatch, tmp_path, run, opened):
    monkeypatch.setattr("muster.service.connections.MAX_UNFINISHED", 10)
    monkeypatch.setattr("muster.service.connections.REQUEST_SECONDS", 600)
    pki = Pki(tmp_path / "pki")

    async def main():
        async with opened(pki=pki) as port, aiohttp.ClientSession() as http:
            silent = [asyncio.create_task(until_closed(port, b"")) for _ in range(50)]
            await eventually_async(lambda: sum(each.done() for each in silent) == 40)
            async with http.post(
                f"https://127.0.0.1:{port}/gameserverallocation", data=BODY, ssl=pki.context()
            ) as reply:
                assert reply.status == 200
        await asyncio.gather(*silent)

    run(main())


def test_grpc_clients_that_keep_calling_move_to_another_replica_without_a_failure(monkeypatch):
    monkeypatch.setattr("muster.allocator.doors.listener._IN_FLIGHT_SECONDS", 2)  # This process is the clients' too.
    served, outcomes, done = [], [], threading.Event()

    def replica(name):
        async def allocate(request, mode):
            served.append(name)
            return await answer(request, mode)

        return allocate

    def keep_calling(channel):
        method = channel.unary_unary("/allocation.AllocationService/Allocate")
        while not done.is_set():
            try:
                outcomes.append(bool(method(AllocationRequest(namespace="games").SerializeToString(), timeout=30)))
            except grpc.RpcError as error:
                outcomes.append(error)

    async def main():
        async with doors(replica("staying")) as second:
            try:
                async with doors(replica("leaving")) as first:
                    channel = grpc.insecure_channel(
                        f"ipv4:127.0.0.1:{first},127.0.0.1:{second}", [("grpc.enable_http_proxy", 0)]
                    )
                    callers = [asyncio.create_task(asyncio.to_thread(keep_calling, channel)) for _ in range(4)]
                    await eventually_async(lambda: len(served) > 20)
                at_exit = list(served)
                await eventually_async(lambda: len(served) > len(at_exit) + 20)
            finally:
                done.set()
            await asyncio.gather(*callers)
            channel.close()
        return at_exit

    at_exit = uvloop.run(main())
    assert (at_exit[0], at_exit[-1]) == ("leaving", "staying")
    assert set(outcomes) == {True}
