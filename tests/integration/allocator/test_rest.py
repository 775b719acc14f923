import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import labels_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS, NODES, PODS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import is_leaving, ready_patch
from tests.support.clusters.nodes import on_private_nodes, private_nodes
from tests.support.fleets import gameserver, servers_of
from tests.support.modules import run_module
from tests.support.servers import allocate, at_once, change, from_fleet, post, scale, wait_state
from tests.support.waiting import eventually


def join(namespace, **fields):
    selectors = [{"gameServerState": state} for state in ("ALLOCATED", "READY")]
    return (
        from_fleet(namespace, gameServerSelectors=selectors, counters={"rooms": {"action": "Increment", "amount": 1}})
        | fields
    )


def test_the_reply_is_what_was_stored(api, namespace, make_fleet, allocator_url):
    make_fleet("other", 1)
    make_fleet(replicas=1, counters={"rooms": {"capacity": 5}}, lists={"players": {"capacity": 2}})
    metadata = {"labels": {"map": "dunes"}, "annotations": {"note": "any text"}}
    status, reply = post(
        allocator_url, from_fleet(namespace, metadata=metadata, lists={"players": {"addValues": ["p1"]}})
    )
    stored = servers_of(api, namespace, "arena", "Allocated")[0]
    assert status == 200
    del stored["metadata"]["annotations"]["muster/writes"]
    assert reply == {field: stored["status"][field] for field in ("address", "addresses", "ports", "nodeName")} | {
        "gameServerName": name_of(stored),
        "source": "local",
        "metadata": {field: stored["metadata"][field] for field in metadata},
        "counters": {"rooms": {"count": "0", "capacity": "5"}},
        "lists": {"players": {"values": ["p1"], "capacity": "2"}},
    }
    assert labels_of(stored)["map"] == "dunes"
    status, reply = post(allocator_url, from_fleet(namespace))
    assert (status, reply["code"], reply["details"]) == (429, 8, [])


def test_bad_requests_name_their_cause_and_consume_nothing(api, namespace, make_fleet, allocator_url):
    before = make_fleet(replicas=1)
    for body, status, words in [
        (from_fleet(namespace, metadata={"labels": {"a$b": "c"}}), 400, "metadata.labels: key 'a$b'"),
        (from_fleet(namespace, scheduling="Spread"), 400, "scheduling: must be one of Packed, Distributed"),
        ({}, 400, "namespace: is required"),
        (b"{not json", 400, "not JSON"),
        (b"[" * 50_000, 400, "not JSON"),
        (b" " * 200_000, 413, "limit of 131072 bytes"),
    ]:
        answered, reply = post(allocator_url, body)
        assert (answered, reply["code"]) == (status, 3)
        assert words in reply["message"]
    assert post(allocator_url, {}, method="GET")[0] == 501
    assert post(allocator_url, {}, route="/elsewhere")[0] == 404
    assert servers_of(api, namespace, "arena") == before


@pytest.mark.exclusive
def test_clients_a_module_and_a_scale_down_race_and_every_server_given_is_distinct_and_alive(
    api, sandbox, namespace, make_fleet, allocator_url
):
    make_fleet(replicas=150, timeout=180)
    by_clients, by_module, started = [], [], threading.Event()

    def client(_):
        started.wait(120)
        for _ in range(2):
            status, reply = post(allocator_url, from_fleet(namespace))
            if status == 429:
                return
            assert status == 200, reply
            by_clients.append(reply["gameServerName"])

    def module():
        for _ in range(3):
            result = run_module(
                "allocation", {"namespace": namespace, "fleet": "arena", "count": 10}, sandbox.kubeconfig
            )
            by_module.extend(server["name"] for server in result.get("gameservers", ()))

    with ThreadPoolExecutor(2) as pool:
        racers = [pool.submit(module), pool.submit(at_once, client, range(50))]
        try:
            eventually(lambda: servers_of(api, namespace, "arena", "Allocated"), 60, 0.02)
            started.set()
            eventually(lambda: by_clients, 60, 0.001)
            scale(api, namespace, 0)
            eventually(lambda: not servers_of(api, namespace, "arena", "Ready"), 60)
        finally:
            started.set()
        for racer in racers:
            racer.result()

    received = by_clients + by_module
    assert by_module
    assert by_clients
    assert len(set(received)) == len(received)
    eventually(lambda: sorted(map(name_of, api.list(PODS, namespace))) == sorted(received), 60)
    alive = [name_of(server) for server in servers_of(api, namespace, "arena", "Allocated") if not is_leaving(server)]
    assert sorted(alive) == sorted(received)


