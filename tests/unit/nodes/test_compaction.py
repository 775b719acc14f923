import random

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.compaction import plan_compaction
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.placement import admits, requests_of
from muster.sandbox.simulated import reports
from tests.support.objects import server

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
TAINT = {"key": "gpu", "value": "big", "effect": "NoSchedule"}


def container(cpu, **fields):
    return {"resources": {"requests": {"cpu": cpu}}} | fields


def owned_by(kind):
    return {"ownerReferences": [{"kind": kind, "controller": True}]}


def plan(layout, *, limit=None, node=None, game=None, pod=None, others=()):
    """Nodes a, b, ... with four CPUs each; a letter is a server of one: R for Ready, A Allocated, S Shutdown.

    `node` changes node a, and `game` and `pod` change every server and its Pod's spec.
    """
    nodes, pods, servers = [], list(others), []
    for name, letters in zip("abcdefgh", layout.split(), strict=False):
        body = merged(reports.node(name, "127.0.0.1"), {"status": {"allocatable": {"cpu": "4"}}})
        nodes.append(merged(body, node or {}) if name == "a" else body)
        for at, letter in enumerate(letters.strip("-")):
            state = {"R": "Ready", "A": "Allocated", "S": "Shutdown"}[letter]
            found = server(f"{name}{at}", state, name, labels={names.FLEET_LABEL: "arena"}, metadata=owned_by("Set"))
            servers.append(merged(found, game or {}))
            spec = {"nodeName": name, "containers": [container("1")]} | (pod or {})
            pods.append({"metadata": found["metadata"] | owned_by("GameServer"), "spec": spec})
    return plan_compaction(nodes, pods, servers, limit)


def other(cpu="0", **metadata):
    spec = {"nodeName": "a", "containers": [container(cpu)]}
    return {"metadata": {"name": "web", "namespace": "games"} | metadata, "spec": spec}


@pytest.mark.parametrize(
    ("layout", "emptied"),
    [
        ("R RR", "a"),
        ("R R R R", "dcb"),
        ("RR RRR", ""),
        ("A RRR", "b"),
        ("A A", ""),
        ("R - -", ""),
        ("S RR", ""),
        ("R ASSS", ""),
        ("RR AAA AAA", "a"),
        ("RR RR RR", "c"),
    ],
)
def test_which_nodes_are_emptied(layout, emptied):
    assert "".join(plan(layout).empty) == emptied


def test_the_limit_takes_the_emptiest():
    found = plan("RR R A", limit=1)
    assert (list(found.empty), found.kept["a"]) == (["b"], "max_nodes is reached")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"node": {"spec": {"unschedulable": True}}}, "closed"),
        ({"node": {"spec": {"taints": [{"key": names.DRAINING_TAINT, "effect": "NoSchedule"}]}}}, "closed"),
        ({"node": {"status": {"conditions": []}}}, "not Ready"),
        ({"game": {"metadata": {"ownerReferences": None}}}, "no fleet"),
        ({"game": {"spec": {"scheduling": "Distributed"}}}, "Distributed"),
        ({"game": {"spec": {"template": {"spec": {"nodeName": "a"}}}}}, "names its node"),
        ({"pod": {"affinity": {"podAntiAffinity": {REQUIRED: [{}]}}}}, "cannot judge"),
        ({"pod": {"nodeSelector": {names.HOSTNAME_LABEL: "a"}}}, "do not all fit"),
        ({"node": {"metadata": {"annotations": {names.KARPENTER_ANNOTATION: "true"}}}}, "Karpenter"),
        ({"others": [other(annotations={names.KARPENTER_ANNOTATION: "true"}, **owned_by("Job"))]}, "Karpenter"),
        ({"others": [other()]}, "Pod games/web"),
        ({"others": [other(annotations={names.AUTOSCALER_EVICT_ANNOTATION: "false"}, **owned_by("Job"))]}, "Pod"),
    ],
)
def test_why_a_node_is_kept(change, reason):
    assert reason in plan("R A", **change).kept["a"]


def test_other_pods_take_room_but_need_not_hold_a_node():
    assert list(plan("R A", others=[other(**owned_by("DaemonSet")), other(**owned_by("ReplicaSet"))]).empty) == ["a"]
    assert [list(plan("A R", others=[other(cpu)]).empty) for cpu in ("2", "2001m")] == [["b"], []]


@pytest.mark.parametrize(("policy", "emptied"), [("Static", []), ("Dynamic", ["a"])])
def test_only_a_static_port_must_be_free(policy, emptied):
    game = {"spec": {"ports": [{"portPolicy": policy, "hostPort": 7000}]}}
    assert list(plan("R A", game=game, pod={"containers": [{"ports": [{"hostPort": 7000}]}]}).empty) == emptied


def test_no_plan_moves_a_match_or_overfills_the_nodes_that_stay():
    rng = random.Random(7)
    for _ in range(100):
        layout = {name: "".join(rng.choices("RRRA", k=rng.randint(1, 4))) for name in "abcdef"}
        found = plan(" ".join(layout.values()))
        assert sorted([*found.empty, *found.kept]) == list(layout)
        assert not any("A" in layout[name] for name in found.empty)
        assert len("".join(layout.values())) <= 4 * len(found.kept)


@pytest.mark.parametrize(
    ("fields", "cpu"),
    [
        ({}, 1500),
        ({"initContainers": [container("30m", restartPolicy="Always")]}, 1530),
        ({"initContainers": [container("1")]}, 1500),
        ({"initContainers": [container("1", restartPolicy="Always"), container("2")]}, 3000),
        ({"overhead": {"cpu": "100m"}}, 1600),
        (container("4"), 4000),
    ],
)
def test_what_a_pod_requests(fields, cpu):
    assert requests_of({"containers": [container("1"), container("500m")]} | fields) == {"cpu": cpu, "pods": 1000}


def needing(operator, *values, key="cores", kind="matchExpressions"):
    terms = [{kind: [{"key": key, "operator": operator, "values": list(values)}]}]
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}}


@pytest.mark.parametrize(
    ("taints", "spec", "expected"),
    [
        ([TAINT], {}, False),
        ([TAINT | {"effect": "PreferNoSchedule"}], {}, True),
        ([TAINT], {"tolerations": [{"key": "gpu", "value": "big"}]}, True),
        ([TAINT], {"tolerations": [{"key": "gpu", "value": "small"}]}, False),
        ([], needing("In", "8"), True),
        ([], needing("DoesNotExist"), False),
        ([], needing("Gt", "4"), True),
        ([], needing("Lt", "8"), False),
        ([], needing("Gt", "4", key="absent"), False),
        ([], needing("NotIn", "a", key="metadata.name", kind="matchFields"), False),
    ],
)
def test_which_pods_a_node_admits(taints, spec, expected):
    assert admits({"metadata": {"name": "a", "labels": {"cores": "8"}}, "spec": {"taints": taints}}, spec) == expected
