"""The audit, in both directions: each fault is found, and each innocent look-alike is not."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from muster.loadtest.audit.findings import Check, Verdict
from muster.loadtest.audit.verdict import audit
from muster.loadtest.recording.evidence import Call, Expectations, FleetTotal, History, Outcome, Sighting
from muster.loadtest.recording.tenants import Tenants
from tests.support import objects
from tests.unit.loadtest.histories import ended, evidence_of, given_to, refused, run, server, window

TAKEN = [(0, "Ready"), (1.1, "Allocated", "a")]
A = given_to("a", "s", 1)
B = given_to("b", "s", 5)

FAULTS = {
    "second write over a match": (Check.DOUBLE_ALLOCATION, [*TAKEN, (5.1, "Allocated", "b")], [A, B]),
    "second reply with no write": (Check.DOUBLE_ALLOCATION, TAKEN, [A, B]),
    "two replies and no write": (Check.DOUBLE_ALLOCATION, [(0, "Ready")], [A, B]),
    "write over an earlier match": (Check.DOUBLE_ALLOCATION, [(0, "Allocated"), (1.1, "Allocated", "a")], [A]),
    "reply naming an earlier match": (Check.DOUBLE_ALLOCATION, [(0, "Allocated", "old")], [A]),
    "write over a stranger's match": (
        Check.DOUBLE_ALLOCATION,
        [(0, "Ready"), (0.5, "Allocated"), (1.1, "Allocated", "a")],
        [A],
    ),
    "twice in the match after a reuse": (
        Check.DOUBLE_ALLOCATION,
        [*TAKEN, (3, "Ready"), (5.1, "Allocated", "b"), (7.1, "Allocated", "c")],
        [A, B, given_to("c", "s", 7)],
    ),
    "shut down": (Check.REMOVED_WHILE_ALLOCATED, [*TAKEN, (9, "Shutdown"), (10, "deleted")], [A]),
    "deleted outright": (Check.REMOVED_WHILE_ALLOCATED, [*TAKEN, (9, "deleted")], [A]),
    "held only by a finalizer": (Check.REMOVED_WHILE_ALLOCATED, [*TAKEN, (9, "Allocated+deleting")], [A]),
    "its Pod was removed": (Check.REMOVED_WHILE_ALLOCATED, [*TAKEN, (9, "Unhealthy")], [A]),
    "allocated on its way out": (
        Check.REMOVED_WHILE_ALLOCATED,
        [(0, "Ready+deleting"), (1.1, "Allocated+deleting", "a")],
        [A],
    ),
    "written for a call that failed": (Check.LEAKED_SERVER, TAKEN, [ended("a", Outcome.FAILED, 1)]),
    "written for a call that was refused": (Check.LEAKED_SERVER, TAKEN, [ended("a", Outcome.REFUSED, 1)]),
    "written for a call that got another": (Check.LEAKED_SERVER, [(0, "Ready"), (1, "Allocated", "plain")], []),
    "written for nobody": (Check.LEAKED_SERVER, [(0, "Ready"), (1, "Allocated")], []),
    "leaked after a reuse": (Check.LEAKED_SERVER, [*TAKEN, (3, "Ready"), (4, "Allocated")], [A]),
    "refused beside a Ready server": (Check.FALSE_REFUSAL, [(0, "Ready")], [refused(10)]),
    "refused, and taken much later": (
        Check.FALSE_REFUSAL,
        [(0, "Ready"), (20.1, "Allocated", "a")],
        [refused(10), given_to("a", "s", 20)],
    ),
    "refused, and retired much later": (Check.FALSE_REFUSAL, [(0, "Ready"), (20, "Shutdown")], [refused(10)]),
    "refused beside a reused server": (Check.FALSE_REFUSAL, [*TAKEN, (3, "Ready")], [A, refused(10)]),
    "reply for a server that stayed Ready": (Check.UNSTORED_ALLOCATION, [(0, "Ready")], [A]),
    "reply for a server outside the fleet": (Check.UNSTORED_ALLOCATION, [], [A]),
    "write without the metadata": (Check.UNSTORED_ALLOCATION, [(0, "Ready"), (1.1, "Allocated")], [A]),
}

INNOCENT = {
    "allocated before the run": ([(0, "Allocated", "old")], []),
    "an earlier match ends": ([(0, "Allocated", "old"), (5, "Shutdown"), (6, "deleted")], []),
    "an earlier match's server is reused": ([(0, "Allocated", "old"), (0.5, "Ready"), (1.1, "Allocated", "a")], [A]),
    "reuse": ([*TAKEN, (3, "Ready"), (5.1, "Allocated", "b")], [A, B]),
    "reuse through RequestReady": ([*TAKEN, (3, "RequestReady"), (4, "Ready"), (5.1, "Allocated", "b")], [A, B]),
    "retired once Ready again": ([*TAKEN, (3, "Ready"), (4, "Shutdown"), (5, "deleted")], [A]),
    "refused while scale-down takes the last": ([(0, "Ready"), (10.5, "Shutdown")], [refused(10)]),
    "refused while the last is being written": (
        [(0, "Ready"), (15, "Allocated", "a")],
        [Call("a", 9.9, 15.1, Outcome.ALLOCATED, "s"), refused(10)],
    ),
    "refused just after one turned Ready": ([(0, "Starting"), (9, "Ready")], [refused(10)]),
    "refused beside a Reserved server": ([(0, "Reserved")], [refused(10)]),
    "refused beside a Ready server that is being deleted": ([(0, "Ready+deleting")], [refused(10)]),
    "a failed call that wrote nothing": ([(0, "Ready")], [ended("a", Outcome.FAILED, 10)]),
}


@pytest.mark.parametrize(("check", "steps", "calls"), FAULTS.values(), ids=FAULTS)
def test_fault_fails_its_own_check_and_no_other(check, steps, calls):
    result = run([server("s", *steps)], calls)
    assert result.verdict is Verdict.FAILED
    assert [(finding.check, finding.server) for finding in result.findings] == [(check, "s")]


@pytest.mark.parametrize("lag", [0, 20])
@pytest.mark.parametrize(("steps", "calls"), INNOCENT.values(), ids=INNOCENT)
def test_innocent_history_passes_however_far_the_watch_lags(steps, calls, lag):
    result = run([server("s", *steps, lag=lag)], calls)
    assert (result.findings, result.verdict) == ([], Verdict.PASSED)


@pytest.mark.parametrize(("match_seconds", "verdict"), [(5, Verdict.PASSED), (9, Verdict.FAILED)])
def test_game_may_end_by_itself_after_the_stated_time(match_seconds, verdict):
    assert run([server("s", *TAKEN, (9, "Shutdown"))], [A], match_seconds=match_seconds).verdict is verdict


def test_other_callers_excuse_only_allocations_that_were_not_ours():
    histories = [server("theirs", (0, "Ready"), (1, "Allocated")), server("s", *TAKEN)]
    result = run(histories, [ended("a", Outcome.FAILED, 1)], other_callers=True)
    assert [(finding.check, finding.server) for finding in result.findings] == [(Check.LEAKED_SERVER, "s")]


@pytest.mark.parametrize(("node", "checks"), [("cordoned", []), ("open", [Check.FALSE_REFUSAL])])
def test_server_on_a_closing_node_may_be_passed_over(node, checks):
    history = History("s", [Sighting(0, 0, "Ready", node=node)])
    evidence = evidence_of([refused(10)], [window(history)], unfit_nodes={"cordoned"})
    assert [finding.check for finding in audit(evidence, Expectations()).findings] == checks


@pytest.mark.parametrize(
    "mark", [{"labels": {"muster/address-changed": "true"}}, {"annotations": {"muster/set-aside": "x"}}]
)
def test_an_unsound_server_may_be_passed_over(mark):
    history = History("s", [replace(Sighting.of(objects.server("s", metadata=mark), 0), version=0)])
    assert not audit(evidence_of([refused(10)], [window(history)]), Expectations()).findings


def test_nodes_that_failed_or_left_are_unfit_and_one_that_joined_is_not():
    tenants = Tenants()
    for name in ("good", "recovered", "tainted", "left", "joined"):
        tenants.note(objects.server(name, node=name))
    first = {"good": objects.a_node(), "recovered": objects.a_node(ready="Unknown"), "left": objects.a_node()}
    last = dict.fromkeys(("good", "recovered", "joined"), objects.a_node())
    last["tainted"] = objects.a_node(taints=[{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}])
    assert tenants.unfit_nodes(first, last) == {"recovered", "tainted", "left"}
    assert tenants.unfit_nodes(None, None) == set()


def test_namesake_of_a_deleted_server_is_another_server():
    first = server("s", *TAKEN, (3, "deleted"))
    second = server("s", (4, "Ready"), (5.1, "Allocated", "b"))
    assert run([first, second], [A, B], match_seconds=1).verdict is Verdict.PASSED


def test_totals():
    histories = [
        server("s", *TAKEN, (3, "Ready"), (5.1, "Allocated", "b")),
        server("old", (0, "Allocated")),
        server("idle", (0, "Ready"), (8, "Shutdown"), (9, "deleted")),
        server("first", (0, "Ready"), (2, "Shutdown")),
    ]
    result = run(histories, [A, B, refused(10)])
    assert result.calls == {"allocated": 3, "refused": 1, "failed": 0, "abandoned": 0}
    assert result.servers == {
        "received": 2,
        "reused": 1,
        "allocated_before": 1,
        "matches_started": 3,
        "matches_ended": 0,
        "retired_idle": 2,
        "received_during_scale_down": 1,
    }


REUSED = [*TAKEN, (3, "Ready"), (5.1, "Allocated", "b")]


@pytest.mark.parametrize(
    ("steps", "calls", "ours", "checks"),
    [
        (REUSED, [A, B], {"a"}, []),
        ([*TAKEN, (3, "Shutdown")], [A], {"a"}, []),
        (REUSED, [A, B], set(), [Check.DOUBLE_ALLOCATION]),
        ([*TAKEN, (3, "Ready")], [A], set(), [Check.REMOVED_WHILE_ALLOCATED]),
        ([*REUSED, (7, "Shutdown")], [A, B], {"a"}, [Check.REMOVED_WHILE_ALLOCATED]),
    ],
    ids=["reused", "shut down", "recycled in mid-match", "made Ready in mid-match", "second match removed"],
)
def test_when_the_test_ends_the_matches_nobody_else_may(steps, calls, ours, checks):
    evidence = evidence_of(calls, [window(server("s", *steps))], ended=frozenset(ours))
    assert [finding.check for finding in audit(evidence, Expectations(ends_matches=True)).findings] == checks


@pytest.mark.parametrize(
    ("total", "gaps", "verdict"),
    [
        (FleetTotal(7, 9), [], Verdict.PASSED),
        (FleetTotal(7, 8), [], Verdict.FAILED),
        (FleetTotal(7, 10), [], Verdict.FAILED),
        (FleetTotal(7, 8), ["the watch expired"], Verdict.FAILED),
        (FleetTotal(7, 10), ["the watch expired"], Verdict.INCONCLUSIVE),
        (None, [], Verdict.SKIPPED),
    ],
)
def test_fleet_total_must_rise_once_for_each_match_of_the_run(total, gaps, verdict):
    histories = server("s", *REUSED), server("old", (0, "Allocated", "old"), (2, "Allocated+deleting"))
    evidence = evidence_of([A, B], [window(*histories)], total=total, missing_changes=gaps)
    assert audit(evidence, Expectations()).verdict_of(Check.WRONG_FLEET_TOTAL) is verdict


@pytest.mark.parametrize(
    ("expectations", "ours", "doubt"),
    [
        (Expectations(ends_matches=True, reuses=True), set(), "no match was ended"),
        (Expectations(ends_matches=True, reuses=True), {"a"}, "no server was allocated a second time"),
        (Expectations(retires=True), set(), "no allocation fell between two retirements"),
    ],
)
def test_run_that_missed_the_point_of_its_scenario_is_inconclusive(expectations, ours, doubt):
    histories = server("s", *TAKEN), server("idle", (0, "Ready"), (5, "Shutdown"))
    result = audit(evidence_of([A], [window(*histories)], ended=frozenset(ours)), expectations)
    assert result.verdict is Verdict.INCONCLUSIVE
    assert doubt in " ".join(result.doubts)


UNCERTAIN = {
    "scenario went wrong": (evidence_of([A], [window(server("s", *TAKEN))], mishaps=["no rollout"]), "no rollout"),
    "call cut off by the end of the run": (
        evidence_of([ended("a", Outcome.ABANDONED, 1)], [window(server("s", *TAKEN))]),
        "still unanswered",
    ),
    "lost worker may have received it": (
        evidence_of([], [window(server("s", *TAKEN))], missing_calls=["worker lost"]),
        "worker lost",
    ),
    "reuse hidden in a gap of the watch": (
        evidence_of(
            [A, B],
            [window(server("s", *TAKEN), closed=2), window(server("s", (9, "Allocated", "b")), opened=9)],
        ),
        "not being watched",
    ),
    "refusal after the watch died": (
        evidence_of([refused(10)], [window(server("s", (0, "Ready")), closed=5)]),
        "not being watched",
    ),
    "empty fleet": (evidence_of([refused(1)], [window()]), "no call received a server"),
    "no call": (evidence_of([], [window()]), "no call received a server"),
}


@pytest.mark.parametrize(("evidence", "doubt"), UNCERTAIN.values(), ids=UNCERTAIN)
def test_too_little_evidence_is_inconclusive(evidence, doubt):
    result = audit(evidence, Expectations())
    assert result.verdict is Verdict.INCONCLUSIVE
    assert doubt in " ".join(result.doubts)


def test_proven_fault_outweighs_doubt():
    evidence = evidence_of([A, B], [window(server("s", *TAKEN))], missing_calls=["worker lost"])
    assert audit(evidence, Expectations()).verdict is Verdict.FAILED


@st.composite
def correct_runs(draw):
    """A correct allocator under any mix of calls, match ends, scale-down and new servers."""
    steps = {"s0": [(0, "Ready")], "old": [(0, "Allocated", "old")]}
    calls = []
    actions = ["call", *draw(st.lists(st.sampled_from(["call", "call", "end", "retire", "create"]), max_size=40))]
    for now, action in enumerate(actions, 1):
        wanted = "Allocated" if action == "end" else "Ready"
        name = draw(st.sampled_from([name for name, past in steps.items() if past[-1][1] == wanted] or [None]))
        if action == "create":
            steps[f"s{now}"] = [(now, "Ready")]
        elif action == "call":
            sent, answered = now - draw(st.floats(0, 0.9)), now + draw(st.floats(0, 9))
            calls.append(Call(f"t{now}", sent, answered, Outcome.ALLOCATED if name else Outcome.REFUSED, name or ""))
            if name:
                steps[name].append((now, "Allocated", f"t{now}"))
        elif name:
            steps[name].append((now, "Ready" if action == "end" else "Shutdown"))
    lag = draw(st.floats(0, 9))
    return [server(name, *past, lag=lag) for name, past in steps.items()], calls


@settings(derandomize=True, deadline=None, max_examples=150)
@given(correct_runs(), st.data())
def test_correct_run_passes_and_one_repeated_or_lost_reply_fails_it(correct, data):
    histories, calls = correct

    def checks_failed(calls):
        return {finding.check for finding in audit(evidence_of(calls, [window(*histories)]), Expectations()).findings}

    assert audit(evidence_of(calls, [window(*histories)]), Expectations()).verdict is Verdict.PASSED
    victim = data.draw(st.sampled_from([call for call in calls if call.server]))
    assert checks_failed([*calls, given_to("again", victim.server, victim.sent)]) == {Check.DOUBLE_ALLOCATION}
    assert checks_failed([*calls, ended(victim.ticket, Outcome.FAILED, victim.sent)]) == {Check.LEAKED_SERVER}
