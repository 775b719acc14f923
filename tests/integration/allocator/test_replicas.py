import itertools
import signal
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import urllib3

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import LEASES
from tests.support.allocators import allocator
from tests.support.fleets import servers_of
from tests.support.servers import allocate, at_once, from_fleet, post
from tests.support.waiting import eventually


def allocated(api, namespace):
    return sorted(map(name_of, servers_of(api, namespace, "arena", "Allocated")))


@pytest.mark.exclusive
def test_three_replicas_give_200_servers_to_200_requests_and_refuse_the_next(
    api, sandbox, namespace, make_fleet, allocator_url
):
    with allocator(sandbox) as second, allocator(sandbox) as third:
        urls = [allocator_url, second.url, third.url]
        make_fleet(replicas=200, timeout=200)
        replies = at_once(lambda number: post(urls[number % 3], from_fleet(namespace)), range(200))
        assert Counter(status for status, _ in replies) == {200: 200}
        assert sorted(reply["gameServerName"] for _, reply in replies) == allocated(api, namespace)
        assert [post(url, from_fleet(namespace))[0] for url in urls] == [429] * 3


def test_two_leaders_at_once_never_give_a_server_twice(api, sandbox, namespace, make_fleet, allocator_url):
    make_fleet(replicas=30)
    with allocator(sandbox, group=namespace) as rival:
        replies = at_once(lambda url: post(url, from_fleet(namespace)), [allocator_url, rival.url] * 20, 10)
    assert Counter(status for status, _ in replies) == {200: 30, 429: 10}
    assert sorted(reply["gameServerName"] for status, reply in replies if status == 200) == allocated(api, namespace)


def test_an_id_gives_one_server_across_replicas_a_lost_reply_and_a_killed_leader(api, sandbox, namespace, make_fleet):
    make_fleet(replicas=3)
    with allocator(sandbox, group=namespace) as leader, allocator(sandbox, group=namespace) as follower:
        (name,) = set(at_once(lambda each: allocate(each.url, namespace, requestId="match-1"), [leader, follower] * 10))
        leader.process.kill()
        assert eventually(lambda: allocate(follower.url, namespace, requestId="match-1")) == name
    assert allocated(api, namespace) == [name]


@pytest.mark.parametrize("fault", [signal.SIGTERM, signal.SIGSTOP])
def test_requests_go_on_through_a_leaders_restart_or_freeze(api, sandbox, namespace, make_fleet, fault):
    make_fleet(replicas=1, counters={"rooms": {"capacity": 100_000}})
    numbers, statuses, done = itertools.count(), [], []
    request = from_fleet(namespace, gameServerSelectors=[{"gameServerState": "ALLOCATED"}, {}])
    request["counters"] = {"rooms": {"action": "Increment", "amount": 1}}

    def client(url):
        while not done:
            # Only an id makes it safe to ask again what a frozen leader may have done.
            identity = {"requestId": str(next(numbers))} if fault == signal.SIGSTOP else {}
            statuses.append(post(url, request | identity)[0])
            time.sleep(0.1)

    with ExitStack() as stack:
        leader, follower = (stack.enter_context(allocator(sandbox, group=namespace)) for _ in range(2))
        pool = stack.enter_context(ThreadPoolExecutor())
        stack.callback(done.append, True)
        stack.callback(leader.process.send_signal, signal.SIGCONT)
        clients = [pool.submit(client, follower.url) for _ in range(4)]
        eventually(lambda: len(statuses) > 10)
        leader.process.send_signal(fault)
        eventually(lambda: "leading as" in follower.log())
        before = len(statuses)
        eventually(lambda: len(statuses) > before + 10)
        leader.process.send_signal(signal.SIGCONT)
        eventually(lambda: "lost the lead" in leader.log() or leader.process.poll() == 0)
    for each in clients:
        each.result()
    assert set(statuses) == {200}
    assert servers_of(api, namespace, "arena")[0]["status"]["counters"]["rooms"]["count"] == len(statuses)


def test_overload_is_refused_at_once_and_not_as_a_lack_of_servers(api, sandbox, namespace):
    # A holder that never answers keeps requests waiting.
    lease = {
        "metadata": {"name": "muster-allocator"},
        "spec": {"holderIdentity": "absent", "leaseDurationSeconds": 600},
    }
    api.create(LEASES, namespace, lease)
    with (
        allocator(sandbox, "--max-waiting=1", group=namespace) as busy,
        socket.create_connection(("127.0.0.1", busy.port)) as first,
    ):
        body = b'{"namespace": "default"}'
        first.sendall(
            b"POST /gameserverallocation HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
        )
        replies = at_once(lambda _: post(busy.url, from_fleet(namespace)), range(2))
    assert {(status, reply["code"]) for status, reply in replies} == {(503, 14)}
    assert any("overloaded" in reply["message"] for _, reply in replies)


def test_the_peer_port_serves_only_those_who_can_read_the_lease(api, sandbox, namespace):
    with allocator(sandbox, group=namespace):
        notice = api.get(LEASES, namespace, "muster-allocator")["metadata"]["annotations"]
        http = urllib3.PoolManager(assert_fingerprint=notice["muster/peer-fingerprint"], cert_reqs="CERT_NONE")
        body = {"namespace": namespace, "request": {}, "mode": "allocate"}
        statuses = [
            http.request("POST", notice["muster/peer-url"], json=body, headers={"Authorization": token}).status
            for token in ("", "wrong", notice["muster/peer-token"])
        ]
    assert statuses == [403, 403, 200]


@pytest.mark.exclusive
def test_a_store_that_stalls_past_the_lease_strands_no_server(api, namespace, make_fleet, allocator_url, faults):
    make_fleet(replicas=6)
    warnings = faults.log("allocator").count("cannot reach Lease")
    with ThreadPoolExecutor() as pool:
        faults.pause("etcd")
        replies = pool.submit(at_once, lambda _: post(allocator_url, from_fleet(namespace)), range(6))
        eventually(lambda: faults.log("allocator").count("cannot reach Lease") > warnings)
        faults.resume("etcd")
    assert [status for status, _ in replies.result()] == [200] * 6
    assert sorted(reply["gameServerName"] for _, reply in replies.result()) == allocated(api, namespace)
