"""The audit of shared servers, from the objects that a watch reports."""

import pytest

from muster.loadtest.audit.findings import Check, Verdict
from muster.loadtest.audit.verdict import audit
from muster.loadtest.recording.evidence import TICKET_ANNOTATION, Checkpoint, Expectations, FleetTotal, Outcome, Seats
from muster.loadtest.recording.recorder import Track
from tests.unit.loadtest.histories import END, ended, evidence_of, given_to, refused, version_at

KINDS = pytest.mark.parametrize("kind", ["List", "Counter"])


def stored(second, seated):
    """A server of three seats, with a letter for each ticket that has one. It is Ready until the first write."""
    entries = {
        "lists": {"k": {"capacity": 3, "values": list(seated)}},
        "counters": {"k": {"capacity": 3, "count": len(seated)}},
    }
    metadata = {"name": "s", "uid": "s", "resourceVersion": str(version_at(second))}
    if second:
        metadata["annotations"] = {TICKET_ANNOTATION: seated[-1]}
    return {"metadata": metadata, "status": {"state": "Allocated" if second else "Ready"} | entries}


def audit_of(kind, writes, callers, more_calls=(), *, at_first="", **evidence):
    track = Track(0, [stored(0, at_first)], 0, Seats(kind, "k"))
    for second, seated in enumerate(writes, 2):
        track.follow("MODIFIED", stored(second, seated), second)
    track.position = version_at(END)
    window = track.window([Checkpoint(second, version_at(second)) for second in range(END + 1)])
    calls = [*(given_to(ticket, "s", 1) for ticket in callers), *more_calls]
    return audit(evidence_of(calls, [window], **evidence), Expectations(shared=True))


def checks_of(result):
    return [finding.check for finding in result.findings]


INNOCENT = {
    "one write each": (["a", "ab", "abc"], "abc", []),
    "one write for all": (["abc"], "abc", []),
    "refused once full": (["ab", "abc"], "abc", [refused(20)]),
    "a failed call that wrote nothing": (["ab"], "ab", [ended("c", Outcome.FAILED, 1)]),
}
FAULTS = {
    "stored past capacity": (Check.OVERBOOKED_SERVER, ["abc", "abcd"], "abcd", []),
    "clamped, and told that it had a seat": (Check.OVERBOOKED_SERVER, ["abc"], "abcd", []),
    "told of a seat that was never stored": (Check.UNSTORED_ALLOCATION, ["a"], "ab", []),
    "a write over another's seat": (Check.UNSTORED_ALLOCATION, ["a", "b"], "ab", []),
    "a seat for a call that failed": (Check.LEAKED_SERVER, ["abc"], "ab", [ended("c", Outcome.FAILED, 1)]),
    "refused beside a free seat": (Check.FALSE_REFUSAL, ["ab"], "ab", [refused(20)]),
    "a server outside the fleet": (Check.UNSTORED_ALLOCATION, ["ab"], "ab", [given_to("c", "other", 1)]),
}


@KINDS
@pytest.mark.parametrize(("writes", "callers", "more"), INNOCENT.values(), ids=INNOCENT)
def test_innocent_history_passes(kind, writes, callers, more):
    result = audit_of(kind, writes, callers, more, total=FleetTotal(0, 1))
    assert (result.findings, result.verdict) == ([], Verdict.PASSED)
    assert result.verdict_of(Check.DOUBLE_ALLOCATION) is Verdict.SKIPPED


@KINDS
@pytest.mark.parametrize(("check", "writes", "callers", "more"), FAULTS.values(), ids=FAULTS)
def test_fault_fails_its_own_check_and_no_other(kind, check, writes, callers, more):
    assert checks_of(audit_of(kind, writes, callers, more)) == [check]


@KINDS
def test_seats_that_were_taken_before_the_run_are_not_on_offer(kind):
    assert checks_of(audit_of(kind, ["xab"], "ab", at_first="x")) == []
    assert checks_of(audit_of(kind, ["xab"], "abc", at_first="x")) == [Check.OVERBOOKED_SERVER]


@KINDS
def test_seat_that_a_player_gave_up_can_be_taken_again(kind):
    assert checks_of(audit_of(kind, ["xab", "ab", "abc"], "abc", at_first="x")) == []


@KINDS
@pytest.mark.parametrize("unknown", [{"missing_calls": ["lost"]}, {"more_calls": [ended("c", Outcome.ABANDONED, 1)]}])
def test_seat_of_a_call_whose_answer_is_unknown_is_no_leak(kind, unknown):
    assert audit_of(kind, ["abc"], "ab", **unknown).verdict is Verdict.INCONCLUSIVE


def test_run_in_which_no_server_was_shared_is_inconclusive():
    assert "no server was given to a second caller" in audit_of("List", ["a"], "a").doubts[0]
