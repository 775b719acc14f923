"""Ended matches, the supply of servers and the nodes' room, from caches that are filled by hand."""

from types import SimpleNamespace

import pytest
from prometheus_client import generate_latest

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import owner_reference
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import conditional
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.lifecycle import next_step
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.ports import DEFAULT_RANGES
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import POD_GONE
from muster.controller.cluster import Cluster
from muster.controller.matches.endings import MatchEndings
from muster.controller.metrics.matches import MatchMetrics
from muster.controller.metrics.nodes import NodeMetrics
from muster.controller.metrics.supply import SupplyMetrics
from muster.service.metrics import Metrics
from tests.support.fleets import fleet
from tests.support.metrics import Scrape
from tests.support.objects import a_node, patched, server, stored

DELETED = {"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}
TARGETED = {"status": {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "Preemption"}]}}
IN_A_SET = {"ownerReferences": [{"kind": "GameServerSet", "name": "set", "uid": "set", "controller": True}]}


class World(Cluster):
    def __init__(self):
        super().__init__(None, SimpleNamespace(port_ranges=DEFAULT_RANGES))
        self.now = 0
        self.arena = self.fleets.remember(stored(fleet()))
        self.add_node("node-a")

    def clock(self):
        return self.now

    def add_node(self, name, **options):
        node = a_node(name, **options)
        node["status"]["allocatable"] = {"cpu": "3500m", "memory": "8Gi", "pods": "110"}
        return self.nodes.remember(stored(node, namespace=""))

    def add_server(self, name, state="Ready", node="node-a", fleet="arena", **options):
        return self.servers.remember(server(name, state, node, labels={names.FLEET_LABEL: fleet}, **options))

    def add_match(self, name, **options):
        ready = self.add_server(name, **options)
        return self.write(self.servers, ready, states.allocated_patch(ready, 0))

    def add_pod(self, owner, status=None, **spec):
        metadata = {"name": owner["metadata"]["name"], "ownerReferences": [owner_reference(owner)]}
        pod = {"metadata": metadata, "spec": {"nodeName": "node-a"} | spec, "status": status or {"phase": "Running"}}
        return self.pods.remember(stored(pod))

    def write(self, cache, obj, patch):
        return cache.remember(patched(obj, conditional(obj, patch)))


def counting(world, *clock):
    matches = MatchMetrics(world, *clock)
    MatchEndings(world, matches.count)
    return matches


def scrape(families):
    metrics = Metrics("controller")
    metrics.add(families)
    return Scrape(generate_latest(metrics.registry).decode())


def ended(matches):
    found = scrape(matches.families).having("muster_matches_ended_total")
    return {(each.labels["fleet_name"], each.labels["reason"]): each.value for each in found if each.value}


@pytest.mark.parametrize(
    ("pod_changes", "node_is_ready", "game_shuts_down", "reason"),
    [
        ([{"status": {"phase": "Failed", "reason": "Evicted"}}], "True", False, "evicted"),
        ([{"status": {"phase": "Succeeded", "reason": "Evicted"}}], "True", False, "evicted"),
        ([{"status": {"phase": "Failed", "reason": "Terminated"}}], "True", False, "node_lost"),
        ([TARGETED, DELETED, {"status": {"phase": "Failed"}}], "True", False, "evicted"),
        ([TARGETED, DELETED, {"status": {"phase": "Failed"}}], "Unknown", False, "node_lost"),
        ([TARGETED, DELETED], "True", True, "evicted"),
        ([DELETED], "True", True, "pod_deleted"),
        ([TARGETED], "True", True, "shutdown"),
        ([], "Unknown", True, "shutdown"),
    ],
)
def test_what_kubernetes_did_to_the_pod_is_the_reason(pod_changes, node_is_ready, game_shuts_down, reason):
    world = World()
    matches, match = counting(world), world.add_match("one")
    pod, node = world.add_pod(match), world.add_node("node-a", ready=node_is_ready)
    for change in pod_changes:
        pod = world.write(world.pods, pod, change)
    assert ended(matches) == {}
    patch = states.shutdown_patch(match) if game_shuts_down else next_step(match, pod, node).patch
    world.write(world.servers, match, patch)
    assert ended(matches) == {("arena", reason): 1}


def test_a_match_ends_once_and_an_idle_server_has_none():
    world = World()
    matches, match = counting(world), world.add_match("one")
    match = world.write(world.servers, match, states.allocated_patch(match, 1))
    assert ended(matches) == {}
    for each in (match, world.add_server("idle"), world.add_server("held", "Reserved")):
        for patch in (states.unhealthy_patch(each, "by hand"), states.shutdown_patch(each), DELETED):
            each = world.write(world.servers, each, patch)
        world.servers.forget(each)
    assert ended(matches) == {("arena", "other"): 1}


