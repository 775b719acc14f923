"""The audit of a fleet whose matches must be claimed."""

from dataclasses import replace

import pytest

from muster.loadtest.audit.findings import Check, Verdict
from muster.loadtest.audit.verdict import audit
from muster.loadtest.recording.evidence import Claim, Expectations, History
from tests.unit.loadtest.histories import evidence_of, given_to, server, window


def audited(claim, *, ends_at=None, deadline="unclaimed"):
    steps = [(0, "Ready"), (1, "Allocated", "t"), *([(ends_at, "Shutdown")] if ends_at else [])]
    ready, allocated, *ended = server("a", *steps).sightings
    history = History(
        "a", [ready, replace(allocated, claim=claim), *(replace(each, deadline=deadline) for each in ended)]
    )
    return audit(evidence_of([given_to("t", "a", 0.9)], [window(history, closed=100)]), Expectations())


@pytest.mark.parametrize(
    ("claim", "ends_at", "deadline"),
    [
        (Claim(10, False), 11, "unclaimed"),
        (Claim(10, True), None, ""),
        (Claim(90, False), None, ""),
        (None, 5, "time_limit"),
    ],
)
def test_a_limit_that_is_kept_passes(claim, ends_at, deadline):
    assert audited(claim, ends_at=ends_at, deadline=deadline).verdict == Verdict.PASSED


@pytest.mark.parametrize(
    ("claim", "ends_at", "check", "words"),
    [
        (Claim(10, True), 30, Check.REMOVED_WHILE_ALLOCATED, "had been claimed"),
        (Claim(10, False), 5, Check.REMOVED_WHILE_ALLOCATED, "had 10 s"),
        (None, 30, Check.REMOVED_WHILE_ALLOCATED, "needed no claim"),
        (Claim(10, False), None, Check.UNRECLAIMED_SERVER, "still Allocated 89 s after"),
    ],
)
def test_a_limit_that_is_broken_fails(claim, ends_at, check, words):
    [finding] = audited(claim, ends_at=ends_at).findings
    assert finding.check == check
    assert words in finding.message


def test_the_check_is_listed_only_for_a_fleet_that_asks_for_claims():
    assert Check.UNRECLAIMED_SERVER in audited(Claim(10, True)).checks
    assert Check.UNRECLAIMED_SERVER not in audited(None).checks
