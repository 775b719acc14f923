"""Callers whose allocator is stopped, or gets no CPU."""

import itertools
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import labels_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.names import UNDELIVERED_LABEL
from muster.allocator.proto.allocation_pb2 import AllocationRequest, CounterAction, GameServerSelector
from tests.support.allocators import allocator
from tests.support.clusters.links import faulty_link
from tests.support.fleets import servers_of
from tests.support.servers import from_fleet, post, scale
from tests.support.waiting import eventually

ALLOCATE = "/allocation.AllocationService/Allocate"


def channel_to(*replicas):
    addresses = ",".join(f"127.0.0.1:{each.port}" for each in replicas)
    return grpc.insecure_channel(f"ipv4:{addresses}", [("grpc.enable_http_proxy", 0)])


def test_sigterm_fails_no_call_on_an_open_grpc_channel(api, sandbox, namespace, make_fleet):
    make_fleet(replicas=1, counters={"rooms": {"capacity": 100_000}})
    join = AllocationRequest(
        namespace=namespace,
        gameServerSelectors=[GameServerSelector(gameServerState="ALLOCATED"), GameServerSelector()],
        counters={"rooms": CounterAction(action={"value": "Increment"}, amount={"value": 1})},
    ).SerializeToString()
    replies, done = [], []

    def keep_calling(channel):
        while not done:
            replies.append(channel.unary_unary(ALLOCATE)(join, timeout=60))
            time.sleep(0.05)

    with ExitStack() as stack:
        leaving, staying = (stack.enter_context(allocator(sandbox, group=namespace)) for _ in range(2))
        busy, idle = stack.enter_context(channel_to(leaving, staying)), stack.enter_context(channel_to(leaving))
        replies.append(idle.unary_unary(ALLOCATE)(join, timeout=60))
        pool = stack.enter_context(ThreadPoolExecutor(8))
        stack.callback(done.append, True)
        callers = [pool.submit(keep_calling, busy) for _ in range(8)]
        eventually(lambda: len(replies) > 20)
        leaving.process.terminate()
        # An allocator that waited for its clients to hang up would outlast this.
        assert leaving.process.wait(14) == 0
        at_exit = len(replies)
        eventually(lambda: len(replies) > at_exit + 20 or all(each.done() for each in callers))
    for each in callers:
        each.result()
    assert servers_of(api, namespace, "arena")[0]["status"]["counters"]["rooms"]["count"] == len(replies)


def starve(replica, until):
    replica.process.send_signal(signal.SIGSTOP)
    try:
        until()
    finally:
        replica.process.send_signal(signal.SIGCONT)


@pytest.mark.exclusive  # With the other tests' servers there could be over 100, and a new leader would write to one.
def test_starved_replicas_take_no_server_that_they_do_not_deliver_or_mark(api, sandbox, namespace, make_fleet):
    make_fleet(replicas=60)
    chance, answered = random.Random(1), []

    def ask(number):
        request = from_fleet(namespace, metadata={"labels": {"request": str(number)}})
        answered.append(post(replicas[number % 3].url, request))

    with ExitStack() as stack:
        relay, kubeconfig = stack.enter_context(faulty_link(sandbox.kubeconfig))
        leader = stack.enter_context(allocator(sandbox, f"--system-namespace={namespace}", kubeconfig=kubeconfig))
        replicas = [leader, *(stack.enter_context(allocator(sandbox, group=namespace)) for _ in range(2))]
        pool = stack.enter_context(ThreadPoolExecutor(30))
        relay.delay = 1
        calls = [pool.submit(ask, number) for number in range(200)]
        eventually(lambda: relay.delayed >= 16, interval=0.01)
        relay.delay = 0
        # The leader stands still with writes under way, until its followers give some requests up.
        starve(leader, lambda: (scale(api, namespace, 50), eventually(lambda: 503 in dict(answered))))
        for replica in itertools.takewhile(lambda _: not all(each.done() for each in calls), itertools.cycle(replicas)):
            starve(replica, lambda: time.sleep(chance.uniform(0.05, 0.5)))
        for each in calls:
            each.result()
        given = sorted(reply["gameServerName"] for status, reply in answered if status == 200)

        def all_are_accounted_for():
            taken = servers_of(api, namespace, "arena", "Allocated")
            marked = [each for each in taken if UNDELIVERED_LABEL in labels_of(each)]
            assert sorted(name_of(each) for each in taken if each not in marked) == given
            assert sum(each.metrics().value("muster_allocator_undelivered_total") for each in replicas) == len(marked)
            assert len({labels_of(each)["request"] for each in taken}) == len(taken)
            return marked

        eventually(all_are_accounted_for)
    assert {status for status, _ in answered} == {200, 429, 503}
