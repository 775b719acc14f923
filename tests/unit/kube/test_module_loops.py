"""The loops that the modules share: polling until a deadline, and writing again after a conflict."""

from types import SimpleNamespace

import pytest

from ansible_collections.muster.agones.plugins.module_utils._kube import polling
from ansible_collections.muster.agones.plugins.module_utils._kube.writes import write_conditionally
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import MusterError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import (
    ConflictError,
    ForbiddenError,
    NotFoundError,
)


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves only when the loop sleeps."""
    clock = SimpleNamespace(now=0.0)
    clock.monotonic = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(polling, "time", clock)
    return clock


def test_pauses_grow_to_a_limit_and_the_last_poll_is_at_the_deadline(clock):
    seen = [(clock.now, last) for last in polling.polls_for(6, pause=0.5, growth=2)]
    assert seen == [(0, False), (0.5, False), (1.5, False), (3.5, False), (5.5, False), (6, True)]


@pytest.mark.usefixtures("clock")
def test_there_is_one_poll_even_without_any_time():
    assert list(polling.polls_for(0)) == [True]


def test_a_wait_that_times_out_names_the_last_obstacle(clock):
    polling.wait_until_clear(lambda: "early" if clock.now < 1 else "", 5)
    assert 1 <= clock.now < 1.2
    with pytest.raises(MusterError, match="Gave up after 5 s: late"):
        polling.wait_until_clear(lambda: "early" if clock.now < 3 else "late", 5)


def test_a_write_that_may_have_been_stored_is_remembered_across_later_conflicts():
    lost = ConflictError(409, "the first reply was lost")
    lost.maybe_written = True
    errors, calls = [ConflictError(409, "another writer"), lost, ConflictError(409, "another writer")], []

    def decide_and_write(version, maybe_written):
        calls.append((version, maybe_written))
        if errors:
            raise errors.pop(0)
        return "done"

    assert write_conditionally(1, iter([2, 3, 4]).__next__, decide_and_write) == "done"
    assert calls == [(1, False), (2, False), (3, True), (4, True)]


def test_a_missing_object_is_read_again_only_if_the_caller_asks():
    def decide_and_write(current, _maybe_written):
        if current:
            raise NotFoundError(404, "gone")
        return "nothing to do"

    assert write_conditionally(1, lambda: None, decide_and_write, stale_on=(NotFoundError,)) == "nothing to do"
    with pytest.raises(NotFoundError):
        write_conditionally(1, lambda: None, decide_and_write)


def test_a_repeat_that_is_refused_because_of_the_lost_write_leads_to_a_read_back():
    def decide_and_write(current, maybe_written):
        if current is None:
            full = ForbiddenError(403, "exceeded quota")
            full.maybe_written = not maybe_written
            raise full
        return maybe_written

    assert write_conditionally(None, lambda: "stored", decide_and_write) is True
    with pytest.raises(ForbiddenError):
        write_conditionally(None, lambda: None, decide_and_write)
