"""How calls and watch events become evidence."""

from types import SimpleNamespace

import pytest

from muster.loadtest.calls.call_log import Collector, Ledger
from muster.loadtest.recording.evidence import Checkpoint, Outcome
from muster.loadtest.recording.recorder import Track


@pytest.fixture
def _clock_stands_at_5000(monkeypatch):
    monkeypatch.setattr(f"{Ledger.__module__}.time", SimpleNamespace(monotonic=lambda: 5000))


def ledger_with_call(run="run"):
    ledger = Ledger(run)
    ticket = ledger.begin()
    ledger.end(ticket, Outcome.ALLOCATED, "s")
    return ledger, ticket


@pytest.mark.usefixtures("_clock_stands_at_5000")
def test_worker_clock_is_mapped_by_the_quickest_batch():
    ledger, ticket = ledger_with_call()
    collector = Collector("run")
    collector.receive("w", ledger.batch(), 6000)
    collector.receive("w", ledger.batch(last=True), 6500)
    assert collector.calls()[ticket].sent == 6000
    assert collector.missing() == []


def test_open_call_is_abandoned_by_the_last_batch_only():
    ledger, collector = Ledger("run"), Collector("run")
    ticket = ledger.begin()
    collector.receive("w", ledger.batch(), 0)
    assert (collector.calls(), collector.unfinished_workers()) == ({}, {"w"})
    collector.receive("w", ledger.batch(last=True), 0)
    assert (collector.calls()[ticket].outcome, collector.unfinished_workers()) == (Outcome.ABANDONED, set())


@pytest.mark.parametrize("delivered", [0, 1], ids=["last batch lost", "first batch lost"])
def test_lost_batch_is_noticed(delivered):
    ledger, _ = ledger_with_call()
    collector = Collector("run")
    collector.receive("w", [ledger.batch(), ledger.batch(last=True)][delivered], 0)
    assert collector.missing() == ["worker w did not report all of its calls"]


def test_late_batch_of_another_run_is_ignored():
    ledger, _ = ledger_with_call("earlier")
    collector = Collector("run")
    collector.receive("w", ledger.batch(), 0)
    assert (collector.calls(), collector.missing()) == ({}, [])


def test_worker_that_was_given_load_and_never_spoke_is_missed():
    ledger, _ = ledger_with_call()
    collector = Collector("run", ["w", "silent"])
    assert collector.busy_workers() == {"w", "silent"}
    collector.receive("w", ledger.batch(last=True), 0)
    assert collector.busy_workers() == {"silent"}
    assert collector.missing() == ["worker silent did not report all of its calls"]


def test_unsent_calls_and_a_worker_that_could_not_start_are_mishaps():
    collector = Collector("run")
    for worker, unsent, problem in (("a", 2, ""), ("b", 3, "no such file")):
        ledger = Ledger("run")
        ledger.unsent, ledger.problem = unsent, problem
        collector.receive(worker, ledger.batch(last=True), 0)
    [failed, overdue] = collector.mishaps()
    assert (failed, overdue[:20]) == ("worker b made no call: no such file", "5 calls were overdue")


@pytest.mark.usefixtures("_clock_stands_at_5000")
def test_call_remembers_when_it_was_due():
    ledger, collector = Ledger("run"), Collector("run")
    ticket = ledger.begin(4000)
    collector.receive("w", ledger.batch(last=True), 5000)
    call = collector.calls()[ticket]
    assert call.sent - call.due == 1000


def server(name, version, state="Ready"):
    return {"metadata": {"name": name, "uid": name, "resourceVersion": str(version)}, "status": {"state": state}}


@pytest.mark.parametrize(
    ("listed", "reached"),
    [
        ([server("a", 5), server("b", 6)], True),
        ([server("a", 15), server("b", 6)], False),
        ([server("a", 5)], False),
        ([server("a", 5), server("b", 6), server("c", 16)], False),
    ],
    ids=["same", "change unseen", "deletion unseen", "creation unseen"],
)
def test_track_has_caught_up_when_it_matches_a_listing(listed, reached):
    assert Track(10, [server("a", 5), server("b", 6)], 0).has_reached(20, listed) is reached


def test_window_ends_at_the_last_checkpoint_that_the_watch_passed():
    track = Track(10, [server("a", 5)], 0)
    track.follow("MODIFIED", server("a", 11), 1)
    track.follow("MODIFIED", server("a", 12, "Allocated"), 2)
    track.follow("BOOKMARK", {"metadata": {"resourceVersion": "14"}}, 3)
    window = track.window([Checkpoint(1, 11), Checkpoint(2.5, 14), Checkpoint(4, 15)])
    assert window.closed == 2.5
    assert [(seen.version, seen.state) for seen in window.histories[0].sightings] == [(5, "Ready"), (12, "Allocated")]
