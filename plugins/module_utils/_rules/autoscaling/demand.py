"""A Fleet's recent requests and start-up time, for the policies. Times are seconds on a monotonic clock."""

from __future__ import annotations

from collections import deque
from statistics import median

MAX_WINDOW_SECONDS = 3600
REPORT_LASTS_SECONDS = 60
"""The allocator repeats how many requests wait. If it stops, they are taken to have left."""

_SLOT_SECONDS = 0.25
# The allocator's next report comes within this time, if anything has changed.
_REPORT_LAG_SECONDS = 1.0
_STARTS_REMEMBERED = 30
# Over a shorter time, two allocations that happen to come together would look like a rush.
_SHORTEST_WINDOW_SECONDS = 2.0


class Demand:
    """The servers that callers have asked of a Fleet, and the times that its servers took to turn Ready."""

    def __init__(self, now: float) -> None:
        self.since = now
        self._total = self._waiting = self._served_since = 0
        self._reported_at = now
        self._totals_before: deque[tuple[float, int]] = deque()
        self._starts: deque[float] = deque(maxlen=_STARTS_REMEMBERED)

    def waiting(self, servers: int, now: float) -> None:
        """Take in the allocator's report of how many servers the waiting requests need."""
        self._waiting, self._reported_at, self._served_since = servers, now, 0

    def servers_awaited(self, now: float) -> int:
        """A request that has just been served must not count as waiting too."""
        age = now - self._reported_at
        if age > REPORT_LASTS_SECONDS:
            return 0
        return max(self._waiting - (self._served_since if age < _REPORT_LAG_SECONDS else 0), 0)

    def allocated(self, count: int, now: float) -> None:
        self._served_since += count
        self.requested(count, now)

    def requested(self, count: int, now: float) -> None:
        if not self._totals_before or now - self._totals_before[-1][0] >= _SLOT_SECONDS:
            self._totals_before.append((now, self._total))
        self._total += count
        while self._totals_before[0][0] < now - MAX_WINDOW_SECONDS:
            self._totals_before.popleft()

    def started(self, seconds: float) -> None:
        self._starts.append(seconds)

    @property
    def startup_seconds(self) -> float | None:
        return median(self._starts) if self._starts else None

    def per_second(self, window: float, startup: float, now: float) -> float:
        """The higher of the rates over the window and over one start-up, so it rises quickly and falls slowly."""
        recent = min(max(startup, _SHORTEST_WINDOW_SECONDS), window)
        return max(self._count_after(now - seconds) / seconds for seconds in (window, recent))

    def _count_after(self, moment: float) -> int:
        before = self._total
        for at, total in reversed(self._totals_before):
            if at <= moment:
                break
            before = total
        return self._total - before
