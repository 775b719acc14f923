import asyncio

from muster.kube import ApiError, WorkQueue
from muster.service.runtime import running


async def test_a_key_has_one_worker_and_changes_during_a_pass_bring_exactly_one_more():
    passes, entered, release = [], asyncio.Event(), asyncio.Event()

    async def reconcile(key):
        passes.append(key)
        entered.set()
        await release.wait()

    queue = WorkQueue("test", reconcile, workers=4)
    async with running(queue.run()):
        queue.add(("games", "a"))
        await entered.wait()
        for _ in range(5):
            queue.add(("games", "a"))
            await asyncio.sleep(0)
        assert len(passes) == 1
        release.set()
        for _ in range(20):
            await asyncio.sleep(0)
    assert len(passes) == 2


async def test_failures_and_requested_delays_bring_the_key_back():
    outcomes, done = [ApiError(500, "down"), KeyError("odd object"), 0.01], asyncio.Event()

    async def reconcile(_key):
        if not outcomes:
            return done.set()
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    queue = WorkQueue("test", reconcile, workers=1)
    async with running(queue.run()):
        queue.add(("games", "a"))
        await asyncio.wait_for(done.wait(), 30)
    assert not outcomes
