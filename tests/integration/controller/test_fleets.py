import time
from collections import Counter

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
    NODES,
    PODS,
    Resource,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import node_of
from tests.support.clusters.nodes import on_private_nodes, private_nodes
from tests.support.fleets import fleet, servers_of, wait_ready
from tests.support.servers import allocate, condition, from_fleet, post, scale, set_state, state_now, wait_state
from tests.support.waiting import eventually

QUOTAS = Resource("v1", "ResourceQuota", "resourcequotas")


def test_a_quota_gives_a_visible_reason_few_creations_and_then_a_full_fleet(api, namespace):
    api.create(QUOTAS, namespace, {"metadata": {"name": "tight"}, "spec": {"hard": {"pods": "2"}}})
    eventually(lambda: dig(api.get(QUOTAS, namespace, "tight"), "status", "used"))
    api.create(FLEETS, namespace, fleet(replicas=5))
    created, lifted_at = set(), time.monotonic() + 60
    assert "exceeded quota" in eventually(lambda: condition(api, namespace, "ReplicaFailure"))["message"]
    while time.monotonic() < lifted_at:
        created |= {name_of(server) for server in servers_of(api, namespace, "arena")}
        time.sleep(0.5)
    assert len(servers_of(api, namespace, "arena", "Ready")) == 2
    assert 5 < len(created) <= 20
    api.delete(QUOTAS, namespace, "tight")
    wait_ready(api, namespace, "arena", 5)
    eventually(lambda: condition(api, namespace, "ReplicaFailure", "False"))


def test_a_crashing_build_is_backed_off_and_says_why(api, namespace):
    api.create(FLEETS, namespace, fleet(replicas=10, simulate="crash"))
    failure = eventually(lambda: condition(api, namespace, "Stalled"))
    assert (failure["reason"], "its Pod failed" in failure["message"]) == ("StartFailed", True)
    created, until = set(), time.monotonic() + 10
    while time.monotonic() < until:
        created |= {name_of(server) for server in servers_of(api, namespace, "arena")}
        time.sleep(0.05)
    # At most two rounds of all ten, then rounds of four after 2 and 4 s.
    assert 0 < len(created) <= 2 * 10 + 3 * 4


def test_scaling_status_and_inheritance(api, namespace, make_fleet, allocator_url):
    servers = make_fleet(replicas=4, labels={"tier": "gold"}, counters={"rooms": {"capacity": 5}})
    assert len({server["status"]["ports"][0]["port"] for server in servers}) == 4
    for server in servers:
        assert (server["metadata"]["labels"]["tier"], server["spec"]["scheduling"]) == ("gold", "Packed")
        assert "managedFields" not in server["metadata"]
    match = allocate(allocator_url, namespace)
    reserved = next(name for name in map(name_of, servers) if name != match)
    set_state(api, namespace, reserved, "Reserved")
    api.patch(FLEETS, namespace, "arena", {"spec": {"allocationOverflow": {"labels": {"surplus": "yes"}}}})
    scale(api, namespace, 0)

    expected = {"replicas": 2, "readyReplicas": 0, "allocatedReplicas": 1, "reservedReplicas": 1}
    expected["counters"] = {"rooms": {"count": 0, "capacity": 10, "allocatedCount": 0, "allocatedCapacity": 5}}
    for resource in (FLEETS, GAMESERVER_SETS):
        eventually(lambda resource=resource: expected.items() <= api.list(resource, namespace)[0]["status"].items())
    eventually(lambda: {name_of(server) for server in servers_of(api, namespace, "arena")} == {match, reserved})
    assert list(map(name_of, eventually(lambda: api.list(GAMESERVERS, namespace, labels="surplus=yes")))) == [match]


