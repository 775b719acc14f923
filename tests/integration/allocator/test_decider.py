"""The decider on the real API server, through a client that loses chosen messages."""

import asyncio
import time

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import parse_request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.write import allocated, allocating_patch
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import error_for_reply
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import labels_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.names import UNDELIVERED_LABEL
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ready_patch
from muster.allocator.errors import AllocationError, Code
from muster.kube import ConflictError
from tests.support.deciders import LOST, deciding
from tests.support.fleets import servers_of, wait_ready
from tests.support.servers import change, scale, sdk_allocate, set_state
from tests.support.waiting import eventually_async

FREE_SEAT = {"counters": {"seats": {"minAvailable": 1}}}
JOIN = {
    "gameServerSelectors": [{"gameServerState": state} | FREE_SEAT for state in ("ALLOCATED", "READY")],
    "counters": {"seats": {"action": "Increment", "amount": 1}},
}


async def test_a_lost_request_a_lost_reply_and_a_late_write_each_allocate_one_server(
    api, sandbox, namespace, make_fleet
):
    make_fleet(replicas=4, counters={"rooms": {}})
    delayed = []

    async def lose_request(send):
        delayed.append(send)
        raise LOST

    async def lose_reply(send):
        sdk_allocate(api, namespace, name_of(await send()))
        raise LOST

    async def first_write_arrives_now(send):
        await delayed[-1]()
        return await send()

    given = []
    async with deciding(sandbox, namespace) as (client, allocate):
        for client.faults in ([lose_request], [lose_reply], [lose_request, first_write_arrives_now]):
            given.append(await allocate(counters={"rooms": {"action": "Increment", "amount": 1}}))
            assert not client.faults
        with pytest.raises(ConflictError):
            await delayed[0]()
    taken = servers_of(api, namespace, "arena", "Allocated")
    assert sorted(given) == sorted(map(name_of, taken))
    assert [server["status"]["counters"]["rooms"]["count"] for server in taken] == [1, 1, 1]


async def test_a_write_that_waited_too_long_for_its_turn_is_not_sent(api, sandbox, namespace, make_fleet, monkeypatch):
    make_fleet(replicas=2)
    monkeypatch.setattr("muster.allocator.deciding.writer._THROTTLED_SECONDS", 1)

    async def slow(send):
        await asyncio.sleep(3)
        return await send()

    async with deciding(sandbox, namespace, max_writes=1) as (client, allocate):
        client.faults = [slow]
        given, refusal = await asyncio.gather(allocate(), allocate(), return_exceptions=True)
    assert refusal.code == Code.UNAVAILABLE
    assert [name_of(server) for server in servers_of(api, namespace, "arena", "Allocated")] == [given]


async def test_a_stale_cache_neither_gives_a_taken_server_nor_refuses_a_ready_one(api, sandbox, namespace, make_fleet):
    first, second = map(name_of, make_fleet(replicas=2))
    async with deciding(sandbox, namespace) as (client, allocate):
        sdk_allocate(api, namespace, first)
        set_state(api, namespace, second, "Reserved")
        scale(api, namespace, 3)
        (fresh,) = map(name_of, wait_ready(api, namespace, "arena", 1))
        assert await allocate(requestId="one") == fresh

        api.patch(GAMESERVERS, namespace, fresh, {"status": {"state": "Reserved"}})
        for client.is_cut_off, code in ((False, Code.RESOURCE_EXHAUSTED), (True, Code.UNAVAILABLE)):
            with pytest.raises(AllocationError) as caught:
                await allocate(requestId="one")
            assert caught.value.code == code


@pytest.mark.parametrize("request_id", ["", "one"])
async def test_a_server_whose_caller_left_is_marked_until_it_is_received_or_ready(
    api, sandbox, namespace, make_fleet, request_id
):
    make_fleet(replicas=2)

    def marked():
        return [name_of(each) for each in api.list(GAMESERVERS, namespace) if UNDELIVERED_LABEL in labels_of(each)]

    async def both_callers_leave(send):
        for call in calls:
            call.cancel()
        return await send()

    async with deciding(sandbox, namespace, max_writes=1) as (client, allocate):
        client.faults = [both_callers_leave]
        calls = [asyncio.create_task(allocate(requestId=request_id)), asyncio.create_task(allocate())]
        (name,) = await eventually_async(marked)
        # The second write was still waiting for its lane, and so was never sent.
        assert list(map(name_of, servers_of(api, namespace, "arena", "Allocated"))) == [name]
        assert client.registry.get_sample_value("muster_allocator_undelivered_total") == 1
        if request_id:
            assert await allocate(requestId=request_id) == name
        else:
            change(api, namespace, name, ready_patch)
        assert marked() == []


async def test_a_throttled_write_is_not_repeated_before_the_time_asked_for(sandbox, namespace, make_fleet):
    make_fleet(replicas=1)

    async def come_back_in_a_minute(_send):
        raise error_for_reply(429, b"", "60")

    async with deciding(sandbox, namespace) as (client, allocate):
        client.faults = [come_back_in_a_minute]
        with pytest.raises(AllocationError) as caught:
            await allocate()
        assert caught.value.code == Code.UNAVAILABLE