def test_400_joins_from_50_clients_all_land_on_one_shared_server(api, namespace, make_fleet, allocator_url):
    make_fleet(replicas=2, counters={"rooms": {"capacity": 1000}})
    replies = at_once(lambda _: post(allocator_url, join(namespace)), range(400))
    assert Counter(status for status, _ in replies) == {200: 400}
    assert sorted(int(reply["counters"]["rooms"]["count"]) for _, reply in replies) == list(range(1, 401))
    (shared,) = servers_of(api, namespace, "arena", "Allocated")
    assert shared["status"]["counters"]["rooms"]["count"] == 400


def test_a_join_that_overfills_the_annotations_is_refused_alone(api, namespace, make_fleet, allocator_url):
    make_fleet(replicas=1, counters={"rooms": {}})
    large = [join(namespace, metadata={"annotations": {f"part-{n}": "x" * 100_000}}) for n in range(3)]
    replies = at_once(lambda request: post(allocator_url, request), [*large, *[join(namespace)] * 10])
    assert sorted(status for status, _ in replies) == [200] * 12 + [400]
    assert servers_of(api, namespace, "arena")[0]["status"]["counters"]["rooms"]["count"] == 12


def test_strict_joins_fill_each_server_exactly_and_ids_hold_on_shared_servers(
    api, namespace, make_fleet, allocator_url
):
    make_fleet(replicas=3, counters={"rooms": {"capacity": 10}})

    def seats():
        return sorted(server["status"]["counters"]["rooms"]["count"] for server in servers_of(api, namespace, "arena"))

    def ask(number):
        status, reply = post(allocator_url, join(namespace, strict=True, requestId=f"player-{number}"))
        return reply["gameServerName"] if status == 200 else status

    first = at_once(ask, [*range(25), *range(25)])
    assert first[:25] == first[25:]
    assert seats() == [5, 10, 10]
    assert at_once(ask, range(25, 35)).count(429) == 5
    assert at_once(ask, range(25)) == first[:25]
    assert seats() == [10, 10, 10]
    status, reply = post(allocator_url, from_fleet(namespace, requestId="player-0"))
    assert (status, reply["code"], "different request" in reply["message"]) == (409, 6, True)


def test_pod_metadata_reaches_the_pod_and_leaves_with_the_match(api, namespace, make_fleet, allocator_url):
    make_fleet(replicas=1)
    name = allocate(allocator_url, namespace, podMetadata={"labels": {"map": "dunes"}}, requestId="first")
    eventually(lambda: labels_of(api.get(PODS, namespace, name)).get("map") == "dunes")
    change(api, namespace, name, ready_patch)
    eventually(lambda: "map" not in labels_of(api.get(PODS, namespace, name)))
    assert allocate(allocator_url, namespace, requestId="second") == name
    assert (
        post(allocator_url, from_fleet(namespace, podMetadata={"labels": {"map": "dunes"}}, requestId="first"))[0]
        == 429
    )


def test_a_server_on_a_closing_node_is_not_handed_out(api, namespace, allocator_url):
    with private_nodes(api, namespace, 1) as (node,):
        api.create(GAMESERVERS, namespace, on_private_nodes(gameserver(counters={"rooms": {}}), namespace))
        wait_state(api, namespace, "solo", "Ready")
        taints = api.get(NODES, None, node)["spec"]["taints"]
        removal = [*taints, {"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]
        for closed in ({"unschedulable": True}, {"taints": removal}):
            for spec, status in ((closed, 429), ({"unschedulable": False, "taints": taints}, 200)):
                api.patch(NODES, None, node, {"spec": spec})
                eventually(lambda status=status: post(allocator_url, join(namespace))[0] == status)
