"""`--ip-family ipv6`: the API server, the allocators and a sidecar, all called on ::1."""

import ipaddress

import grpc
import pytest
import urllib3

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    ALLOCATIONS,
    FLEETS,
    GAMESERVERS,
    LEASES,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import SYSTEM_NAMESPACE
from muster.allocator.peer_protocol import URL
from muster.allocator.proto.allocation_pb2 import AllocationRequest, AllocationResponse
from muster.sidecar.proto.stable_pb2 import Empty
from tests.support.clusters.api import Api
from tests.support.clusters.sandbox import own_sandbox
from tests.support.fleets import fleet, gameserver, wait_ready
from tests.support.games.sidecar import running_sidecar
from tests.support.servers import from_fleet, post, wait_state


def call_grpc(target, method, request):
    with grpc.insecure_channel(target, [("grpc.enable_http_proxy", 0)]) as channel:
        return channel.unary_unary(method)(request.SerializeToString(), timeout=30)


@pytest.mark.timeout(400)
@pytest.mark.second_sandbox
def test_allocations_and_sdk_calls(tmp_path):
    with own_sandbox("--ip-family=ipv6", "--allocators=2", "--node-count=2") as sandbox:
        api = Api(sandbox.kubeconfig)
        api.create(FLEETS, "default", fleet("arena", 5))
        api.create(GAMESERVERS, "default", gameserver(simulate="never"))
        wait_ready(api, "default", "arena", 5, timeout=90)
        peer_url = api.get(LEASES, SYSTEM_NAMESPACE, "muster-allocator")["metadata"]["annotations"][URL]
        assert all("://[::1]:" in url for url in (sandbox.server, peer_url, *sandbox.allocator_urls))

        # One of the two allocators is a follower.
        given = {}
        for url in sandbox.allocator_urls:
            status, reply = post(url, from_fleet("default"))
            assert status == 200, reply
            request = AllocationRequest(namespace="default")
            raw = call_grpc(url.removeprefix("http://"), "/allocation.AllocationService/Allocate", request)
            message = AllocationResponse.FromString(raw)
            given |= {reply["gameServerName"]: reply["address"], message.gameServerName: message.address}
        reply = api.create(ALLOCATIONS, "default", {"spec": {"selectors": [{}]}})["status"]
        given[reply["gameServerName"]] = reply["address"]
        assert [ipaddress.ip_address(address).version for address in given.values()] == [6] * 5

        wait_state(api, "default", "solo", "Scheduled")
        flags = [f"--kubeconfig={sandbox.kubeconfig}", "--gameserver-name=solo", "--pod-namespace=default"]
        with running_sidecar(tmp_path, *flags, "--address=localhost", "--health-address=::1") as sidecar:
            assert urllib3.request("GET", f"http://[::1]:{sidecar.health_port}/healthz").status == 200
            call_grpc(f"[::1]:{sidecar.grpc_port}", "/agones.dev.sdk.SDK/Ready", Empty())
            wait_state(api, "default", "solo", "Ready")
            assert post(f"http://[::1]:{sidecar.http_port}", {}, route="/allocate")[0] == 200
            wait_state(api, "default", "solo", "Allocated")
