"""Allocation beside failing nodes, odd objects, policies, hanging webhooks and a slow API server."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import urllib3

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import labels_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    EVENTS,
    FLEETS,
    GAMESERVERS,
    LEASES,
    NAMESPACES,
    NODES,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import UNDELIVERED_LABEL
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import node_of
from muster.kube import load_config
from tests.support.allocators import allocator
from tests.support.clusters.links import faulty_link
from tests.support.clusters.nodes import fleet_on, on_private_nodes, private_nodes
from tests.support.clusters.policies import dry_write, policy
from tests.support.clusters.webhooks import hanging_webhook
from tests.support.fleets import fleet, gameserver, servers_of, wait_ready
from tests.support.servers import allocate, at_once, from_fleet, post, state_now, wait_state
from tests.support.waiting import eventually


def test_no_match_starts_on_a_node_that_is_being_disrupted(api, sandbox, namespace):
    with private_nodes(api, namespace, 2) as (leaving, staying):
        fleet_on(api, namespace, [leaving, staying], [3, 1])
        taints = [
            *api.get(NODES, None, leaving)["spec"]["taints"],
            {"key": "karpenter.sh/disrupted", "effect": "NoSchedule"},
        ]
        api.patch(NODES, None, leaving, {"spec": {"taints": taints}})
        with allocator(sandbox, group=namespace) as fresh:
            name = allocate(fresh.url, namespace)
        assert node_of(api.get(GAMESERVERS, namespace, name)) == staying


def test_no_match_starts_on_a_node_that_is_not_ready_or_gone(api, sandbox, namespace):
    with private_nodes(api, namespace, 3) as nodes:
        # Servers of no fleet are not replaced, so only the allocator keeps callers from them.
        for name, node in zip(("dead", "gone", "fit"), nodes, strict=True):
            manifest = on_private_nodes(gameserver(name), namespace)
            manifest["spec"]["template"]["spec"]["nodeName"] = node
            api.create(GAMESERVERS, namespace, manifest)
        for name in ("dead", "gone", "fit"):
            wait_state(api, namespace, name, "Ready")
        dead = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
        api.patch(NODES, None, nodes[0], dead, subresource="status")
        api.delete(NODES, None, nodes[1])
        with allocator(sandbox, group=namespace) as fresh:
            request = {"namespace": namespace, "gameServerSelectors": [{}]}
            assert [post(fresh.url, request)[0] for _ in range(2)] == [200, 429]
        assert [state_now(api, namespace, name) for name in ("dead", "fit")] == ["Ready", "Allocated"]


# Other tests list the servers of every namespace, and must not meet this one.
@pytest.mark.exclusive
@pytest.mark.parametrize("depth", [240, 1000])
def test_a_deeply_nested_status_crashes_no_allocator(api, sandbox, namespace, make_fleet, depth):
    odd, *others = sorted(map(name_of, make_fleet(replicas=3)))
    config = load_config(sandbox.kubeconfig)
    http = urllib3.PoolManager(ssl_context=config.tls)
    headers = dict(config.connection.identity_headers()) | {"Content-Type": "application/merge-patch+json"}

    def set_field(value):
        url, body = config.server + GAMESERVERS.path(namespace, odd), f'{{"status":{{"deep":{value}}}}}'
        assert http.request("PATCH", url, body=body, headers=headers).status == 200

    set_field('{"a":' * depth + "1" + "}" * depth)
    try:
        with allocator(sandbox, group=namespace) as leader:
            replies = [post(leader.url, from_fleet(namespace)) for _ in range(3)]
            assert leader.is_ready()
    finally:
        set_field("null")
    given = {reply["gameServerName"] for status, reply in replies if status == 200}
    assert {status for status, _ in replies} <= {200, 429}
    assert len(given) >= len(others)
    # The services read up to 255 levels as they are.
    assert odd not in given or depth < 255


@pytest.mark.parametrize("reason", ["Forbidden", "Invalid"])
def test_servers_that_a_policy_protects_are_passed_over_and_reported(api, sandbox, namespace, make_fleet, reason):
    *protected, free = sorted(map(name_of, make_fleet(replicas=5)))
    expression = f"!(object.metadata.name in {json.dumps(protected)}) && !('cheat' in object.metadata.labels)"
    with policy(api, namespace, expression, reason), allocator(sandbox, group=namespace) as leader:
        eventually(lambda: "not this one" in str(dry_write(api, namespace, protected[0])))
        # This request is refused for its own label, which must not count against the free server.
        status, reply = post(leader.url, from_fleet(namespace, metadata={"labels": {"cheat": "yes"}}))
        assert (status, "not this one" in reply["message"]) == (400, True)
        assert allocate(leader.url, namespace) == free
        assert post(leader.url, from_fleet(namespace))[0] == 429
        assert leader.metrics().value("muster_allocator_servers_passed_over_total") == len(protected)
        assert all(name in leader.log() for name in protected)

        def reported():
            events = api.list(EVENTS, namespace)
            return sorted(each["involvedObject"]["name"] for each in events if each["reason"] == "AllocationRefused")

        eventually(lambda: reported() == protected)


def test_a_namespace_whose_writes_hang_leaves_the_others_their_share(api, sandbox, namespace, make_fleet):
    other = f"{namespace}-other"
    api.create(NAMESPACES, None, {"metadata": {"name": other}})
    with ExitStack() as stack:
        stack.callback(api.discard_namespace, other)
        api.create(FLEETS, other, fleet("arena", 3))
        stuck, *_ = make_fleet(replicas=3)
        wait_ready(api, other, "arena", 3)
        leader = stack.enter_context(allocator(sandbox, "--max-writes=2", "--max-waiting=136", group=namespace))
        pool = stack.enter_context(ThreadPoolExecutor(141))
        hook = stack.enter_context(hanging_webhook(api, namespace, GAMESERVERS, "UPDATE"))
        eventually(lambda: (pool.submit(dry_write, api, namespace, name_of(stuck)), hook.calls)[1], interval=0.5)
        crowd = [pool.submit(post, leader.url, from_fleet(namespace)) for _ in range(140)]
        eventually(lambda: sum(each.done() for each in crowd) >= 4)
        assert len({allocate(leader.url, other) for _ in range(3)}) == 3
        assert sum(each.done() for each in crowd) == 4


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_burst_succeeds_just_as_every_api_call_begins_to_take_four_seconds(
    api, sandbox, namespace, make_fleet, replicas
):
    make_fleet(replicas=13)
    with ExitStack() as stack:
        relay, kubeconfig = stack.enter_context(faulty_link(sandbox.kubeconfig))
        flag = f"--system-namespace={namespace}"
        urls = [stack.enter_context(allocator(sandbox, flag, kubeconfig=kubeconfig)).url for _ in range(replicas)]
        relay.delay = 4
        # This write outlasts the Lease, so the burst arrives while nobody leads.
        replies = [post(urls[-1], from_fleet(namespace))]
        replies += at_once(lambda number: post(urls[number % replicas], from_fleet(namespace)), range(12))
        relay.delay = 0
    assert [status for status, _ in replies] == [200] * 13, replies
    assert len(servers_of(api, namespace, "arena", "Allocated")) == 13


def test_the_leader_marks_a_server_whose_reply_a_follower_has_dropped(api, sandbox, namespace, make_fleet):
    make_fleet(replicas=2)
    with allocator(sandbox, group=namespace) as leader:
        notice = api.get(LEASES, namespace, "muster-allocator")["metadata"]["annotations"]
        http = urllib3.PoolManager(assert_fingerprint=notice["muster/peer-fingerprint"], cert_reqs="CERT_NONE")

        def send(method, call):
            headers = {"Authorization": notice["muster/peer-token"], "Muster-Call": call}
            body = {"namespace": namespace, "request": {}, "mode": "allocate"}
            return http.request(method, notice["muster/peer-url"], json=body, headers=headers)

        _, dropped = (send("POST", call).json()["result"]["gameServerName"] for call in ("kept", "dropped"))
        assert send("DELETE", "dropped").status == 204
        assert leader.metrics().value("muster_allocator_undelivered_total") == 1
    taken = servers_of(api, namespace, "arena", "Allocated")
    assert [name_of(each) for each in taken if UNDELIVERED_LABEL in labels_of(each)] == [dropped]
