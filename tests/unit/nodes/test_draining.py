import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.nodes import is_closing
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes import cordons
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.cordons import COMPACT, DRAIN, DrainRecord
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.draining import (
    FleetView,
    comes_back,
    parse_floor,
    plan_step,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import state_of
from tests.support.objects import patched, server, stored

ARENA = ("games", "arena")
OTHER_TAINT = {"key": "gpu", "effect": "NoSchedule"}
RECORD = DrainRecord(DRAIN, 1000, 600)


def members(prefix, states):
    return [server(f"{prefix}{at}", state, labels={names.FLEET_LABEL: "arena"}) for at, state in enumerate(states)]


def node(**spec):
    return stored({"metadata": {"name": "a"}, "spec": spec})


def closed(start, record=RECORD, *, cordon=True):
    return patched(start, cordons.close_patch(start, record, cordon=cordon))


@pytest.mark.parametrize(
    ("here", "elsewhere", "replicas", "floor", "retired", "held"),
    [
        ("Ready Ready Ready", "", 3, 0, "Ready Ready Ready", 0),
        ("Ready Ready Ready", "Ready", 4, 2, "Ready Ready", 1),
        ("Ready Ready", "Starting Scheduled Shutdown", 4, 2, "", 2),
        ("Ready Scheduled Unhealthy", "", 3, 5, "Scheduled Unhealthy", 1),
        ("Allocated Reserved Shutdown", "Ready", 3, 0, "", 0),
        ("Ready", "", 1, "99%", "Ready", 0),
        ("Ready Ready Ready Ready", "Allocated Allocated", 6, "75%", "Ready", 3),
        # Replacements that do not exist yet must not lower the floor.
        ("Ready Ready Ready", "", 4, "75%", "", 3),
    ],
)
def test_a_step_keeps_the_floor(here, elsewhere, replicas, floor, retired, held):
    servers = members("here", here.split())
    fleets = {ARENA: FleetView(replicas, servers + members("there", elsewhere.split()))}
    step = plan_step(servers, fleets, parse_floor(floor, "min_ready"))
    assert (list(map(state_of, step.retire)), len(step.held), len(step.reasons)) == (retired.split(), held, held > 0)


def test_a_server_that_turned_ready_between_two_reads_is_not_spent_twice():
    servers = members("here", ["Scheduled", "Ready"])
    step = plan_step(servers, {ARENA: FleetView(2, members("here", ["Ready", "Ready"]))}, parse_floor(1, ""))
    assert (step.retire, step.held) == (servers[:1], servers[1:])


def test_a_server_of_no_fleet_has_no_floor():
    assert len(plan_step([server("solo")], {}, parse_floor(9, "")).retire) == 1


@pytest.mark.parametrize("given", ["", "-1", "100%", "1.5", "%", "half", True, None, "9" * 10, "\u0663"])
def test_a_bad_floor_is_refused(given):
    with pytest.raises(InvalidError, match=r"^min_ready"):
        parse_floor(given, "min_ready")


@pytest.mark.parametrize(
    ("pod", "owned", "expected"),
    [
        ({}, True, False),
        ({"nodeName": "a"}, True, True),
        ({"nodeName": "a"}, False, False),
        ({"tolerations": [{"operator": "Exists"}]}, True, True),
        ({"tolerations": [{"operator": "Exists", "effect": "NoExecute"}]}, True, False),
        ({"tolerations": [{"operator": "Exists", "key": "node.kubernetes.io/unschedulable"}]}, True, False),
    ],
)
def test_whose_replacement_could_come_back(pod, owned, expected):
    found = server("one", metadata={"ownerReferences": [{"controller": True}] * owned})
    assert comes_back(merged(found, {"spec": {"template": {"spec": pod}}})) == expected


@pytest.mark.parametrize(
    ("earlier", "timeout", "now", "occupied", "deadline"),
    [
        (None, 600, 500, True, 1100),
        (RECORD, 600, 500, True, 1000),
        (RECORD, 60, 500, True, 560),
        (RECORD, 600, 1000, True, 1600),
        (RECORD, 60, 2000, False, 1000),
        (DrainRecord(COMPACT, 1000, 600), 600, 500, True, 1100),
    ],
)
def test_which_deadline_a_run_takes(earlier, timeout, now, occupied, deadline):
    start = closed(node(), earlier) if earlier else node()
    assert cordons.record_for_drain(start, timeout, now, force=False, occupied=occupied).deadline == deadline


def test_resuming_without_force_withdraws_it():
    start = closed(node(), DrainRecord(DRAIN, 1000, 600, force=True))
    assert cordons.record_for_drain(start, 600, 500, force=False, occupied=True) == RECORD


def test_the_taint_alone_does_not_make_the_controller_retire_servers():
    assert [is_closing(closed(node(), cordon=cordon)) for cordon in (False, True)] == [False, True]


@pytest.mark.parametrize("spec", [{}, {"taints": [OTHER_TAINT]}, {"unschedulable": True}])
def test_opening_restores_the_node(spec):
    start = node(**spec)
    assert cordons.open_patch(start) is None
    drained = closed(start)
    assert cordons.close_patch(drained, RECORD, cordon=True) is None
    opened = patched(drained, cordons.open_patch(drained))
    assert (opened["spec"], opened["metadata"]["annotations"]) == (spec, {})
    assert cordons.drain_record_of(drained) == RECORD


@pytest.mark.parametrize("cordon", [False, True])
def test_a_drain_that_never_reached_its_cordon_is_no_maintenance(cordon):
    start = closed(node(), cordon=cordon)
    opened = patched(start, cordons.open_patch(start, "kernel"))
    assert [cordons.is_maintained(opened, each) for each in ("kernel", "other", None)] == [cordon, False, False]


@pytest.mark.parametrize(
    "text", ["", "[]", "{", '{"version":2}', '{"version":1,"deadline":"soon"}', "[" * 100_000], ids=len
)
def test_a_damaged_record_is_none(text):
    assert cordons.drain_record_of({"metadata": {"annotations": {names.DRAIN_RECORD_ANNOTATION: text}}}) is None


@pytest.mark.parametrize(("floor", "retired"), [(3, 0), (2, 1), ("99%", 1)])
@pytest.mark.parametrize(
    "mark",
    [None, {"labels": {names.ADDRESS_CHANGED_LABEL: "true"}}, {"annotations": {names.SET_ASIDE_ANNOTATION: "x"}}],
)
def test_servers_that_nobody_can_be_given_hold_no_floor(mark, floor, retired):
    here = members("here", ["Ready"] * 3)
    lost = [merged(each, {"metadata": mark or {}}) for each in members("lost", ["Ready"] * 3)]
    fleets, stranded = {ARENA: FleetView(6, here + lost)}, () if mark else set(map(key_of, lost))
    step = plan_step(here, fleets, parse_floor(floor, ""), stranded)
    assert step.retire == here[:retired]
    assert "not counting 3 that cannot be allocated" in step.reasons[0]
    assert plan_step(lost, fleets, parse_floor(floor, ""), stranded).retire == lost
