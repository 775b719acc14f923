"""When the work queue reconciles a key, on a virtual clock."""

import asyncio
import itertools
from contextlib import asynccontextmanager

import pytest
import uvloop

from muster.kube import ApiError, ConflictError, NotFoundError, WorkQueue
from muster.service.runtime import running
from tests.unit.kube.scripted import now, sleep_until

pytestmark = pytest.mark.looptime(start=0, end=100_000)

A, B, C = (("games", name) for name in "abc")
DOWN = ApiError(500, "down")


@asynccontextmanager
async def working(outcomes=None, *, workers=1, seconds=0):
    """Yields a running queue, and a list of when it began to reconcile which key.

    A reconcile takes `seconds`, and then returns or raises the next of its key's `outcomes`.
    """
    began, left = [], {key: iter(each) for key, each in (outcomes or {}).items()}

    async def reconcile(key):
        began.append((now(), key))
        await asyncio.sleep(seconds)
        if isinstance(outcome := next(left.get(key, iter(())), None), Exception):
            raise outcome
        return outcome

    queue = WorkQueue("test", reconcile, workers)
    async with running(queue.run()):
        yield queue, began


def pauses(began):
    return [later - earlier for (earlier, _), (later, _) in itertools.pairwise(began)]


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


async def test_keys_wait_once_each_in_order_for_a_free_worker():
    async with working(workers=2, seconds=1) as (queue, began):
        for key in (A, B, A, C, C):
            queue.add(key)
        assert (queue.depth, queue.added) == (3, 3)
        await sleep_until(10)
        assert (began, queue.depth) == ([(0, A), (0, B), (1, C)], 0)


async def test_a_key_that_keeps_changing_goes_behind_the_others():
    async with working(seconds=1) as (queue, began):
        queue.add(A)
        await sleep_until(0.5)
        queue.add(A)
        queue.add(B)
        await sleep_until(10)
        assert began == [(0, A), (1, B), (2, A)]


async def test_failures_and_requested_delays_bring_the_key_back():
    async with working({A: [DOWN, KeyError("odd object"), 30]}) as (queue, began):
        queue.add(A)
        await sleep_until(1000)
        assert (pauses(began), queue.retries) == (pytest.approx([0.05, 0.1, 30]), 2)


async def test_retries_slow_down_to_a_limit_and_a_success_resets_them():
    async with working({A: [*[DOWN] * 1100, 1, DOWN]}) as (queue, began):
        queue.add(A)
        await sleep_until(20_000)
        assert pauses(began) == pytest.approx([0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, *[10] * 1092, 1, 0.05])


async def test_a_failing_key_does_not_hold_up_another_or_its_own_next_change():
    async with working({A: [DOWN] * 100, B: [DOWN]}) as (queue, began):
        queue.add(A)
        await sleep_until(60)
        began.clear()
        queue.add(B)
        queue.add(A)
        await sleep_until(61)
        assert began == [(60, B), (60, A), (60.05, B)]


@pytest.mark.parametrize(
    ("error", "levels"),
    [(ConflictError(409, ""), []), (NotFoundError(404, ""), []), (DOWN, ["WARNING"]), (KeyError("odd"), ["ERROR"])],
)
async def test_every_failure_is_retried_but_a_stale_cache_is_not_logged(caplog, error, levels):
    async with working({A: [error]}) as (queue, began):
        queue.add(A)
        await sleep_until(10)
    assert (len(began), [record.levelname for record in caplog.records]) == (2, levels)


@pytest.mark.parametrize(("delays", "moment"), [((5, 9), 5), ((9, 5), 5), ((5, 5), 5), ((9, 0), 0), ((9, -1), 0)])
async def test_delayed_adds_merge_into_the_earliest(caplog, delays, moment):
    async with working() as (queue, began):
        for seconds in delays:
            queue.add_after(A, seconds)
        await sleep_until(20)
        queue.add_after(A, 1)
        await sleep_until(40)
        assert began == [(moment, A), (21, A)]
    assert not caplog.records


async def test_a_queue_that_has_stopped_leaves_no_timer_behind():
    async with working() as (queue, _):
        queue.add_after(A, 5)
        await sleep_until(1)
    await sleep_until(10)
    assert queue.depth == 0


async def test_reconciles_that_never_wait_still_let_other_tasks_run():
    async def reconcile(_key):
        started.set()

    started = asyncio.Event()
    queue = WorkQueue("test", reconcile, workers=1)
    for number in range(100):
        queue.add(("games", str(number)))
    async with running(queue.run()):
        await started.wait()
        assert queue.depth == 98


@pytest.mark.looptime(False)
def test_delays_below_one_step_of_uvloops_clock_can_be_merged():
    async def add_twice():
        queue = WorkQueue("test", None, workers=1)
        queue.add_after(A, 0.0001)
        queue.add_after(A, 0.0001)
        return queue.depth

    assert uvloop.run(add_twice()) == 1


async def test_a_stuck_namespace_delays_no_other_and_a_lone_one_gets_every_worker():
    async with working(workers=4, seconds=50) as (queue, began):
        for number in range(100):
            queue.add(("stuck", str(number)))
        await sleep_until(0.5)
        assert len(began) == 4
        for key in (A, B, C):
            queue.add(key)
        await sleep_until(1)
        assert began[4:] == [(0.5, A), (0.5, B)]


async def test_many_namespaces_start_a_bounded_number_of_passes_at_once_and_all_get_a_turn():
    async with working(workers=4, seconds=50) as (queue, began):
        for number in range(20):
            queue.add((str(number), "a"))
        await sleep_until(10)
        assert [moment for moment, _ in began] == [0] * 8 + [1] * 8 + [2] * 4


async def test_a_pass_that_hangs_is_ended_and_tried_again():
    async with working(seconds=1000) as (queue, began):
        queue.add(A)
        await sleep_until(100)
        assert (began, queue.set_aside) == ([(0, A), (60.05, A)], {})


async def test_a_key_that_keeps_crashing_is_set_aside_until_it_changes(caplog):
    async with working({A: [TypeError("odd")] * 3}) as (queue, began):
        queue.add(A)
        await sleep_until(100)
        assert (len(began), len(caplog.records)) == (3, 1)
        assert queue.set_aside == {A: "the controller cannot handle it: TypeError: odd"}
        queue.add(A)
        await sleep_until(101)
        assert (len(began), queue.set_aside) == (4, {})
