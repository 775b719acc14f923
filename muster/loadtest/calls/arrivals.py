"""When the calls of an open-loop run are due. A slow answer does not delay the calls after it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, repeat


@dataclass(frozen=True)
class Arrivals:
    """One worker's share: of every `workers` calls, the one at `index`. Times are seconds from the start."""

    index: int
    workers: int
    rate: float = 0
    burst: int = 0

    def __iter__(self) -> Iterator[float]:
        if self.burst:
            return repeat(0.0, self.due_by(0))
        return (number / self.rate for number in count(self.index, self.workers))

    def due_by(self, seconds: float) -> int:
        overall = self.burst or max(math.floor(seconds * self.rate) + 1, 0)
        return len(range(self.index, overall, self.workers))
