"""What becomes of servers when their node fails, changes its address, is drained or has a port taken."""

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, labels_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
    NODES,
    PODS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import node_of
from tests.support.clusters.nodes import fleet_on, on_private_nodes, private_nodes, selector_for
from tests.support.fleets import fleet, gameserver, servers_of
from tests.support.servers import sdk_allocate, state_now, wait_state
from tests.support.waiting import eventually


def taint(api, node, key):
    taints = [*api.get(NODES, None, node)["spec"]["taints"], {"key": key, "effect": "NoSchedule"}]
    api.patch(NODES, None, node, {"spec": {"taints": taints}})


def turn_unreachable(api, node):
    """Kubernetes' node controller does both of these. A sandbox with simulated nodes does not run it."""
    taint(api, node, "node.kubernetes.io/unreachable")
    api.patch(
        NODES, None, node, {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}, subresource="status"
    )


def set_address(api, node, address):
    api.patch(
        NODES, None, node, {"status": {"addresses": [{"type": "InternalIP", "address": address}]}}, subresource="status"
    )


@pytest.mark.parametrize(
    "fail",
    [turn_unreachable, lambda api, node: taint(api, node, "karpenter.sh/disrupted")],
    ids=["unreachable", "taint"],
)
def test_idle_servers_leave_a_failing_node_and_its_match_stays(api, namespace, fail):
    with private_nodes(api, namespace, 2) as (bad, good):
        match, *_ = map(name_of, fleet_on(api, namespace, [bad, good], [3, 0]))
        sdk_allocate(api, namespace, match)
        fail(api, bad)
        eventually(lambda: list(map(node_of, servers_of(api, namespace, "arena", "Ready"))) == [good, good], 90)
        assert state_now(api, namespace, match) == "Allocated"


def test_a_change_of_address_replaces_idle_servers_and_only_marks_a_match(api, namespace):
    def is_marked():
        return names.ADDRESS_CHANGED_LABEL in labels_of(api.get(GAMESERVERS, namespace, name_of(match)))

    with private_nodes(api, namespace, 1) as (node,):
        match, idle = fleet_on(api, namespace, [node], [2])
        sdk_allocate(api, namespace, name_of(match))
        set_address(api, node, "127.0.9.99")
        wait_state(api, namespace, name_of(idle), None)
        eventually(is_marked)
        set_address(api, node, match["status"]["address"])
        eventually(lambda: not is_marked())
        assert state_now(api, namespace, name_of(match)) == "Allocated"


# The share of nodes that move is taken over the whole cluster.
@pytest.mark.exclusive
def test_idle_servers_outlast_a_wrong_address_on_most_nodes(api, namespace):
    def marked():
        ready = servers_of(api, namespace, "arena", "Ready")
        return {name_of(each) for each in ready if names.ADDRESS_CHANGED_LABEL in labels_of(each)}

    busy = set(map(node_of, api.list(GAMESERVERS, None))) & set(map(name_of, api.list(NODES, None)))
    with private_nodes(api, namespace, 3 + 2 * len(busy)) as nodes:
        servers = fleet_on(api, namespace, nodes, [1] * len(nodes))
        # The first nodes to move are believed, so they get matches.
        for each in servers[:-2]:
            sdk_allocate(api, namespace, name_of(each))
        idle = set(map(name_of, servers[-2:]))
        for each in servers:
            set_address(api, node_of(each), "127.0.9.99")
        eventually(lambda: marked() == idle)
        for each in servers:
            set_address(api, node_of(each), each["status"]["address"])
        eventually(lambda: not marked())
        assert set(map(name_of, servers_of(api, namespace, "arena", "Ready"))) == idle


def test_a_starting_server_that_is_evicted_is_no_failure_of_its_build(api, namespace):
    api.create(FLEETS, namespace, fleet(replicas=1, simulate="never"))
    (first,) = map(name_of, eventually(lambda: servers_of(api, namespace, "arena", "Scheduled")))
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": first}}
    api.patch(PODS, namespace, first, {"metadata": {"labels": {names.SAFE_TO_EVICT_LABEL: "true"}}})
    api.request("POST", PODS.path(namespace, first, "eviction"), eviction)
    wait_state(api, namespace, first, None)
    # A new size makes the status show whatever the controller has concluded by now.
    api.patch(FLEETS, namespace, "arena", {"spec": {"replicas": 2}})
    eventually(lambda: len(servers_of(api, namespace, "arena", "Scheduled")) == 2)
    (server_set,) = api.list(GAMESERVER_SETS, namespace)
    eventually(lambda: dig(api.get(GAMESERVER_SETS, namespace, name_of(server_set)), "status", "replicas") == 2)
    (failure,) = api.get(GAMESERVER_SETS, namespace, name_of(server_set))["status"]["conditions"]
    assert (failure["type"], failure["status"]) == ("ReplicaFailure", "False")


def test_a_server_whose_port_another_pod_holds_gets_another(api, namespace):
    with private_nodes(api, namespace, 1) as (node,):
        api.patch(NODES, None, node, {"spec": {"unschedulable": True}})
        ports = [{"name": "game", "containerPort": 7654, "protocol": "TCPUDP"}]
        api.create(GAMESERVERS, namespace, on_private_nodes(gameserver(ports=ports), namespace))
        taken = wait_state(api, namespace, "solo", "Starting")["spec"]["ports"][0]["hostPort"]
        holder = {"name": "other", "image": "example.com/other", "ports": [{"containerPort": 1, "hostPort": taken}]}
        # The scheduler places it, so that it knows of the port before the node opens.
        spec = {
            "nodeSelector": selector_for(namespace),
            "tolerations": [{"operator": "Exists"}],
            "containers": [holder],
        }
        api.create(PODS, namespace, {"metadata": {"name": "other"}, "spec": spec})
        eventually(lambda: api.get(PODS, namespace, "other")["spec"].get("nodeName"))
        api.patch(NODES, None, node, {"spec": {"unschedulable": None}})
        tcp, udp = wait_state(api, namespace, "solo", "Ready")["status"]["ports"]
        assert taken != tcp["port"] == udp["port"]
        on_pod = api.get(PODS, namespace, "solo")["spec"]["containers"][0]["ports"]
        assert [port["hostPort"] for port in on_pod] == [tcp["port"]] * 2
