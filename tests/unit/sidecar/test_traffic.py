import asyncio
from contextlib import AsyncExitStack, ExitStack

import pytest
from aiohttp.test_utils import TestClient, TestServer
from grpclib.exceptions import GRPCError

from muster.sidecar.doors import traffic as limits
from muster.sidecar.doors.methods import DEFAULT_GATES, unary_methods
from muster.sidecar.doors.rest import rest_app
from muster.sidecar.doors.traffic import LARGE_SENDS_AT_ONCE, MAX_CALLS, MAX_HEALTH_STREAMS, SMALL_BYTES, Traffic
from muster.sidecar.health import Health
from muster.sidecar.stores.local import LocalStore

LARGE = 2**20


async def started(holds):
    """Tasks that each stay in one of these blocks for ever."""

    async def stay(hold):
        async with hold:
            await asyncio.Future()

    tasks = [asyncio.create_task(stay(hold)) for hold in holds]
    await asyncio.sleep(0)
    return tasks


async def test_a_stalled_send_is_given_up_only_when_a_large_one_waits(monkeypatch):
    monkeypatch.setattr(limits, "STALLED_SECONDS", 0)
    turns = Traffic().replies
    stalled = await started(turns.take(LARGE) for _ in range(LARGE_SENDS_AT_ONCE))
    async with turns.take(SMALL_BYTES):
        await asyncio.sleep(0.01)
    assert not any(task.done() for task in stalled)
    async with turns.take(LARGE):
        assert {type(each) for each in await asyncio.gather(*stalled, return_exceptions=True)} == {TimeoutError}


async def test_a_new_health_stream_ends_the_longest_silent_one():
    traffic = Traffic()
    async with traffic.health_stream() as pinged:
        oldest, *others = await started(traffic.health_stream() for _ in range(MAX_HEALTH_STREAMS - 1))
        pinged()
        others += await started([traffic.health_stream()])
        with pytest.raises(TimeoutError):
            await oldest
    assert [task.cancel() for task in others] == [True] * (MAX_HEALTH_STREAMS - 1)


def test_large_requests_and_calls_are_refused_only_while_others_hold_the_room():
    traffic = Traffic()
    for _round in range(2):
        with ExitStack() as stack:
            for _ in range(8):
                stack.enter_context(traffic.request())(LARGE)
            for _ in range(MAX_CALLS):
                stack.enter_context(traffic.call())
            stack.enter_context(traffic.request())(SMALL_BYTES)
            with pytest.raises(GRPCError, match="bytes are in progress"):
                stack.enter_context(traffic.request())(SMALL_BYTES + 1)
            with pytest.raises(GRPCError, match="calls are in progress"):
                stack.enter_context(traffic.call())


async def test_the_oldest_idle_connection_is_closed_but_never_a_watch(monkeypatch):
    monkeypatch.setattr(limits, "MAX_IDLE_CONNECTIONS", 2)
    store = LocalStore(None)
    app = rest_app(unary_methods(store, DEFAULT_GATES), store, Health())
    async with TestClient(TestServer(app)) as client, AsyncExitStack() as stack:
        watch = await client.get("/watch/gameserver")
        readers = []
        for _ in range(3):
            reader, writer = await asyncio.open_connection(client.host, client.port)
            stack.callback(writer.close)
            writer.write(b"POST /health HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n")
            await reader.readuntil(b"{}")
            readers.append(reader)
        assert await asyncio.wait_for(readers[0].read(), 20) == b""
        assert not readers[2].at_eof()
        await client.post("/allocate")
        assert [b"Allocated" in await watch.content.readline() for _ in range(2)] == [False, True]
        store.close()
