"""Back-off for a build that cannot start. Any server of the set that turns Ready ends it."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace

MAX_DELAY_SECONDS = 30
# After a second failed round, this many servers at a time try the build instead of the whole set.
PROBES = 4


@dataclass(frozen=True)
class Backoff:
    rounds: int = 0
    retry_at: float = 0.0
    reason: str = ""

    def after_failure(self, reason: str, now: float) -> Backoff:
        """Servers that fail while we already wait belong to the same round."""
        if now < self.retry_at:
            return replace(self, reason=reason)
        return Backoff(self.rounds + 1, now + min(2 ** min(self.rounds, 16), MAX_DELAY_SECONDS), reason)

    def allowance(self, pending: int, now: float) -> int:
        if now < self.retry_at:
            return 0
        return PROBES - pending if self.rounds > 1 else sys.maxsize
