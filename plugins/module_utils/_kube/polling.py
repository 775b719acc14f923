"""Private. The one loop in which modules ask again and again, until a deadline."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator

from .._rules.errors import MusterError
from .progress import show_progress

_LONGEST_PAUSE_SECONDS = 2


def polls(deadline: float, *, pause: float = 0.1, growth: float = 1.3) -> Iterator[bool]:
    """Yields at once, and again after each pause, which grows by `growth`. The last value, at the deadline, is True.

    `deadline` is a time on the clock of `time.monotonic`.
    """
    while (left := deadline - time.monotonic()) > 0:
        yield False
        time.sleep(min(pause, left))
        pause = min(pause * growth, _LONGEST_PAUSE_SECONDS)
    yield True


def polls_for(seconds: float, *, pause: float = 0.1, growth: float = 1.3) -> Iterator[bool]:
    """The same as `polls`, with a deadline that is `seconds` from now."""
    return polls(time.monotonic() + seconds, pause=pause, growth=growth)


def wait_until_clear(obstacle: Callable[[], str], seconds: float) -> None:
    """Waits until `obstacle` returns an empty text. If the time runs out, fails with the last text that it returned."""
    # An installation has many of these waits in a row, so the pauses stay short for longer.
    for _poll in polls_for(seconds, pause=0.05, growth=1.1):
        if not (found := obstacle()):
            return
        show_progress(f"Waiting: {found}")
    raise MusterError(f"Gave up after {seconds:g} s: {found}")