@pytest.mark.exclusive
@pytest.mark.parametrize("late_one", [min, max])
@pytest.mark.parametrize("lands", ["under the leader", "between leaders", "between leaders, and is joined"])
async def test_a_write_that_outlives_its_leader_is_marked_and_never_answers_its_id(
    api, sandbox, namespace, make_fleet, faults, late_one, lands
):
    late = late_one(make_fleet(replicas=2), key=name_of)
    faults.pause("allocator")  # The sandbox's own leader would mark the server first.
    late = api.patch(GAMESERVERS, namespace, name_of(late), {"metadata": {"labels": {"late": "yes"}}})
    elsewhere = [{"matchExpressions": [{"key": "late", "operator": "DoesNotExist"}]}]
    fields = {"requestId": "one", "selectors": elsewhere}
    wanted = allocated(late, parse_request(fields, namespace), time.time())
    if is_joined := lands.endswith("joined"):
        wanted = allocated(wanted, parse_request({}, namespace), time.time() + 60)

    def land():
        api.patch(GAMESERVERS, namespace, name_of(late), allocating_patch(late, wanted))

    async def lose_the_mark(_send):
        raise LOST

    async def is_settled_by(client, allocate):
        assert await allocate(**fields) == told
        await eventually_async(lambda: client.registry.get_sample_value("muster_allocator_undelivered_total") == 1)
        assert await allocate(**fields) == told

    async with deciding(sandbox, namespace, hears=True) as (client, allocate):
        told = await allocate(**fields)
        if lands == "under the leader":
            land()
            await is_settled_by(client, allocate)
    if lands != "under the leader":
        land()
        async with deciding(sandbox, namespace) as (client, allocate):
            client.faults = [lose_the_mark]
            await is_settled_by(client, allocate)
    async with deciding(sandbox, namespace) as (client, allocate):
        assert await allocate(**fields) == told
    marks = {
        name_of(each): UNDELIVERED_LABEL in labels_of(each) for each in servers_of(api, namespace, "arena", "Allocated")
    }
    assert marks == {told: False, name_of(late): not is_joined}


async def test_an_id_that_is_used_again_after_its_match_is_not_taken_for_a_late_write(
    api, sandbox, namespace, make_fleet
):
    servers = {name_of(each) for each in make_fleet(replicas=2)}
    request = parse_request({"requestId": "one"}, namespace)
    async with deciding(sandbox, namespace) as (client, allocate):
        (second,) = servers - {first := await allocate(requestId="one")}
        change(api, namespace, first, ready_patch)
        change(api, namespace, second, lambda now: allocating_patch(now, allocated(now, request, time.time())))
        # This shows the decider the second match, while its cache still holds the first.
        with pytest.raises(AllocationError):
            await allocate(selectors=[{"gameServerState": "Allocated", "counters": {"none": {"minCount": 1}}}])
        assert await allocate(requestId="one") == second
        assert client.registry.get_sample_value("muster_allocator_undelivered_total") == 0
    assert UNDELIVERED_LABEL not in labels_of(api.get(GAMESERVERS, namespace, second))


async def test_joins_that_come_during_a_write_share_the_next_one(api, sandbox, namespace, make_fleet):
    make_fleet(replicas=2, counters={"seats": {"capacity": 100}})
    async with deciding(sandbox, namespace, hears=True) as (client, allocate):
        first = await allocate(**JOIN)

        async def others_come(send):
            later.extend(asyncio.create_task(allocate(**JOIN)) for _ in range(20))
            await asyncio.sleep(0.1)
            return await send()

        later, client.faults, client.server_patches = [], [others_come], 0
        assert {await allocate(**JOIN), *await asyncio.gather(*later)} == {first}
        assert client.server_patches == 2
    assert api.get(GAMESERVERS, namespace, first)["status"]["counters"]["seats"]["count"] == 22


async def test_joins_that_waited_do_not_undo_what_the_game_did_meanwhile(api, sandbox, namespace, make_fleet):
    make_fleet(replicas=2, counters={"seats": {"capacity": 4}})
    async with deciding(sandbox, namespace, hears=True) as (client, allocate):
        first = await allocate(**JOIN)

        async def game_seats_one_more(send):
            later.extend(asyncio.create_task(allocate(**JOIN)) for _ in range(2))
            reply = await send()
            api.patch(GAMESERVERS, namespace, first, {"status": {"counters": {"seats": {"count": 3}}}})
            await asyncio.sleep(0.2)
            return reply

        later, client.faults = [], [game_seats_one_more]
        given = [await allocate(**JOIN), *await asyncio.gather(*later)]
    assert given.count(first) == 2
    counts = [each["status"]["counters"]["seats"]["count"] for each in servers_of(api, namespace, "arena", "Allocated")]
    assert sorted(counts) == [1, 4]
