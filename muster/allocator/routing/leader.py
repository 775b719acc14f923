"""Reaches the replica that decides for this cluster, which may be this one, and waits through a failover."""

import asyncio
import random
import time

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import AllocationResult
from muster.allocator.calls import Mode
from muster.allocator.deciding.leadership import Leadership
from muster.allocator.errors import (
    NOTHING_ALLOCATED,
    AllocationError,
    Code,
    LeaderLostError,
    NotDecidingError,
    UnsentError,
)
from muster.allocator.routing.forwarder import Forwarder
from muster.kube import Election

# When the API server turns slow, the Lease runs out once, and the next leader needs several slow calls to start.
_LEADERLESS_SECONDS = 20
BRIEF_PATIENCE_SECONDS = 8
"""How long to wait for a leader if other clusters can serve the request."""
_LOOK_AGAIN_SECONDS = 0.05
# Thousands of requests may wait for a server, and they must not all come to a new leader at once.
_WAITERS_LOOK_AGAIN_SECONDS = (0.2, 0.9)


class Leader:
    def __init__(self, election: Election, leadership: Leadership, forwarder: Forwarder) -> None:
        self._election = election
        self._leadership = leadership
        self._forwarder = forwarder
        self._missing_since = self._last_missed = 0.0

    @property
    def is_known(self) -> bool:
        """Whether this replica decides, or knows which one does."""
        return self._leadership.has_decider or self._election.holder not in ("", self._election.identity)

    async def allocate(self, request: Request, mode: Mode, patience: float = _LEADERLESS_SECONDS) -> AllocationResult:
        """Have the leader decide a request for this cluster."""
        assurance = NOTHING_ALLOCATED
        while True:
            try:
                if self._election.holder == self._election.identity:
                    return await self._leadership.require_lead().allocate(request, mode)
                return await self._forwarder.forward(request, mode)
            except AllocationError as error:
                if assurance:
                    raise
                # The leader that was lost may have allocated, whatever this one says of itself.
                raise AllocationError(error.code, str(error).removesuffix(NOTHING_ALLOCATED)) from None
            except NotDecidingError as error:
                if isinstance(error, LeaderLostError):
                    assurance = ""
                if not await self._wait_for_failover(request, patience):
                    message = f"no allocator holds the lead (is the Kubernetes API reachable?){assurance}"
                    raise UnsentError(Code.UNAVAILABLE, message) from None

    async def hand_over(self, request: Request, mode: Mode) -> AllocationResult | None:
        """Forward a request if another replica leads. Returns None if this one leads, or if none does."""
        while True:
            try:
                if self._election.holder != self._election.identity:
                    return await self._forwarder.forward(request, mode)
                self._leadership.require_lead()
                return None
            except NotDecidingError:
                if not await self._wait_for_failover(request, BRIEF_PATIENCE_SECONDS):
                    return None

    async def _wait_for_failover(self, request: Request, patience: float) -> bool:
        """Pause, or return False if the failover has taken too long. All requests share one clock for that."""
        now = time.monotonic()
        if now - self._last_missed >= 1:
            self._missing_since = now
        self._last_missed = now
        if now - self._missing_since > patience:
            return False
        await asyncio.sleep(
            random.uniform(*_WAITERS_LOOK_AGAIN_SECONDS) if request.wait_seconds else _LOOK_AGAIN_SECONDS
        )
        return True
