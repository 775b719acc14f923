"""Limits on waiting through the Kubernetes API.

The API server gives a call up after 60 s, and each call that waits holds one of the few places that it has for all.
"""

from collections.abc import Callable
from dataclasses import replace

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import AllocationResult
from muster.allocator.calls import Allocate, Mode
from muster.service.shares import Shares

LONGEST_SECONDS = 45
MOST_WAITING = 8


class BriefWaits:
    def __init__(self, allocate: Allocate) -> None:
        self._allocate = allocate
        self._places = Shares(MOST_WAITING)

    async def allocate(self, warn: Callable[[str], None], request: Request, mode: Mode) -> AllocationResult:
        if not request.wait_seconds:
            return await self._allocate(request, mode)
        if not self._places.try_take(request.namespace):
            warn(f"waitSeconds is ignored, because {MOST_WAITING} requests wait through this API already")
            return await self._allocate(replace(request, wait_seconds=0), mode)
        if request.wait_seconds > LONGEST_SECONDS:
            warn(f"a call to this API waits at most {LONGEST_SECONDS} s; repeat it with its requestId to wait longer")
        try:
            return await self._allocate(replace(request, wait_seconds=min(request.wait_seconds, LONGEST_SECONDS)), mode)
        finally:
            self._places.give_back(request.namespace)
