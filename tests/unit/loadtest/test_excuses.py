"""A run's own fault excuses what it explains, and nothing else."""

from dataclasses import replace

import pytest

from muster.loadtest.audit.verdict import audit
from muster.loadtest.recording.evidence import Damage, Expectations, History, Occupancy, Outcome
from tests.unit.loadtest.histories import ended, evidence_of, given_to, server, window

FAULT = Damage(asked=10, began=10.1, healed=20)


def judged(histories, calls, damage, **expectations):
    """The servers of the findings that stand, and of those that are excused."""
    result = audit(evidence_of(calls, [window(*histories)], damage=damage), Expectations(**expectations))
    return [each.server for each in result.findings], [each.server for each in result.excused]


def match(name, end, state="Unhealthy", node="node-1"):
    history = server(name, (0, "Ready"), (1.1, "Allocated", name), (end, state))
    return History(name, [replace(each, node=node) for each in history.sightings])


@pytest.mark.parametrize(
    ("history", "damage", "is_excused"),
    [
        (match("s", 11), replace(FAULT, server="s"), True),
        (match("s", 11), replace(FAULT, server="other"), False),
        (match("s", 5), replace(FAULT, server="s"), False),
        (match("s", 11, "Shutdown"), replace(FAULT, server="s"), False),
        (match("s", 11), replace(FAULT, node="node-1"), True),
        (match("s", 11), replace(FAULT, node="node-2"), False),
        (match("s", 11, node=""), replace(FAULT, lost_replies=5), False),
        (match("s", 11), None, False),
    ],
)
def test_only_the_match_that_the_fault_hit_may_fail(history, damage, is_excused):
    assert judged([history], [given_to("s", "s", 1)], damage) == (([], ["s"]) if is_excused else (["s"], []))


@pytest.mark.parametrize(
    ("damage", "sent", "outcome", "excused"),
    [
        (replace(FAULT, lost_replies=2), (11, 12), Outcome.FAILED, 2),
        (replace(FAULT, lost_replies=1), (11, 12), Outcome.FAILED, 1),
        (replace(FAULT, lost_replies=2), (5, 25), Outcome.FAILED, 0),
        (replace(FAULT, lost_replies=2), (11, 12), Outcome.REFUSED, 0),
        (replace(FAULT, killed_allocator=True), (9.9, 15), Outcome.FAILED, 1),
        (replace(FAULT, server="s11"), (11, 12), Outcome.FAILED, 0),
    ],
)
def test_no_more_servers_may_leak_than_replies_were_lost(damage, sent, outcome, excused):
    histories = [server(f"s{at}", (0, "Ready"), (at + 0.1, "Allocated", f"t{at}")) for at in sent]
    standing, spared = judged(histories, [ended(f"t{at}", outcome, at) for at in sent], damage, ready_grace=99)
    assert (len(standing), len(spared)) == (2 - excused, excused)


@pytest.mark.parametrize(("external", "expected"), [(True, ([], ["first"])), (False, (["first"], []))])
def test_only_a_studios_matchmaker_may_hide_a_lost_reply_by_trying_again(external, expected):
    histories = server("first", (0, "Ready"), (11.05, "Allocated")), server("s", (0, "Ready"), (11.1, "Allocated", "a"))
    assert judged(histories, [given_to("a", "s", 11)], replace(FAULT, lost_replies=1), external=external) == expected


@pytest.mark.parametrize(("lost", "expected"), [(2, ([], ["s"])), (1, (["s"], []))])
def test_seats_of_a_counter_are_counted_against_the_lost_replies(lost, expected):
    steps = server("s", (0, "Ready"), (1.1, "Allocated", "a"), (11.1, "Allocated", "b"), (12.1, "Allocated", "c"))
    history = History("s", [replace(each, seats=Occupancy(taken, 9)) for taken, each in enumerate(steps.sightings)])
    calls = [given_to("a", "s", 1), ended("b", Outcome.FAILED, 11), ended("c", Outcome.FAILED, 12)]
    assert judged([history], calls, replace(FAULT, lost_replies=lost), shared=True) == expected
