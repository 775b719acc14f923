"""How `scaleDownDelaySeconds` holds a Fleet at a size that it recently needed."""

from __future__ import annotations

from collections import deque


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
        # Our write may be delayed or fail, so next time we expect either the old size or the new one.
        self._wanted, self._expected = wanted, (current, max(wanted, floor))
        return max(wanted, floor)
