import http.client
import json
import os
from contextlib import closing

import psutil
import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ApiError, ForbiddenError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEETS,
    GAMESERVERS,
    NODES,
    PODS,
)
from tests.support.clusters.api import Api
from tests.support.clusters.sandbox import Sandbox
from tests.support.waiting import eventually

testinfra_hosts = ["local://"]

SANDBOX = Sandbox(os.environ["MUSTER_SANDBOX"])
SETTINGS = json.loads(SANDBOX.role_variables.read_text())
[CONTROLLER] = SETTINGS["control_plane_host_controllers"]
[ALLOCATOR] = SETTINGS["control_plane_host_allocators"]
LEASES = "/apis/coordination.k8s.io/v1/namespaces/{}/leases"


def client_of(service):
    """With the very credentials that the service runs with."""
    if service == "sdk":
        return Api(SANDBOX.kubeconfig_for("agones-sdk", "games"), request_retries=0)
    return Api(SANDBOX.services.folder / f"muster-{service}.kubeconfig", request_retries=0)


@pytest.fixture
def admin():
    return Api(SANDBOX.kubeconfig)


@pytest.mark.parametrize(("service", "ports"), [("controller", CONTROLLER), ("allocator", ALLOCATOR)])
def test_a_service_listens_on_loopback_only_and_keeps_its_token_private(host, service, ports):
    process = psutil.Process(SANDBOX.services.pid(f"{service}-1"))
    listening = {tuple(socket.laddr) for socket in process.net_connections() if socket.status == psutil.CONN_LISTEN}
    # An allocator also listens for its peers, on a port that the kernel picks.
    assert {address for address, _ in listening} == {"127.0.0.1"}
    assert {port for _, port in listening} >= set(ports.values())

    argv = host.file(f"/proc/{process.pid}/cmdline").content_string.split("\0")
    kubeconfig = host.file(argv[argv.index("--kubeconfig") + 1])
    assert kubeconfig.mode == 0o600
    assert kubeconfig.user == host.user().name
    assert host.file(str(SANDBOX.services.folder)).mode == 0o700
    assert "Traceback" not in host.file(str(SANDBOX.services.log(f"{service}-1"))).content_string

    review = Api(kubeconfig.path).request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    assert review["status"]["userInfo"]["username"] == f"system:serviceaccount:muster-system:muster-{service}"


@pytest.mark.parametrize(
    ("service", "method", "path"),
    [
        ("controller", "GET", "/api/v1/namespaces/muster-system/secrets"),
        ("controller", "DELETE", FLEETS.path("games", "arena")),
        ("controller", "PATCH", NODES.path(name="node-1")),
        ("controller", "POST", LEASES.format("kube-system")),
        ("allocator", "GET", "/api/v1/namespaces/muster-system/secrets"),
        ("allocator", "DELETE", GAMESERVERS.path("games", "any")),
        ("allocator", "POST", PODS.path("games")),
        ("allocator", "PATCH", FLEETS.path("games", "arena")),
        ("sdk", "GET", GAMESERVERS.path("default")),
        ("sdk", "DELETE", GAMESERVERS.path("games", "any")),
        ("sdk", "GET", PODS.path("games")),
    ],
)
def test_an_account_is_refused_what_it_does_not_need(service, method, path):
    client = client_of(service)
    assert client.list(GAMESERVERS, "games")
    with pytest.raises(ForbiddenError, match=" cannot "):
        client.request(method, path, None if method == "GET" else {})


def test_a_game_server_cannot_be_evicted(admin):
    def counted():
        budgets = admin.request("GET", "/apis/policy/v1/namespaces/games/poddisruptionbudgets")["items"]
        assert budgets[0]["status"]["currentHealthy"] == 3, budgets[0]["status"]
        return True

    # It learns of a new CRD up to 30 s late, and then counts again only when a Pod changes.
    SANDBOX.cluster.stop("kube-controller-manager")
    SANDBOX.cluster.start("kube-controller-manager")
    eventually(counted)
    name = admin.list(PODS, "games")[0]["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    with pytest.raises(ApiError, match="disruption budget"):
        Api(SANDBOX.kubeconfig, request_retries=0).request("POST", PODS.path("games", name, "eviction"), eviction)


def test_the_allocator_hands_out_a_server_from_the_configured_ports(admin):
    connection = http.client.HTTPConnection("127.0.0.1", ALLOCATOR["http_port"], timeout=30)
    request = {"namespace": "games", "gameServerSelectors": [{"matchLabels": {"agones.dev/fleet": "arena"}}]}
    with closing(connection):
        connection.request("POST", "/gameserverallocation", json.dumps(request), {"Content-Type": "application/json"})
        reply = connection.getresponse()
        allocation = json.load(reply)
    assert reply.status == 200, allocation
    assert 7100 <= allocation["ports"][0]["port"] <= 7199
    assert admin.get(GAMESERVERS, "games", allocation["gameServerName"])["status"]["state"] == "Allocated"
