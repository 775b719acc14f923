import base64

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    ALLOCATION_POLICIES,
    FLEETS,
    SECRETS,
)
from tests.support.allocators import Pki, allocator
from tests.support.clusters.api import Api
from tests.support.clusters.rights import account_user, grant
from tests.support.clusters.sandbox import own_sandbox
from tests.support.fleets import fleet, servers_of, wait_ready
from tests.support.servers import at_once, from_fleet, post, scale
from tests.support.services import free_port
from tests.support.waiting import eventually


@pytest.mark.timeout(400)
def test_priority_failover_and_request_ids_between_two_clusters(api, namespace, make_fleet, allocator_url, tmp_path):
    def ask(request_id="", **setting):
        return post(
            allocator_url, from_fleet(namespace, requestId=request_id, multiClusterSetting={"enabled": True} | setting)
        )

    def policy(name, priority, **connection):
        spec = {"priority": priority, "weight": 1, "connectionInfo": {"clusterName": name} | connection}
        api.create(ALLOCATION_POLICIES, namespace, {"metadata": {"name": name, "labels": {"name": name}}, "spec": spec})

    def encoded(name):
        return base64.b64encode((pki.folder / name).read_bytes()).decode()

    status, reply = ask()
    assert (status, "no GameServerAllocationPolicy" in reply["message"]) == (500, True)

    pki, port = Pki(tmp_path / "pki"), free_port()
    # As the role does in each game namespace.
    grant(api, namespace, account_user("muster-system", "muster-allocator"), group="", resource="secrets", verb="get")
    api.create(
        SECRETS,
        namespace,
        {"metadata": {"name": "far"}, "data": {"tls.crt": encoded("client.crt"), "tls.key": encoded("client.key")}},
    )
    endpoints = [f"127.0.0.1:{free_port()}", f"127.0.0.1:{port}"]
    policy("far", 2, namespace="default", allocationEndpoints=endpoints, secretName="far", serverCa=encoded("ca.crt"))
    policy("near", 1, namespace=namespace)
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
