import time

import pytest

from ansible_collections.muster.agones.plugins.module_utils._kube.polling import wait_until_clear
from ansible_collections.muster.agones.plugins.module_utils._kube.progress import progress_shown_by


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: now.append(now.pop() + seconds))
    return time.monotonic


@pytest.mark.parametrize(
    ("matches_end_at", "shown"),
    [((4,), []), ((30,), [1]), ((90,), [1, 1]), ((20, 40), [2, 1]), ((7, 9, 40), [3, 1])],
    ids=["a short wait", "a long one", "a reminder", "news", "news in quick succession"],
)
def test_a_wait_shows_news_and_seldom_repeats_itself(clock, matches_end_at, shown):
    def obstacle():
        left = sum(clock() < end for end in matches_end_at)
        return f"{left} matches" if left else ""

    lines = []
    with progress_shown_by(lines.append):
        wait_until_clear(obstacle, 100)
    assert lines == [f"Waiting: {left} matches" for left in shown]
