"""Matches are ended in each real way, and the leading controller must name the reason."""

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEETS,
    GAMESERVERS,
    NODES,
    PODS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import END_MATCHES_ANNOTATION
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import changes
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.health import no_pings_reason
from tests.support.clusters.nodes import fleet_on, private_nodes
from tests.support.metrics import scrape
from tests.support.modules import run_module
from tests.support.servers import change, sdk_allocate
from tests.support.waiting import eventually


def test_each_way_to_end_a_match_is_counted_once_under_its_reason(sandbox, api, namespace):
    def counted(**expected):
        found = scrape(sandbox, "controller-1").having("muster_matches_ended_total", namespace=namespace)
        assert found
        assert {each.labels["reason"]: each.value for each in found if each.value} == expected
        return True

    def call(sdk_change):
        change(api, namespace, matches.pop(), lambda server: changes.sdk_patch(server, [sdk_change]))

    def exit_game(phase, **how):
        game = {"name": "game", "image": "game", "ready": False, "state": {"terminated": how}}
        status = {"phase": phase, "containerStatuses": [game]}
        api.patch(PODS, namespace, matches.pop(), {"status": status}, subresource="status")

    def run(module, **args):
        assert run_module(module, args | {"force": True}, sandbox.kubeconfig)["changed"]

    with private_nodes(api, namespace, 3) as nodes:
        servers = fleet_on(api, namespace, nodes, [1, 1, 13], eviction={"safe": "Always"})
        on_lost_node, *matches, idle = map(name_of, servers)
        for name in (on_lost_node, *matches):
            sdk_allocate(api, namespace, name)
        eventually(counted)

        api.delete(PODS, namespace, idle)
        call(changes.Shutdown())
        exit_game("Succeeded", exitCode=0)
        call(changes.Ready())
        call(changes.MarkUnhealthy(no_pings_reason(3, 5)))
        exit_game("Failed", exitCode=139)
        exit_game("Failed", exitCode=137, reason="OOMKilled")
        evicted = matches.pop()
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": evicted}}
        eventually(lambda: api.get(PODS, namespace, evicted)["status"]["phase"] == "Running")
        api.request("POST", PODS.path(namespace, evicted, "eviction"), eviction)
        api.delete(PODS, namespace, matches.pop())
        api.delete(GAMESERVERS, namespace, matches.pop())
        run("gameserver", namespace=namespace, name=matches.pop(), state="absent")
        run("gameserver_patch", namespace=namespace, name=matches.pop(), state="Shutdown")
        # Kubernetes would collect the Pod of a node that is gone, but only after a minute.
        api.delete(NODES, None, nodes[0])
        eventually(lambda: not scrape(sandbox, "controller-1").having("muster_node_open", node=nodes[0]))
        api.delete(PODS, namespace, on_lost_node)
        once = ["reused", "health_check_failed", "crashed", "out_of_memory", "evicted", "pod_deleted"]
        expected = dict.fromkeys([*once, "server_deleted", "node_lost"], 1) | {"shutdown": 2}
        eventually(lambda: counted(**expected, forced=2))

        run("node_drain", name=nodes[1], wait_timeout=1)
        eventually(lambda: counted(**expected, forced=3))

        # The finalizer keeps the Fleet, and so its series, for another test's scrape could take their last report.
        metadata = {"annotations": {END_MATCHES_ANNOTATION: "true"}, "finalizers": ["muster/drain", "example.com/kept"]}
        api.patch(FLEETS, namespace, "arena", {"metadata": metadata})
        api.delete(FLEETS, namespace, "arena")
        try:
            eventually(lambda: counted(**expected, forced=4))
        finally:
            api.patch(FLEETS, namespace, "arena", {"metadata": {"finalizers": []}})
