import base64

import grpc
import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    ALLOCATION_POLICIES,
    ALLOCATIONS,
    FLEETS,
    LEASES,
    SECRETS,
)
from tests.support.allocators import Pki, allocator
from tests.support.clusters.api import Api
from tests.support.clusters.remote import add_policy, full_cluster
from tests.support.clusters.rights import account_user, grant
from tests.support.clusters.sandbox import own_sandbox
from tests.support.fleets import fleet, servers_of, wait_ready
from tests.support.servers import at_once, from_fleet, post, scale
from tests.support.services import free_port
from tests.support.waiting import eventually


@pytest.mark.timeout(400)
@pytest.mark.second_sandbox
def test_priority_failover_and_request_ids_between_two_clusters(api, namespace, make_fleet, allocator_url, tmp_path):
    def ask(request_id="", **setting):
        return post(
            allocator_url, from_fleet(namespace, requestId=request_id, multiClusterSetting={"enabled": True} | setting)
        )

    def encoded(name):
        return base64.b64encode((pki.folder / name).read_bytes()).decode()

    status, reply = ask()
    assert (status, "no GameServerAllocationPolicy" in reply["message"]) == (500, True)

    pki, port = Pki(tmp_path / "pki"), free_port()
    grant(api, namespace, account_user("muster-system", "muster-allocator"), group="", resource="secrets", verb="get")
    api.create(
        SECRETS,
        namespace,
        {"metadata": {"name": "far"}, "data": {"tls.crt": encoded("client.crt"), "tls.key": encoded("client.key")}},
    )
    endpoints = [f"127.0.0.1:{free_port()}", f"127.0.0.1:{port}"]
    add_policy(
        api,
        namespace,
        "far",
        2,
        namespace="default",
        allocationEndpoints=endpoints,
        secretName="far",
        serverCa=encoded("ca.crt"),
    )
    add_policy(api, namespace, "near", 1)
    make_fleet(replicas=1)

    with own_sandbox() as far:
        far_api = Api(far.kubeconfig)
        far_api.create(FLEETS, "default", fleet(replicas=3))
        with allocator(far, *pki.flags, port=port):
            wait_ready(far_api, "default", "arena", 3)
            assert ask("first")[1]["source"] == "local"
            replies = at_once(lambda _: ask("second"), range(5))
            ((status, source, second),) = {
                (status, reply.get("source"), reply.get("gameServerName")) for status, reply in replies
            }
            assert (status, source) == (200, endpoints[1])

            scale(api, namespace, 3)
            wait_ready(api, namespace, "arena", 2)
            assert ask("second")[1]["gameServerName"] == second
            third = ask(policySelector={"matchLabels": {"name": "far"}})[1]["gameServerName"]
            assert set(map(name_of, servers_of(far_api, "default", "arena", "Allocated"))) == {second, third}

        # Its server may still be there, so this id must not be given another.
        assert ask("second")[0] == 503
        api.patch(ALLOCATION_POLICIES, namespace, "far", {"spec": {"priority": 0}})
        assert [ask("fourth")[1].get("source"), ask()[1].get("source")] == ["local", "local"]
        status, reply = ask()
        assert (status, "cannot reach cluster 'far'" in reply["message"]) == (503, True)
        api.patch(ALLOCATION_POLICIES, namespace, "far", {"spec": {"weight": 0}})
        eventually(lambda: ask()[0] == 429)


def test_each_cluster_is_tried_once_whichever_replica_is_asked(api, sandbox, namespace, tmp_path):
    pki = Pki(tmp_path / "pki")
    with full_cluster(pki) as (endpoint, calls):
        issuer = base64.b64encode((pki.folder / "ca.crt").read_bytes()).decode()
        add_policy(api, namespace, "full", 1, allocationEndpoints=[endpoint], serverCa=issuer)
        add_policy(api, namespace, "near", 2)
        # That the last cluster cannot be reached must not be taken for the lack of a leader, and start a second pass.
        add_policy(api, namespace, "down", 3, allocationEndpoints=[f"127.0.0.1:{free_port()}"], serverCa=issuer)
        with allocator(sandbox, group=namespace) as leader, allocator(sandbox, group=namespace) as follower:
            for replica in (leader, follower):
                for request_id, expected in (("match-1", ["Find", "Allocate"]), ("", ["Allocate"])):
                    calls.clear()
                    request = from_fleet(namespace, requestId=request_id, multiClusterSetting={"enabled": True})
                    status, reply = post(replica.url, request)
                    assert (status, "cannot reach cluster 'down'" in reply["message"]) == (503, True)
                    assert calls == expected


def test_a_full_cluster_is_understood_whatever_status_it_answers_with(api, sandbox, namespace, allocator_url, tmp_path):
    pki = Pki(tmp_path / "pki")
    flags = (*pki.flags[:2], "--disable-mtls", "--http-unallocated-status-code=503", "--log-level=debug")
    with allocator(sandbox, *flags, group=namespace) as far:
        issuer = base64.b64encode((pki.folder / "ca.crt").read_bytes()).decode()
        add_policy(api, namespace, "far", 1, allocationEndpoints=[f"127.0.0.1:{far.port}"], serverCa=issuer)
        request = from_fleet(namespace, multiClusterSetting={"enabled": True})
        eventually(lambda: "cluster 'far'" in post(allocator_url, request)[1]["message"])
        assert post(allocator_url, request)[0] == 429
        result = api.create(ALLOCATIONS, namespace, {"spec": {"multiClusterSetting": {"enabled": True}}})
        assert result["status"]["state"] == "UnAllocated"
        assert f"no server matches a request in the namespace {namespace}" in far.log()


def test_a_request_across_clusters_counts_once_against_the_limit(api, sandbox, namespace, make_fleet):
    make_fleet(replicas=1)
    add_policy(api, namespace, "near", 1)
    with allocator(sandbox, "--max-waiting=1", group=namespace) as only:
        status, reply = post(only.url, from_fleet(namespace, multiClusterSetting={"enabled": True}))
    assert (status, reply.get("source")) == (200, "local")


def test_without_a_leader_the_other_clusters_are_still_tried_once(api, sandbox, namespace, tmp_path):
    absent = {"holderIdentity": "absent", "leaseDurationSeconds": 600}
    api.create(LEASES, namespace, {"metadata": {"name": "muster-allocator"}, "spec": absent})
    pki = Pki(tmp_path / "pki")
    with full_cluster(pki) as (endpoint, calls):
        issuer = base64.b64encode((pki.folder / "ca.crt").read_bytes()).decode()
        add_policy(api, namespace, "full", 1, allocationEndpoints=[endpoint], serverCa=issuer)
        with allocator(sandbox, group=namespace) as alone:
            request = from_fleet(namespace, requestId="match-1", multiClusterSetting={"enabled": True})
            assert post(alone.url, request)[0] == 429
    assert calls == ["Find", "Allocate"]


def test_a_request_without_an_id_stops_at_a_cluster_that_may_have_served_it(
    api, sandbox, namespace, make_fleet, tmp_path
):
    make_fleet(replicas=1)
    pki = Pki(tmp_path / "pki")
    with full_cluster(pki, grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED) as (endpoint, _):
        issuer = base64.b64encode((pki.folder / "ca.crt").read_bytes()).decode()
        add_policy(api, namespace, "unsure", 1, allocationEndpoints=[endpoint], serverCa=issuer)
        add_policy(api, namespace, "near", 2)
        with allocator(sandbox, group=namespace) as only:
            assert post(only.url, from_fleet(namespace, multiClusterSetting={"enabled": True}))[0] == 504
    assert not servers_of(api, namespace, "arena", "Allocated")
