"""The installed control plane serves matches."""

import ssl

import pytest
import urllib3

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    annotations_of,
    labels_of,
    name_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, NODES, PODS
from ansible_collections.muster.agones.plugins.module_utils._rules.names import (
    FLEET_LABEL,
    SIDECAR_CONTAINER,
    SYSTEM_NAMESPACE,
)
from tests.support.clusters.hardening import ASSIGNED_ID
from tests.support.fleets import servers_of, wait_ready
from tests.support.games.players import CONTAINER_PORT, tell
from tests.support.waiting import eventually

testinfra_hosts = ["local://"]


def allocate(allocator, *, with_certificate=True, **fields):
    context = ssl.create_default_context(cafile=allocator.ca)
    if with_certificate:
        context.load_cert_chain(allocator.cert, allocator.key)
    request = {"namespace": "games", "gameServerSelectors": [{"matchLabels": {FLEET_LABEL: "arena"}}]} | fields
    with urllib3.PoolManager(ssl_context=context, retries=False, timeout=60) as client:
        return client.request("POST", f"{allocator.url}/gameserverallocation", json=request)


def test_the_services_run_unprivileged_and_the_image_has_their_libraries(host, api, is_hardened):
    pods = api.list(PODS, SYSTEM_NAMESPACE)
    states = sorted(
        (each["name"], each["ready"], each["restartCount"])
        for pod in pods
        for each in pod["status"]["containerStatuses"]
    )
    assert states == [("allocator", True, 0)] * 2 + [("controller", True, 0)] * 2

    # Only some autoscalers load these.
    probe = "import extism, os, zoneinfo; print(zoneinfo.ZoneInfo('Asia/Tokyo'), os.getuid(), os.access('/', os.W_OK))"
    output = host.check_output(
        "kubectl exec -n %s deployment/muster-controller -- python -c %s", SYSTEM_NAMESPACE, probe
    )
    assert output == f"Asia/Tokyo {ASSIGNED_ID if is_hardened else 1000} False"


def test_a_game_has_no_token_and_can_be_guaranteed_its_resources(host, api, is_hardened):
    name = name_of(wait_ready(api, "games", "arena", 3)[0])
    probe = "import glob, os; print(os.getuid(), glob.glob('/var/run/secrets/**/token', recursive=True) != [])"
    seen = [
        host.check_output("kubectl exec -n games %s -c %s -- python -c %s", name, container, probe)
        for container in ("game", SIDECAR_CONTAINER)
    ]
    user = ASSIGNED_ID if is_hardened else 1000
    assert seen == [f"{user} False", f"{user} True"]
    assert api.get(PODS, "games", name)["status"]["qosClass"] == ("Guaranteed" if is_hardened else "Burstable")


def test_a_match_over_mtls_is_played_and_marks_its_pod(api, allocator, is_hardened):
    wait_ready(api, "games", "arena", 3)
    reply = allocate(allocator, podMetadata={"labels": {"map": "dunes"}, "annotations": {"match": "final"}})
    assert reply.status == 200, reply.data
    allocation = reply.json()
    name = allocation["gameServerName"]
    assert allocation["ports"][0]["port"] in ([CONTAINER_PORT] if is_hardened else range(7100, 7200))
    server = {"metadata": {"name": name}, "status": allocation}
    eventually(lambda: tell(server, "HELLO") == f"{name} build 1 is Allocated")

    def marks():
        pod = api.get(PODS, "games", name)
        return labels_of(pod).get("map"), annotations_of(pod).get("match")

    eventually(lambda: marks() == ("dunes", "final"))
    assert tell(server, "AGAIN") == "ok"
    eventually(lambda: marks() == (None, None))


def test_a_caller_without_a_certificate_gets_no_server(api, allocator):
    wait_ready(api, "games", "arena", 3)
    with pytest.raises((urllib3.exceptions.SSLError, urllib3.exceptions.ProtocolError)):
        allocate(allocator, with_certificate=False)
    assert not servers_of(api, "games", "arena", "Allocated")


def test_a_match_from_kubectl_ends_with_its_pod(api, match):
    eventually(lambda: tell(match, "HELLO") == f"{name_of(match)} build 1 is Allocated")
    assert tell(match, "END") == "ok"
    eventually(lambda: not api.get(PODS, "games", name_of(match)), timeout=90)


@pytest.mark.parametrize(("scheduling", "nodes_used"), [("Packed", 1), ("Distributed", 2)])
def test_placement(api, is_hardened, scheduling, nodes_used):
    if is_hardened:
        pytest.skip("placement is tested in a namespace of its own, which is never hardened")
    # The scheduler goes by shares of a node. These outweigh what else runs there, and four fit on one.
    room = api.get(NODES, None, "node-1")["status"]["allocatable"]
    share = {"cpu": f"{int(room['cpu']) * 100}m", "memory": f"{int(room['memory'].removesuffix('Ki')) // 10}Ki"}
    template = api.get(FLEETS, "games", "arena")["spec"]["template"]
    template["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": share}
    name = scheduling.lower()
    spec = {"replicas": 4, "scheduling": scheduling, "template": template}
    api.create(FLEETS, "placement", {"metadata": {"name": name}, "spec": spec})

    servers = wait_ready(api, "placement", name, 4, timeout=180)
    assert len({server["status"]["nodeName"] for server in servers}) == nodes_used
    for server in servers:
        assert tell(server, "HELLO").startswith(f"{name_of(server)} build 1 is ")

    api.delete(FLEETS, "placement", name)
    eventually(lambda: not api.list(PODS, "placement"), timeout=90)
