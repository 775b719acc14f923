"""Which nodes may get a new match, and when a set gives up on a node."""

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.scaling import plan_scale
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.start_failures import Backoff
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.failures import GRACE_SECONDS, NodeFailures
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.fitness import NodeProblem, node_problem
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.lifecycle import next_step
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.node_load import NodeLoad
from muster.kube.trim import node_essentials, pod_essentials, server_without_spec
from tests.support.objects import a_node, patched, server, stored

NOW = 2_000_000_000


def tainted(key, effect="NoSchedule", **fields):
    return a_node(taints=[{"key": key, "effect": effect} | fields])


def with_pod_spec(**pod):
    return server("a", spec={"template": {"spec": pod}})


PLAIN = server("a")
GAMES = {"key": "games", "operator": "Exists"}


@pytest.mark.parametrize(
    ("subject", "node", "problem"),
    [
        (PLAIN, a_node(), None),
        (PLAIN, None, NodeProblem.GONE),
        (server("a", metadata={"annotations": {"agones.dev/dev-address": "192.0.2.1"}}), None, None),
        (PLAIN, a_node(ready="False"), NodeProblem.NOT_READY),
        (PLAIN, a_node(ready="Unknown"), NodeProblem.NOT_READY),
        (with_pod_spec(tolerations=[{"operator": "Exists"}]), a_node(ready="Unknown"), NodeProblem.NOT_READY),
        (PLAIN, a_node(unschedulable=True), NodeProblem.CLOSING),
        (PLAIN, tainted("karpenter.sh/disrupted"), NodeProblem.TAINTED),
        (PLAIN, tainted("games", "NoExecute"), NodeProblem.TAINTED),
        (PLAIN, tainted("games", "PreferNoSchedule"), None),
        (PLAIN, tainted("muster/draining"), None),
        (with_pod_spec(tolerations=[GAMES]), tainted("games", "NoExecute"), None),
        (with_pod_spec(tolerations=[{"key": "games", "value": "a"}]), tainted("games", value="b"), NodeProblem.TAINTED),
        (
            with_pod_spec(tolerations=[GAMES | {"tolerationSeconds": 60}]),
            tainted("games", "NoExecute"),
            NodeProblem.TAINTED,
        ),
        (with_pod_spec(tolerations=5), tainted("games"), NodeProblem.TAINTED),
        (with_pod_spec(nodeName="node-a"), tainted("games"), None),
        (with_pod_spec(nodeName="node-a"), tainted("games", "NoExecute"), NodeProblem.TAINTED),
    ],
)
def test_the_answer_is_the_same_from_whole_objects_and_from_the_caches_copies(subject, node, problem):
    assert node_problem(subject, node) is problem
    assert node_problem(server_without_spec(subject), node and node_essentials(node)) is problem


def test_a_toleration_that_admission_gave_the_pod_counts():
    node, pod = tainted("games"), stored({"metadata": {}, "spec": {"nodeName": "node-a", "tolerations": [GAMES]}})
    marked = patched(PLAIN, next_step(PLAIN, pod_essentials(pod), node).patch)
    assert node_problem(marked, node) is None
    assert next_step(marked, pod_essentials(pod), node) is None


class Cluster:
    """One Ready server on each node, named after it."""

    def __init__(self, count):
        self.servers = [server(f"n{number}", node=f"n{number}") for number in range(count)]
        self.load, self.nodes = NodeLoad(), {}
        self.failures = NodeFailures(self.load)
        for each in self.servers:
            self.load.update(None, each)
            self.change(name_of(each), 0)

    def change(self, name, at, *, gone=False, **fields):
        new = None if gone else a_node(name, **fields)
        self.failures.update(self.nodes.get(name), new, NOW + at)
        self.nodes[name] = new

    def plan(self, at, replicas=None):
        server_set = {"metadata": {}, "spec": {"replicas": replicas or len(self.servers)}}
        plan = plan_scale(server_set, self.servers, self.load, self.failures, Backoff(), NOW + at)
        return plan.create, [name_of(each) for each in plan.retire], plan.look_again_in


FAILURES = [{"ready": "False"}, {"gone": True}, {"taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]}]


@pytest.mark.parametrize("failure", FAILURES)
def test_an_idle_server_is_replaced_once_its_nodes_failure_has_lasted(failure):
    cluster = Cluster(3)
    cluster.change("n1", 100, **failure)
    assert cluster.plan(101) == (0, [], GRACE_SECONDS - 1)
    assert cluster.plan(100 + GRACE_SECONDS) == (1, ["n1"], None)


def test_a_scale_down_takes_the_server_on_the_failing_node_first():
    cluster = Cluster(3)
    cluster.change("n2", 100, ready="False")
    assert cluster.plan(101, replicas=2)[:2] == (0, ["n2"])


def test_a_node_that_flaps_causes_no_replacement():
    cluster = Cluster(3)
    for second in range(100, 200):
        cluster.change("n1", second, ready=str(second % 6 == 0))
        assert cluster.plan(second)[:2] == (0, [])


def test_a_replacement_that_lands_on_the_failed_node_is_not_replaced_at_once():
    cluster = Cluster(3)
    cluster.change("n1", 0, ready="False")
    cluster.servers[1]["metadata"]["creationTimestamp"] = timestamp(NOW + 100)
    assert cluster.plan(101)[:2] == (0, [])


@pytest.mark.parametrize("failure", FAILURES)
def test_nothing_is_retired_while_most_nodes_seem_to_have_failed(failure):
    cluster = Cluster(5)
    for name in ("n0", "n1", "n2"):
        cluster.change(name, 100, **failure)
    assert cluster.plan(1000) == (0, [], GRACE_SECONDS)
    cluster.change("n0", 1000)
    assert cluster.plan(1001) == (2, ["n1", "n2"], None)


REMOVAL = {"taints": [{"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}]}


def test_the_cluster_autoscaler_is_believed_at_once_unless_it_takes_most_nodes():
    cluster = Cluster(5)
    for name in ("n0", "n1", "n2"):
        cluster.change(name, 100, **REMOVAL)
    assert cluster.plan(1000) == (0, [], GRACE_SECONDS)
    cluster.change("n0", 1000)
    assert cluster.plan(1000) == (2, ["n1", "n2"], None)


@pytest.mark.parametrize("also", [{}, REMOVAL, {"ready": "False"}])
def test_a_cordon_is_obeyed_on_every_node(also):
    cluster = Cluster(2)
    for name in ("n0", "n1"):
        cluster.change(name, 100, unschedulable=True, **also)
    assert cluster.plan(100) == (2, ["n0", "n1"], None)
