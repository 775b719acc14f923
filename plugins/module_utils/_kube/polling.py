"""Private. Asking again until a deadline."""

from __future__ import annotations

import time
from collections.abc import Iterator


def polls(deadline: float) -> Iterator[bool]:
    """Yields at once and then after growing pauses. True marks the last time, at the deadline."""
    pause = 0.1
    while (left := deadline - time.monotonic()) > 0:
        yield False
        time.sleep(min(pause, left))
        pause = min(pause * 1.3, 2)
    yield True
