"""Requests that wait for a server, and what the Fleet and its autoscaler learn of them."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import grpc
import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    ALLOCATION_POLICIES,
    ALLOCATIONS,
    FLEET_AUTOSCALERS,
    FLEETS,
)
from muster.allocator.proto.allocation_pb2 import AllocationRequest, AllocationResponse
from tests.support.allocators import allocator
from tests.support.fleets import servers_of, wait_ready
from tests.support.metrics import scrape
from tests.support.modules import run_module
from tests.support.objects import rooms
from tests.support.servers import allocate, from_fleet, post, scale
from tests.support.waiting import eventually


@pytest.fixture
def pool():
    with ThreadPoolExecutor(40) as threads:
        yield threads


@pytest.fixture
def demand(api, namespace):
    """Waits until the Fleet's status shows these counts."""

    def shows(**wanted):
        def is_shown():
            stored = dig(api.get(FLEETS, namespace, "arena"), "status", "demand") or {}
            assert {key: stored.get(key, 0) for key in wanted} == wanted
            return True

        eventually(is_shown)

    return shows


def waiting(namespace, seconds=120, **fields):
    return from_fleet(namespace, waitSeconds=seconds, **fields)


def raw_call(url, request):
    """A caller that can hang up."""
    body, caller = json.dumps(request).encode(), socket.create_connection(("127.0.0.1", urlsplit(url).port))
    caller.sendall(
        b"POST /gameserverallocation HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    )
    return caller


def autoscale(api, namespace, **rate):
    spec = {"fleetName": "arena", "policy": {"type": "Rate", "rate": {"minBufferSize": 0, "maxReplicas": 30} | rate}}
    manifest = {"apiVersion": FLEET_AUTOSCALERS.api_version, "kind": FLEET_AUTOSCALERS.kind, "spec": spec}
    api.create(FLEET_AUTOSCALERS, namespace, manifest | {"metadata": {"name": "arena"}})


def test_the_first_to_come_is_served_first_through_every_door(
    sandbox, api, namespace, make_fleet, allocator_url, pool, demand
):
    def over_grpc():
        request = AllocationRequest(namespace=namespace, waitSeconds=120)
        with grpc.insecure_channel(urlsplit(allocator_url).netloc, [("grpc.enable_http_proxy", 0)]) as channel:
            call = channel.unary_unary("/allocation.AllocationService/Allocate", AllocationRequest.SerializeToString)
            return AllocationResponse.FromString(call(request)).gameServerName

    def by_module(via):
        options = {"namespace": namespace, "fleet": "arena", "wait_seconds": 120, "via": via, "request_timeout": 100}
        result = run_module("allocation", options, sandbox.kubeconfig)
        assert (result["changed"], result["failed"], result["warnings"]) == (True, False, "[]")
        return result["gameserver"]["name"]

    make_fleet(replicas=0)
    with allocator(sandbox) as follower:
        doors = [
            lambda: allocate(follower.url, namespace, waitSeconds=120),
            over_grpc,
            lambda: by_module("api"),
            lambda: by_module("direct"),
            lambda: allocate(allocator_url, namespace, waitSeconds=120),
        ]
        calls = []
        for door in doors:
            calls.append(pool.submit(door))
            demand(waiting=len(calls))
        for served, call in enumerate(calls, start=1):
            scale(api, namespace, served)
            assert call.result(60)
            assert not any(later.done() for later in calls[served:])
    assert len({call.result() for call in calls}) == len(doors)
    demand(waiting=0, refused=0)


def test_a_caller_that_has_left_gets_no_server_and_one_whose_time_is_up_is_refused(
    sandbox, api, namespace, make_fleet, demand
):
    make_fleet(replicas=0)
    with allocator(sandbox) as follower:
        with raw_call(follower.url, waiting(namespace)):
            demand(waiting=1)
        demand(waiting=0, refused=0)
        assert post(follower.url, waiting(namespace, 1))[0] == 429
        status, reply = post(follower.url, waiting(namespace, 301))
        assert (status, "waitSeconds" in reply["message"]) == (400, True)
    scale(api, namespace, 1)
    wait_ready(api, namespace, "arena", 1)
    demand(refused=1)
    assert not servers_of(api, namespace, "arena", "Allocated")


def test_repeats_of_an_id_count_once_and_get_one_server(
    sandbox, api, namespace, make_fleet, allocator_url, pool, demand
):
    make_fleet(replicas=0)
    for request_id in ("a", "a", "b", "a", ""):
        assert post(allocator_url, from_fleet(namespace, requestId=request_id))[0] == 429
    twins = [
        pool.submit(allocate, allocator_url, namespace, waitSeconds=seconds, requestId="c") for seconds in (90, 120)
    ]
    demand(waiting=1, refused=3)
    for name, count in (("muster_fleet_requests_waiting", 1), ("muster_fleet_requests_refused_total", 3)):
        eventually(
            lambda name=name, count=count: scrape(sandbox, "controller-1").value(name, namespace=namespace) == count
        )
    scale(api, namespace, 2)
    assert len({twin.result(60) for twin in twins}) == 1
    wait_ready(api, namespace, "arena", 1)


def test_waiting_requests_have_their_own_limit(sandbox, namespace, make_fleet, demand):
    make_fleet(replicas=0)
    make_fleet("other", 1)
    with allocator(sandbox, "--max-waiting=1", "--max-queued=3") as small, ExitStack() as callers:
        for _ in range(3):
            callers.enter_context(raw_call(small.url, waiting(namespace)))
        demand(waiting=3)
        status, reply = post(small.url, waiting(namespace))
        assert (status, "the limit of 3 requests with waitSeconds" in reply["message"]) == (503, True)
        assert allocate(small.url, namespace, "other")


@pytest.mark.exclusive  # All namespaces share these few places.
def test_only_a_few_wait_in_the_api_server(sandbox, api, namespace, make_fleet, pool, demand):
    make_fleet(replicas=0)
    body = {"apiVersion": ALLOCATIONS.api_version, "kind": ALLOCATIONS.kind, "spec": {"waitSeconds": 25}}
    calls = [pool.submit(api.request, "POST", ALLOCATIONS.path(namespace), body) for _ in range(10)]
    demand(waiting=8, refused=2)
    scale(api, namespace, 10)
    assert sorted(call.result(60)["status"]["state"] for call in calls) == ["Allocated"] * 8 + ["UnAllocated"] * 2


def test_a_fleet_sleeps_at_zero_and_wakes_for_a_waiting_or_a_refused_caller(
    api, namespace, make_fleet, allocator_url, demand
):
    def has_size(replicas):
        return eventually(lambda: api.get(FLEETS, namespace, "arena")["spec"]["replicas"] == replicas, 60)

    make_fleet(replicas=1, labels={"mode": "duel"})
    autoscale(api, namespace, windowSeconds=2)
    has_size(0)
    wait_ready(api, namespace, "arena", 0)
    by_label = {"namespace": namespace, "gameServerSelectors": [{"matchLabels": {"mode": "duel"}}]}
    assert post(allocator_url, by_label | {"waitSeconds": 25})[0] == 200
    eventually(lambda: dig(api.get(FLEETS, namespace, "arena"), "status", "totalAllocations") == 1)
    demand(waiting=0)
    time.sleep(2)  # Until the allocation has left the window, it may make the fleet grow.
    has_size(1)
    eventually(lambda: len(servers_of(api, namespace, "arena")) == 1)
    wait_ready(api, namespace, "arena", 0)
    assert post(allocator_url, by_label)[0] == 429
    eventually(lambda: api.get(FLEETS, namespace, "arena")["spec"]["replicas"] > 1)


def test_players_who_share_servers_ask_for_a_part_of_one(api, namespace, make_fleet, allocator_url, pool, demand):
    make_fleet(replicas=0, counters=rooms(0, capacity=4))
    selectors = [{"gameServerState": state} for state in ("Allocated", "Ready")]
    seat = {
        "gameServerSelectors": selectors,
        "strict": True,
        "counters": {"rooms": {"action": "Increment", "amount": 1}},
    }
    calls = [pool.submit(allocate, allocator_url, namespace, waitSeconds=25, **seat) for _ in range(6)]
    demand(waiting=6, waitingServers=2)
    scale(api, namespace, 2)
    assert len({call.result(60) for call in calls}) == 2


def test_a_request_across_clusters_waits_too(api, namespace, make_fleet, allocator_url, pool, demand):
    make_fleet(replicas=0)
    policy = {
        "apiVersion": ALLOCATION_POLICIES.api_version,
        "kind": ALLOCATION_POLICIES.kind,
        "metadata": {"name": "here"},
    }
    spec = {
        "priority": 1,
        "weight": 1,
        "connectionInfo": {"clusterName": "here", "namespace": namespace, "secretName": "none"},
    }
    api.create(ALLOCATION_POLICIES, namespace, policy | {"spec": spec})
    across = {"multiClusterSetting": {"enabled": True}}
    eventually(lambda: post(allocator_url, from_fleet(namespace, **across))[0] == 429)
    call = pool.submit(allocate, allocator_url, namespace, waitSeconds=25, **across)
    demand(waiting=1)
    scale(api, namespace, 1)
    assert call.result(60)


@pytest.mark.exclusive
def test_the_line_outlasts_its_leader(sandbox, api, namespace, make_fleet, faults, pool, demand):
    make_fleet(replicas=0)
    with allocator(sandbox) as follower:
        calls = []
        for _ in range(3):
            calls.append(pool.submit(allocate, follower.url, namespace, waitSeconds=120))
            demand(waiting=len(calls))
        with raw_call(sandbox.allocator_urls[0], waiting(namespace)):
            demand(waiting=4)
            faults.kill("allocator")
        demand(waiting=3)
        for served, call in enumerate(calls[:2], start=1):
            scale(api, namespace, served)
            assert call.result(60)
            assert not any(later.done() for later in calls[served:])
        follower.process.terminate()
        with pytest.raises(AssertionError, match="the allocator is stopping"):
            calls[2].result(60)
    assert len(servers_of(api, namespace, "arena", "Allocated")) == 2
