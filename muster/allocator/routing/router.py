"""Admits each request that a door has read, and picks its route."""

import asyncio
import time
from dataclasses import replace
from functools import partial

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import AllocationResult
from muster.allocator.calls import MULTI_CLUSTER_SECONDS, REQUEST_SECONDS, Allocate, Mode
from muster.allocator.deciding.leadership import Leadership
from muster.allocator.errors import NOTHING_ALLOCATED, OVERLOADED, Code, OutOfTimeError, UnsentError
from muster.allocator.routing.leader import Leader
from muster.allocator.routing.multicluster import MultiCluster
from muster.allocator.routing.waiting import Waiting
from muster.service.shares import Shares


class Router:
    def __init__(
        self, leader: Leader, leadership: Leadership, clusters: MultiCluster, max_waiting: int, max_queued: int
    ) -> None:
        self.has_followers = False
        self._leader = leader
        self._leadership = leadership
        self._clusters = clusters
        self.waiting = Waiting()
        self._in_hand = Shares(max_waiting), f"the limit of {max_waiting} waiting requests is reached"
        self._queued = Shares(max_queued), f"the limit of {max_queued} requests with waitSeconds is reached"

    async def allocate(self, request: Request, mode: Mode) -> AllocationResult:
        """Serve a client's request."""
        route: Allocate = self._across_clusters if request.policy_selector else self._leader.allocate
        if request.wait_seconds and mode is Mode.ALLOCATE:
            request, route = replace(request, arrived=time.monotonic()), partial(self.waiting.allocate, route)
        elif request.wait_seconds:
            request = replace(request, wait_seconds=0)
        return await self._within_limits(route, request, mode)

    async def allocate_for_peer(self, request: Request, mode: Mode) -> AllocationResult:
        """Serve a request that another replica has forwarded. Raises NotDecidingError unless this one leads."""
        self.has_followers = True
        return await self._within_limits(self._as_leader, request, mode)

    async def _across_clusters(self, request: Request, mode: Mode) -> AllocationResult:
        # Repeats of an id must meet in one replica, so the leader tries the clusters for them. If there is no leader,
        # this replica does it, because the other clusters can still serve.
        if request.request_id and (result := await self._leader.hand_over(request, mode)):
            return result
        return await self._clusters.allocate(request, mode)

    async def _as_leader(self, request: Request, mode: Mode) -> AllocationResult:
        decider = self._leadership.require_lead()
        return await (self._clusters if request.policy_selector else decider).allocate(request, mode)

    async def _within_limits(self, route: Allocate, request: Request, mode: Mode) -> AllocationResult:
        places, problem = self._queued if request.wait_seconds else self._in_hand
        if not places.try_take(request.namespace):
            raise UnsentError(Code.UNAVAILABLE, f"{OVERLOADED}{problem}{NOTHING_ALLOCATED}")
        seconds = request.wait_seconds + (MULTI_CLUSTER_SECONDS if request.policy_selector else REQUEST_SECONDS)
        try:
            async with asyncio.timeout(seconds):
                return await route(request, mode)
        except TimeoutError:
            raise OutOfTimeError(seconds) from None
        finally:
            places.give_back(request.namespace)
