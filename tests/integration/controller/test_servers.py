import re
import time

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    EVENTS,
    GAMESERVERS,
    NODES,
    PODS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.names import REASON_ANNOTATION, SIDECAR_CONTAINER
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.health import SIDECAR_DOWN_SECONDS
from tests.support.clusters.nodes import on_private_nodes, private_nodes
from tests.support.fleets import gameserver, wait_ready
from tests.support.servers import allocate, set_state, state_now, wait_state
from tests.support.waiting import eventually


def lose_pod(api, namespace, name):
    api.request("DELETE", PODS.path(namespace, name), {"gracePeriodSeconds": 0})


def test_a_server_from_creation_to_deletion(api, namespace):
    ports = [
        {"name": "game", "containerPort": 7654, "protocol": "TCPUDP"},
        {"name": "through", "portPolicy": "Passthrough"},
        {"name": "fixed", "portPolicy": "Static", "containerPort": 1, "hostPort": 6001},
        {"name": "inner", "portPolicy": "None", "containerPort": 2},
    ]
    api.create(GAMESERVERS, namespace, gameserver(ports=ports, counters={"rooms": {"count": 1}}, simulate="never"))
    server = wait_state(api, namespace, "solo", "Scheduled")
    status, pod = server["status"], api.get(PODS, namespace, "solo")
    numbers = {port["name"]: port["port"] for port in status["ports"]}
    assert list(numbers) == ["game-tcp", "through", "fixed", "inner", "game-udp"]
    assert 7000 <= numbers["game-tcp"] == numbers["game-udp"] != numbers["through"] <= 8000
    on_pod = [port.get("hostPort", port["containerPort"]) for port in pod["spec"]["containers"][0]["ports"]]
    assert on_pod == list(numbers.values())
    assert status["nodeName"] == pod["spec"]["nodeName"]
    assert status["address"] == api.get(NODES, None, status["nodeName"])["status"]["addresses"][0]["address"]
    assert status["counters"] == {"rooms": {"count": 1, "capacity": 1000}}
    assert server["spec"]["health"] == {"periodSeconds": 5, "initialDelaySeconds": 5, "failureThreshold": 3}

    set_state(api, namespace, "solo", "RequestReady")
    wait_state(api, namespace, "solo", "Ready")

    api.patch(PODS, namespace, "solo", {"metadata": {"finalizers": ["example.com/slow-exit"]}})
    set_state(api, namespace, "solo", "Shutdown")
    eventually(lambda: api.get(PODS, namespace, "solo")["metadata"].get("deletionTimestamp"))
    assert state_now(api, namespace, "solo") == "Shutdown"
    api.patch(PODS, namespace, "solo", {"metadata": {"finalizers": None}})
    wait_state(api, namespace, "solo", None)


def test_a_development_server_has_no_pod_and_can_be_allocated(api, namespace, allocator_url):
    body = gameserver(ports=[{"name": "game", "portPolicy": "Static", "hostPort": 7001}])
    metadata = {"annotations": {"agones.dev/dev-address": "127.0.0.9"}, "labels": {"agones.dev/fleet": "arena"}}
    api.create(GAMESERVERS, namespace, merged(body, {"metadata": metadata}))
    status = wait_state(api, namespace, "solo", "Ready")["status"]
    assert (status["address"], status["ports"]) == ("127.0.0.9", [{"name": "game", "port": 7001}])
    assert allocate(allocator_url, namespace) == "solo"
    assert api.list(PODS, namespace) == []
    set_state(api, namespace, "solo", "Shutdown")
    wait_state(api, namespace, "solo", None)


def test_lost_failed_finished_and_refused_pods(api, namespace):
    for name in ("lost", "finished"):
        api.create(GAMESERVERS, namespace, gameserver(name))
        wait_state(api, namespace, name, "Ready")
    api.create(GAMESERVERS, namespace, gameserver("crashed", simulate="crash"))
    api.create(GAMESERVERS, namespace, gameserver("refused", image=""))
    api.create(PODS, namespace, {"metadata": {"name": "namesake"}, "spec": gameserver()["spec"]["template"]["spec"]})
    api.create(GAMESERVERS, namespace, gameserver("namesake"))
    lose_pod(api, namespace, "lost")
    api.patch(PODS, namespace, "finished", {"status": {"phase": "Succeeded"}}, subresource="status")

    wait_state(api, namespace, "finished", None)
    for name, state, words in [
        # Even without grace, a Pod is first marked as deleted and then removed.
        ("lost", "Unhealthy", "Pod is gone|Pod was deleted"),
        ("crashed", "Unhealthy", "Pod failed"),
        ("refused", "Error", r"containers\[0\].image"),
        ("namesake", "Error", "another Pod has its name"),
    ]:
        assert re.search(words, wait_state(api, namespace, name, state)["metadata"]["annotations"]["muster/reason"])
    assert eventually(lambda: api.list(EVENTS, namespace, fields="involvedObject.name=refused,reason=Error"))


def test_a_server_whose_node_changes_address_is_unhealthy(api, namespace):
    with private_nodes(api, namespace, 1) as (node,):
        api.create(GAMESERVERS, namespace, on_private_nodes(gameserver(), namespace))
        wait_state(api, namespace, "solo", "Ready")
        moved = {"status": {"addresses": [{"type": "InternalIP", "address": "127.0.9.99"}]}}
        api.patch(NODES, None, node, moved, subresource="status")
        wait_state(api, namespace, "solo", "Unhealthy")


@pytest.mark.exclusive
def test_pods_lost_while_the_controller_is_down_are_noticed_and_replaced(
    api, namespace, make_fleet, allocator_url, faults
):
    lost = {name_of(server) for server in make_fleet(replicas=2)}
    allocate(allocator_url, namespace)
    for name in lost:
        api.patch(
            GAMESERVERS, namespace, name, {"metadata": {"finalizers": ["agones.dev/controller", "example.com/hold"]}}
        )
    faults.stop("controller")
    for name in lost:
        lose_pod(api, namespace, name)
    faults.start("controller")

    for name in lost:
        # Only the write of Unhealthy leaves this reason.
        assert (
            wait_state(api, namespace, name, "Shutdown")["metadata"]["annotations"]["muster/reason"]
            == "its Pod is gone"
        )
        api.patch(GAMESERVERS, namespace, name, {"metadata": {"finalizers": None}})
    assert not lost & {name_of(server) for server in wait_ready(api, namespace, "arena", 2)}


def test_a_sidecar_that_stays_down_ends_an_idle_server_and_no_match(api, namespace):
    ended = {"terminated": {"exitCode": 137, "finishedAt": timestamp(time.time() - SIDECAR_DOWN_SECONDS + 3)}}
    down = {"name": SIDECAR_CONTAINER, "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": ended}
    down |= {"image": "sidecar", "imageID": "", "ready": False, "restartCount": 2}
    for name, state in (("match", "Allocated"), ("idle", "Ready")):
        api.create(GAMESERVERS, namespace, gameserver(name))
        wait_state(api, namespace, name, "Ready")
        set_state(api, namespace, name, state)
        pod = api.get(PODS, namespace, name)
        pod["status"]["initContainerStatuses"] = [down]
        api.request("PUT", PODS.path(namespace, name, "status"), pod)
    assert "sidecar" in wait_state(api, namespace, "idle", "Unhealthy")["metadata"]["annotations"][REASON_ANNOTATION]
    assert state_now(api, namespace, "match") == "Allocated"
