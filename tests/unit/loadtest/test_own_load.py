"""The audit of a load that stores no tickets: with the replies that a locustfile told of, and with none."""

from dataclasses import replace

import pytest

from muster.loadtest.audit.findings import Check, Verdict
from muster.loadtest.audit.verdict import audit
from muster.loadtest.plan import Plan
from muster.loadtest.recording.evidence import Expectations, FleetTotal, History, Outcome
from muster.loadtest.reports.data import RunFacts, build_report
from muster.loadtest.reports.junit import as_junit
from muster.loadtest.reports.page import as_html
from muster.loadtest.reports.text import describe
from muster.loadtest.running.progress import progress_of
from muster.loadtest.scenarios import LOCUSTFILE, SCENARIOS
from muster.loadtest.settings import read_settings
from tests.unit.loadtest.histories import ended, evidence_of, given_to, refused, server, window

TAKEN = [(0, "Ready"), (1.1, "Allocated")]
REUSED = [*TAKEN, (3, "Ready"), (5.1, "Allocated")]
A, B = given_to("a", "s", 1), given_to("b", "s", 5)
NEED_REPLIES = {Check.DOUBLE_ALLOCATION, Check.LEAKED_SERVER, Check.FALSE_REFUSAL, Check.UNSTORED_ALLOCATION}


def audited(history, calls=(), total=None, **expectations):
    return audit(evidence_of(calls, [window(history)], total=total), Expectations(external=True, **expectations))


def failed(result):
    return {finding.check for finding in result.findings}


@pytest.mark.parametrize("lag", [0, 10])
@pytest.mark.parametrize(
    ("steps", "calls", "checks"),
    [
        (TAKEN, [A], set()),
        (REUSED, [B, A], set()),
        ([(0, "Ready", "of an earlier run"), (1.1, "Allocated")], [A], set()),
        (TAKEN, [A, B], {Check.DOUBLE_ALLOCATION}),
        ([(0, "Allocated")], [A], {Check.DOUBLE_ALLOCATION}),
        (REUSED, [A], {Check.LEAKED_SERVER}),
        (TAKEN, [ended("a", Outcome.FAILED, 1)], {Check.LEAKED_SERVER}),
        (TAKEN, [ended("a", Outcome.ABANDONED, 1)], set()),
        ([(0, "Ready")], [A], {Check.UNSTORED_ALLOCATION}),
        ([(0, "Ready"), (20, "Allocated")], [A], {Check.UNSTORED_ALLOCATION}),
        ([(0, "Ready")], [refused(30)], {Check.FALSE_REFUSAL}),
        ([*TAKEN, (9, "Shutdown")], [A], {Check.REMOVED_WHILE_ALLOCATED}),
    ],
)
def test_replies_are_paired_with_matches_by_name_and_time(steps, calls, checks, lag):
    assert failed(audited(server("s", *steps, lag=lag), calls)) == checks


def test_check_that_needs_replies_is_skipped_with_its_reason():
    result = audited(server("s", *TAKEN), total=FleetTotal(0, 1))
    assert result.verdict is Verdict.PASSED
    assert {check for check, reason in result.skipped.items() if reason} == NEED_REPLIES
    passed = {check for check in result.checks if result.verdict_of(check) is Verdict.PASSED}
    assert passed == {Check.REMOVED_WHILE_ALLOCATED, Check.WRONG_FLEET_TOTAL, Check.ALLOCATED_AGAIN}


def test_other_callers_leave_no_way_to_see_a_leak():
    result = audited(server("s", *REUSED), [A], other_callers=True)
    assert (failed(result), result.verdict_of(Check.LEAKED_SERVER)) == (set(), Verdict.SKIPPED)


@pytest.mark.parametrize(
    ("shortest", "checks"), [(0, {Check.REMOVED_WHILE_ALLOCATED}), (20, {Check.REMOVED_WHILE_ALLOCATED}), (7, set())]
)
def test_cluster_alone_shows_a_match_that_ended_early(shortest, checks):
    assert failed(audited(server("s", *TAKEN, (9, "Shutdown")), match_seconds=shortest)) == checks


def test_cluster_alone_shows_a_second_allocation_unless_servers_are_shared():
    steps = server("s", *TAKEN, (5, "Allocated")).sightings
    history = History("s", [replace(each, allocated_at=str(at)) for at, each in enumerate(steps)])
    assert failed(audited(history)) == {Check.ALLOCATED_AGAIN}
    shared = audited(history, [A, B], shared_servers=True)
    assert failed(shared) == set()
    assert {shared.verdict_of(check) for check in (*NEED_REPLIES, Check.ALLOCATED_AGAIN)} == {Verdict.SKIPPED}


@pytest.mark.parametrize(("rise", "is_wrong"), [(0, True), (1, False), (2, False), (3, True)])
def test_total_may_lack_only_what_was_allocated_while_it_was_read(rise, is_wrong):
    assert bool(failed(audited(server("s", *REUSED), total=FleetTotal(5, 5 + rise, late=1)))) == is_wrong


def test_watch_that_saw_no_match_proves_nothing():
    assert audited(server("s", (0, "Allocated"))).verdict is Verdict.INCONCLUSIVE


@pytest.mark.parametrize("scenario", [SCENARIOS["watch"], LOCUSTFILE], ids=lambda scenario: scenario.name)
def test_report_without_replies_invents_no_latency_and_gives_each_reason(scenario):
    settings = read_settings(scenario, {"fleet": "arena", "min_rate": 0.2}, None)
    evidence = evidence_of([], [window(server("s", *REUSED))], began_late=True)
    run = RunFacts("1", "2030-01-01T00:00:00Z", "2030-01-01T00:00:10Z", 1, span=(0, 10))
    report = build_report(audit(evidence, settings.expectations), evidence, settings, Plan("games"), run)

    assert report["headline"] == "PASSED, but 5 of the checks could not be made"
    assert (report["performance"]["allocations_per_second"], report["performance"]["latency_ms"]["p50"]) == (0.2, None)
    assert {point["latency_ms"]["p99"] for point in report["series"]["calls"]} == {None}
    for form in (describe, as_html, as_junit):
        assert "a refusal leaves no trace" in form(report)
        assert "only if the audit begins before all of the load" in form(report)


def test_live_audit_takes_no_call_in_flight_for_a_leak():
    settings = read_settings(LOCUSTFILE, {"fleet": "arena"}, None)
    histories = server("s", *TAKEN), server("in flight", *TAKEN[:1], (1.2, "Allocated"))
    calls = [A, B, ended("unrelated", Outcome.FAILED, 1)]
    progress = progress_of(evidence_of(calls, [window(*histories)], missing_calls=["it goes on"]), settings)
    assert [name for name, check in progress.checks.items() if check["count"]] == ["double_allocation"]
