"""Sees a request that may wait through failovers and outages, on the replica that its caller reached."""

import asyncio
import random
import secrets
import time
from dataclasses import replace

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import AllocationResult
from muster.allocator.calls import Allocate, Mode
from muster.allocator.errors import NOTHING_ALLOCATED, OVERLOADED, AllocationError, Code

# A cluster that runs Agones, or a leader of an earlier release, refuses at once.
_WORTH_ANOTHER_TRY = (Code.RESOURCE_EXHAUSTED, Code.ABORTED, Code.UNAVAILABLE)
_PAUSE_SECONDS = (1, 2)


class Waiting:
    def __init__(self) -> None:
        self._calls: set[asyncio.Timeout] = set()
        self._is_dismissed = False

    async def allocate(self, route: Allocate, request: Request, mode: Mode) -> AllocationResult:
        # With an id, it can be sent to a new leader without taking a second server.
        request = replace(request, request_id=request.request_id or f"waiting-{secrets.token_hex(12)}")
        try:
            async with asyncio.timeout(0 if self._is_dismissed else None) as call:
                self._calls.add(call)
                try:
                    return await self._until_its_time_is_up(route, request, mode)
                finally:
                    self._calls.discard(call)
        except TimeoutError:
            raise AllocationError(
                Code.UNAVAILABLE, "the allocator is stopping; retry with the same requestId"
            ) from None

    def dismiss(self) -> None:
        """Send every caller to another replica."""
        self._is_dismissed = True
        for call in self._calls:
            call.reschedule(0)

    async def _until_its_time_is_up(self, route: Allocate, request: Request, mode: Mode) -> AllocationResult:
        is_in_doubt = False
        while True:
            try:
                return await route(request, mode)
            except AllocationError as error:
                left = request.wait_left(time.monotonic())
                may_have_server = error.code == Code.UNAVAILABLE and not str(error).endswith(NOTHING_ALLOCATED)
                # Another cluster may run Agones, which would give the same id a second server.
                is_final = str(error).startswith(OVERLOADED) or (may_have_server and request.policy_selector)
                if not left or is_final or error.code not in _WORTH_ANOTHER_TRY:
                    if is_in_doubt:
                        raise AllocationError(error.code, str(error).removesuffix(NOTHING_ALLOCATED)) from None
                    raise
                is_in_doubt |= may_have_server
            await asyncio.sleep(min(random.uniform(*_PAUSE_SECONDS), left))