def test_a_new_leader_counts_only_the_endings_that_no_controller_has_acted_on():
    world = World()
    shutdown, lost = (
        {"status": {"state": "Shutdown"}},
        {"metadata": {"annotations": {names.REASON_ANNOTATION: POD_GONE}}},
    )
    lost["status"] = {"state": "Unhealthy"}
    world.add_match("running")
    world.write(world.servers, world.add_match("over"), shutdown)
    world.write(world.servers, world.add_match("lost", metadata=IN_A_SET), lost)
    world.add_pod(world.write(world.servers, world.add_match("deleted"), DELETED))
    world.write(world.servers, world.add_match("handled"), shutdown | DELETED)
    world.write(world.servers, world.add_match("kept-for-good"), lost)
    reused = world.add_match("reused")
    world.write(world.servers, world.write(world.servers, reused, states.ready_patch(reused)), shutdown)
    reasons = ("shutdown", "pod_deleted", "server_deleted")
    assert ended(counting(world)) == {("arena", reason): 1 for reason in reasons}


def test_a_deleted_fleet_s_last_matches_are_reported_once():
    world = World()
    matches, match = counting(world), world.add_match("one")
    world.servers.forget(world.write(world.servers, match, states.retire_patch(match)))
    world.fleets.forget(world.arena)
    assert ended(matches) == {("arena", "forced"): 1}
    assert not scrape(matches.families).having(fleet_name="arena")


def test_counts_of_deleted_fleets_do_not_pile_up_without_scrapes():
    world = World()
    matches = counting(world, world.clock)
    for name in ("first", "second", "third"):
        world.now += 3600
        short_lived = world.fleets.remember(stored(fleet(name)))
        world.servers.forget(world.add_match(name, fleet=name))
        world.fleets.forget(short_lived)
    assert ended(matches) == {("third", "other"): 1}


def test_only_ready_servers_on_sound_nodes_can_be_handed_out():
    world = World()
    world.add_node("cordoned", unschedulable=True)
    for name, state, node in [("a", "Ready", "node-a"), ("b", "Ready", "cordoned"), ("c", "Reserved", "node-a")]:
        world.add_server(name, state, node)
    world.add_server("leaving", metadata=DELETED["metadata"])
    assert scrape(SupplyMetrics(world).families).value("muster_gameservers_allocatable") == 1


def test_a_start_is_timed_from_the_creation_to_the_first_ready():
    world = World()
    old = world.add_server("old", "Scheduled")
    supply = SupplyMetrics(world, world.clock)
    new, failing = (world.add_server(name, "Creating") for name in ("new", "failing"))
    for state in ("Scheduled", "Ready", "Allocated", "RequestReady", "Ready"):
        world.now += 4
        old, new = (world.write(world.servers, each, {"status": {"state": state}}) for each in (old, new))
    world.write(world.servers, failing, {"status": {"state": "Unhealthy"}})
    found = scrape(supply.startups)
    assert [found.value(f"muster_gameserver_startup_seconds_{part}") for part in ("count", "sum")] == [1, 8]
    world.fleets.forget(world.arena)
    assert not scrape(supply.startups).having(fleet_name="arena")


def test_a_node_s_room_is_taken_by_the_pods_that_are_bound_to_it_and_have_not_ended():
    world = World()
    world.add_node("system", taints=[{"key": "agones.dev/agones-system", "effect": "NoExecute"}])
    world.add_node("drained", taints=[{"key": names.DRAINING_TAINT, "effect": "NoSchedule"}])
    nodes = NodeMetrics(world)
    spec = {
        "containers": [{"resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}],
        "initContainers": [{"restartPolicy": "Always", "resources": {"requests": {"cpu": "30m"}}}],
    }
    _running, failed, gone = (world.add_pod(world.add_match(name), **spec) for name in "abc")
    world.add_pod(world.add_server("waiting", "Starting", ""), nodeName="", **spec)
    world.write(world.pods, failed, {"status": {"phase": "Failed"}})
    world.pods.forget(gone)
    found = scrape(nodes.families)
    for resource, requested, allocatable in [("cpu", 1.03, 3.5), ("memory", 2**30, 2**33), ("pods", 1, 110)]:
        assert found.value("muster_node_requested", node="node-a", resource=resource) == requested
        assert found.value("muster_node_allocatable", node="node-a", resource=resource) == allocatable
    assert {each.labels["node"]: each.value for each in found.having("muster_node_open")} == {"node-a": 1, "drained": 0}


def test_an_end_that_a_lost_watch_hid_is_still_counted():
    world = World()
    matches, match = counting(world), world.add_match("one")
    unseen = patched(match, states.ready_patch(match))
    world.servers.remember(patched(unseen, states.allocated_patch(unseen, 5)))
    assert ended(matches) == {("arena", "reused"): 1}
