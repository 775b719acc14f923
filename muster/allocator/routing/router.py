"""One allocator among several. Every door hands its requests to this."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from muster.allocator.calls import Mode
from muster.allocator.deciding.decider import Decider
from muster.allocator.errors import AllocationError, Code, NotDecidingError, UnsentError
from muster.allocator.routing.multicluster import MultiCluster
from muster.allocator.routing.peers import Forwarder
from muster.allocator.settings import Settings
from muster.kube import Client, Election

REQUEST_SECONDS = 10
MULTI_CLUSTER_SECONDS = 30

_LEADERLESS_SECONDS = 8
_LOOK_AGAIN_SECONDS = 0.05


class Replica:
    def __init__(
        self, client: Client, election: Election, forwarder: Forwarder, clusters: MultiCluster, settings: Settings
    ) -> None:
        self.has_followers = False
        self._client = client
        self._election = election
        self._forwarder = forwarder
        self._clusters = clusters
        self._max_waiting = settings.max_waiting
        self._max_writes = settings.max_writes
        self._decider: Decider | None = None
        self._waiting = 0
        self._leaderless = (0.0, 0.0)

    @property
    def is_ready(self) -> bool:
        """It decides, or knows whom to ask."""
        return self._decider is not None or self._election.holder not in ("", self._election.identity)

    async def lead(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            term_over = False
            decider = Decider(self._client, tasks, lambda: self._election.leading and not term_over, self._max_writes)
            try:
                await decider.start()
                self._decider = decider
                await asyncio.Event().wait()
            finally:
                term_over = True
                # A write that is cut short could take a server for nobody.
                await self.stop_deciding()

    async def stop_deciding(self) -> None:
        """Take no more requests, and finish those in progress."""
        decider, self._decider = self._decider, None
        if decider:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(decider.finish(), REQUEST_SECONDS)

    async def allocate(self, request: Request, mode: Mode) -> Json:
        self._refuse_if_overloaded()
        return await self._within_limits(request, self._route(request, mode))

    async def allocate_for_peer(self, request: Request, mode: Mode) -> Json:
        """Never passes the request on: it raises NotDecidingError instead."""
        self.has_followers = True
        self._refuse_if_overloaded()
        return await self._within_limits(request, self._decide(request, mode))

    def _refuse_if_overloaded(self) -> None:
        if self._waiting >= self._max_waiting:
            message = f"overloaded: the limit of {self._max_waiting} waiting requests is reached; nothing was allocated"
            raise UnsentError(Code.UNAVAILABLE, message)

    async def _within_limits(self, request: Request, work: Awaitable[Json]) -> Json:
        seconds = MULTI_CLUSTER_SECONDS if request.policy_selector else REQUEST_SECONDS
        self._waiting += 1
        try:
            async with asyncio.timeout(seconds):
                return await work
        except TimeoutError:
            message = f"no outcome within {seconds} s; a retry is safe if it has the same requestId"
            raise AllocationError(Code.DEADLINE_EXCEEDED, message) from None
        finally:
            self._waiting -= 1

    async def _route(self, request: Request, mode: Mode) -> Json:
        if not request.policy_selector:
            return await self._ask_leader(request, mode)
        # Only an id needs one judge; and with no leader here, the other clusters can still serve.
        if request.request_id:
            with contextlib.suppress(UnsentError):
                return await self._ask_leader(request, mode)
        return await self._clusters.allocate(request, mode, self.allocate)

    async def _ask_leader(self, request: Request, mode: Mode) -> Json:
        while True:
            try:
                if self._election.holder == self._election.identity:
                    return await self._decide(request, mode)
                return await self._forwarder.forward(self._election, request, mode)
            except NotDecidingError:
                self._give_up_if_long_leaderless()
                await asyncio.sleep(_LOOK_AGAIN_SECONDS)

    def _give_up_if_long_leaderless(self) -> None:
        """Requests wait out a failover. Once it has taken too long, later ones do not each wait anew."""
        now = time.monotonic()
        since, last_seen = self._leaderless
        self._leaderless = (since if now - last_seen < 1 else now), now
        if now - self._leaderless[0] > _LEADERLESS_SECONDS:
            raise UnsentError(Code.UNAVAILABLE, "no allocator holds the lead; is the Kubernetes API reachable?")

    async def _decide(self, request: Request, mode: Mode) -> Json:
        if self._decider is None or not self._election.leading:
            raise NotDecidingError
        if request.policy_selector:
            return await self._clusters.allocate(request, mode, self.allocate)
        return await self._decider.allocate(request, mode)