@pytest.mark.parametrize(("scheduling", "spread"), [("Packed", [6]), ("Distributed", [2, 2, 2])])
def test_the_strategy_reaches_the_scheduler(api, namespace, scheduling, spread):
    with private_nodes(api, namespace, 3):
        manifest = on_private_nodes(fleet(replicas=6, scheduling=scheduling), namespace)
        manifest["spec"]["template"]["spec"]["template"]["spec"]["containers"][0]["resources"] = {
            "requests": {"cpu": "8"}
        }
        api.create(FLEETS, namespace, manifest)
        servers = wait_ready(api, namespace, "arena", 6)
        assert list(Counter(map(node_of, servers)).values()) == spread
        assert {server["spec"]["scheduling"] for server in servers} == {scheduling}


@pytest.mark.parametrize("propagation", ["Background", "Foreground"])
def test_deleting_a_fleet_lets_its_match_finish(api, namespace, make_fleet, allocator_url, propagation):
    make_fleet(replicas=3)
    match = allocate(allocator_url, namespace)
    api.delete(FLEETS, namespace, "arena", propagation=propagation)
    eventually(lambda: [name_of(server) for server in servers_of(api, namespace, "arena")] == [match])
    eventually(lambda: api.get(FLEETS, namespace, "arena")["status"]["replicas"] == 1)
    for resource in (GAMESERVERS, PODS):
        assert "deletionTimestamp" not in api.get(resource, namespace, match)["metadata"]
    assert state_now(api, namespace, match) == "Allocated"
    set_state(api, namespace, match, "Shutdown")
    eventually(lambda: not api.list(FLEETS, namespace) + api.list(GAMESERVER_SETS, namespace), 60)


def test_an_annotation_makes_deletion_end_matches(api, namespace, make_fleet, allocator_url):
    make_fleet(replicas=1)
    match = allocate(allocator_url, namespace)
    api.delete(FLEETS, namespace, "arena")
    api.patch(FLEETS, namespace, "arena", {"metadata": {"annotations": {"muster/end-matches-on-delete": "true"}}})
    wait_state(api, namespace, match, None)
    eventually(lambda: not api.list(FLEETS, namespace))


def test_a_cordoned_node_keeps_only_its_match(api, namespace, allocator_url):
    with private_nodes(api, namespace, 2):
        api.create(FLEETS, namespace, on_private_nodes(fleet(replicas=3), namespace))
        wait_ready(api, namespace, "arena", 3)
        match = allocate(allocator_url, namespace)
        cordoned = node_of(api.get(GAMESERVERS, namespace, match))
        api.patch(NODES, None, cordoned, {"spec": {"unschedulable": True}})
        eventually(
            lambda: [name_of(pod) for pod in api.list(PODS, namespace, fields=f"spec.nodeName={cordoned}")] == [match]
        )
        assert cordoned not in map(node_of, wait_ready(api, namespace, "arena", 2))


def test_an_unknown_status_field_survives_allocation_labelling_and_shutdown(api, namespace, make_fleet, allocator_url):
    name = name_of(make_fleet(replicas=1)[0])
    future = {
        "status": {"future": {"kept": [1]}},
        "metadata": {"finalizers": ["agones.dev/controller", "example.com/hold"]},
    }
    api.patch(GAMESERVERS, namespace, name, future)
    api.patch(FLEETS, namespace, "arena", {"status": {"future": 1}}, subresource="status")
    assert post(allocator_url, from_fleet(namespace, metadata={"labels": {"map": "dunes"}}))[0] == 200
    assert api.get(GAMESERVERS, namespace, name)["status"]["future"] == {"kept": [1]}
    set_state(api, namespace, name, "RequestReady")
    assert wait_state(api, namespace, name, "Ready")["status"]["future"] == {"kept": [1]}
    scale(api, namespace, 0)
    eventually(lambda: api.get(GAMESERVERS, namespace, name)["metadata"]["finalizers"] == ["example.com/hold"])
    assert api.get(GAMESERVERS, namespace, name)["status"]["future"] == {"kept": [1]}
    assert api.get(FLEETS, namespace, "arena")["status"]["future"] == 1
    api.patch(GAMESERVERS, namespace, name, {"metadata": {"finalizers": None}})
