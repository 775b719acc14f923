"""What a Fleet's recent past says about its near future. Times are seconds on any steady clock."""

from __future__ import annotations

from collections import deque
from statistics import median

MAX_WINDOW_SECONDS = 3600

_SLOT_SECONDS = 0.25
_STARTS_REMEMBERED = 30
# Over a shorter time, two allocations that happen to come together would look like a rush.
_SHORTEST_WINDOW_SECONDS = 2.0


class Demand:
    """A Fleet's allocations, and the times that its servers took to turn Ready."""

    def __init__(self, now: float) -> None:
        self.since = now
        self._total = 0
        self._totals_before: deque[tuple[float, int]] = deque()
        self._starts: deque[float] = deque(maxlen=_STARTS_REMEMBERED)

    def allocated(self, count: int, now: float) -> None:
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


class ScaleDownDelay:
    """Lets a Fleet shrink only to the largest size that it had reason to have within the delay."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._wanted = 0
        self._expected: tuple[int, ...] = ()
        # Sizes in falling order, each with the time at which it stops counting.
        self._held: deque[tuple[int, float]] = deque()

    @property
    def next_release(self) -> float | None:
        return self._held[0][1] if self._held else None

    def apply(self, wanted: int, current: int, now: float) -> int:
        # A size that we did not choose, such as the one found at the start, counts as wanted until now.
        previous = self._wanted if current in self._expected else max(current, self._wanted)
        if previous > wanted:
            while self._held and self._held[-1][0] <= previous:
                self._held.pop()
            self._held.append((previous, now + self._seconds))
        while self._held and self._held[0][1] <= now:
            self._held.popleft()
        floor = min(self._held[0][0], current) if self._held else 0
        # Our write may be put off or fail, so next time either size is no news.
        self._wanted, self._expected = wanted, (current, max(wanted, floor))
        return max(wanted, floor)
