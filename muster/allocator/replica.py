"""One allocator among several. Every door hands its requests to this."""

import asyncio
import contextlib
import time

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation_request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.objects import Json
from muster.allocator.decider import Decider
from muster.allocator.errors import AllocationError, Code, NotDecidingError
from muster.allocator.peers import Forwarder
from muster.kube import Client, Election

MAX_WAITING = 1024
REQUEST_SECONDS = 10

_LOOK_AGAIN_SECONDS = 0.05


class Replica:
    def __init__(self, client: Client, election: Election, forwarder: Forwarder, max_waiting: int) -> None:
        self._client = client
        self._election = election
        self._forwarder = forwarder
        self._max_waiting = max_waiting
        self._decider: Decider | None = None
        self._waiting = 0

    @property
    def is_ready(self) -> bool:
        """It decides, or knows whom to ask."""
        return self._decider is not None or self._election.holder not in ("", self._election.identity)

    async def lead(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            term_over = False
            decider = Decider(self._client, tasks, lambda: self._election.leading and not term_over)
            try:
                await decider.start()
                self._decider = decider
                await asyncio.Event().wait()
            finally:
                term_over, self._decider = True, None

    async def stop_deciding(self) -> None:
        """Take no more requests, and finish those in progress, before the Lease is handed on."""
        decider, self._decider = self._decider, None
        if decider:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(decider.finish(), REQUEST_SECONDS)

    async def allocate(self, request: Request, *, dry_run: bool = False, forwarded: bool = False) -> Json:
        """A request that was `forwarded` to us is never passed on."""
        if self._waiting >= self._max_waiting:
            raise AllocationError(
                Code.UNAVAILABLE, f"overloaded: {self._waiting} requests are waiting; nothing was allocated, try later"
            )
        self._waiting += 1
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                return await (self._decide if forwarded else self._decide_or_forward)(request, dry_run)
        except TimeoutError:
            message = f"no outcome within {REQUEST_SECONDS} s; a retry is safe if it has the same requestId"
            raise AllocationError(Code.DEADLINE_EXCEEDED, message) from None
        finally:
            self._waiting -= 1

    async def _decide(self, request: Request, dry_run: bool) -> Json:
        if self._decider is None:
            raise NotDecidingError
        return await self._decider.allocate(request, dry_run=dry_run)

    async def _decide_or_forward(self, request: Request, dry_run: bool) -> Json:
        give_up_at = time.monotonic() + REQUEST_SECONDS - 2
        while time.monotonic() < give_up_at:
            try:
                if self._election.holder == self._election.identity:
                    return await self._decide(request, dry_run)
                return await self._forwarder.forward(self._election, request, dry_run)
            except NotDecidingError:
                await asyncio.sleep(_LOOK_AGAIN_SECONDS)
        raise AllocationError(Code.UNAVAILABLE, "no allocator holds the lead; is the Kubernetes API reachable?")
