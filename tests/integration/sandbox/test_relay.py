import asyncio

import aiohttp
import pytest
from aiohttp import web

from muster.sandbox.faults.patience import until
from muster.sandbox.faults.relay import Relay
from muster.sandbox.ports import LOOPBACK
from muster.service.http import serving

EXPIRED = b'{"type":"ERROR","object":{"reason":"Expired","code":410}}'


@pytest.fixture
async def relayed():
    received = []

    async def handle(request):
        received.append(request.path)
        return web.Response(status=int(request.query.get("status", 200)), body=EXPIRED)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handle)
    async with serving(app, LOOPBACK, 0) as port:
        relay = Relay(f"http://{LOOPBACK}:{port}")
        async with relay.listening(), aiohttp.ClientSession(relay.url) as http:

            async def is_answered(method, path):
                try:
                    async with http.request(method, path) as reply:
                        return await reply.read() == EXPIRED
                except aiohttp.ClientError:
                    return False

            yield relay, is_answered, received


async def test_replies_are_lost_only_after_a_write_that_succeeded(relayed):
    relay, is_answered, received = relayed
    spared = [("GET", "/gameservers/a"), ("PATCH", "/gameservers/a?status=409"), ("POST", "/events")] * 3
    with relay.dropping(2):
        assert all([await is_answered(*call) for call in spared])
        answered = [await is_answered("PATCH", "/gameservers/a") for _ in range(12)]
    assert (answered.count(False), relay.dropped, len(received)) == (2, 2, len(spared) + 12)


async def test_a_held_watch_hears_nothing_and_is_then_cut(relayed):
    relay, is_answered, _ = relayed
    with relay.holding_watches():
        watch = asyncio.create_task(is_answered("GET", "/gameservers?watch=true"))
        assert await until(lambda: any(link.held for link in relay._links), 30)
        assert await is_answered("GET", "/pods?watch=true")
        assert (watch.done(), relay.expired) == (False, 0)
    # The client repeats a GET that was cut, as a cache resumes its watch.
    assert await watch
    assert relay.expired == 1


async def test_a_held_write_arrives_after_the_block_though_its_sender_is_gone(relayed):
    relay, is_answered, received = relayed
    with relay.holding_writes() as holdup:
        writes = [asyncio.create_task(is_answered("PATCH", path)) for path in ("/a", "/b?status=409")]
        assert await until(lambda: holdup.writes == 2, 30)
        for write in writes:
            write.cancel()
        assert await is_answered("GET", "/read")
        assert await is_answered("PATCH", "/leases/leader")
        assert received == ["/read", "/leases/leader"]
    assert await until(lambda: holdup.answered == 2, 30)
    assert (holdup.stored, sorted(received[2:])) == (1, ["/a", "/b"])


async def test_a_partition_lets_nothing_through_until_it_heals(relayed):
    relay, is_answered, received = relayed
    with relay.partitioned() as holdup:
        calls = asyncio.gather(is_answered("GET", "/a"), is_answered("PATCH", "/leases/b"), is_answered("PATCH", "/c"))
        assert await until(lambda: holdup.writes, 30)
        assert not await until(lambda: received, 0.2)
    assert await calls == [True] * 3
