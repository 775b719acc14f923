"""Keeps a decider running for as long as this replica holds the Lease."""

import asyncio
import contextlib

from muster.allocator.deciding.decider import Decider
from muster.allocator.deciding.view import View
from muster.allocator.errors import NotDecidingError
from muster.allocator.reports import Reports
from muster.kube import Client, Election

# Nobody decides meanwhile, so a write that hangs must not be waited for long.
_FINISH_SECONDS = 10


class Leadership:
    def __init__(self, client: Client, view: View, election: Election, max_writes: int, reports: Reports) -> None:
        self._reports = reports
        self._client = client
        self._view = view
        self._election = election
        self._max_writes = max_writes
        self._decider: Decider | None = None

    @property
    def has_decider(self) -> bool:
        """It stays true while the Lease cannot be renewed, until another replica takes it."""
        return self._decider is not None

    def require_lead(self) -> Decider:
        """Return the decider, or raise NotDecidingError if this replica may not decide right now."""
        if self._decider is None or not self._election.leading:
            raise NotDecidingError
        return self._decider

    async def lead(self) -> None:
        """Run one term of office. The election cancels it when the Lease is lost."""
        async with asyncio.TaskGroup() as tasks:
            term_over = False

            def is_leader() -> bool:
                return self._election.leading and not term_over

            decider = Decider(self._client, self._view, tasks, is_leader, self._max_writes, self._reports)
            try:
                await decider.start(self._election.extra_seconds)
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
                await asyncio.wait_for(decider.finish(), _FINISH_SECONDS)
