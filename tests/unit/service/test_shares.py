import asyncio

from muster.service.shares import Shares


def test_a_lone_namespace_gets_every_place_and_a_second_still_gets_its_half():
    shares = Shares(8)
    assert sum(shares.try_take("stuck") for _ in range(20)) == 8
    assert sum(shares.try_take("other") for _ in range(20)) == 4


def test_invented_namespaces_cannot_take_places_without_bound():
    shares = Shares(8)
    assert sum(shares.try_take(str(number)) for number in range(1000)) == 8


async def test_waiting_namespaces_take_turns_and_a_cancelled_caller_takes_no_place():
    shares, order = Shares(1), []

    async def work(namespace):
        await shares.take(namespace)
        order.append(namespace)
        await asyncio.sleep(0)
        shares.give_back(namespace)

    await shares.take("a")
    await shares.take("b")
    tasks = [asyncio.create_task(work(namespace)) for namespace in "aaabb"]
    await asyncio.sleep(0)
    tasks[0].cancel()
    shares.give_back("a")
    shares.give_back("b")
    await asyncio.wait(tasks)
    assert order == list("abab")
    assert [shares.try_take("c"), shares.try_take("c")] == [True, False]
