"""Kills and freezes a sandbox's processes. A fault returns the effect that was seen, or an empty string."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

import psutil

from chaos.faults.wiring import LEASE_SECONDS
from muster.kube import Client
from muster.sandbox.faults.processes import ProcessFaults
from muster.sandbox.faults.services import Services


class ServiceFaults(Services):
    def __init__(self, client: Client, processes: ProcessFaults, held_up: set[object]) -> None:
        """`held_up` has an entry for as long as a fault may hold a request back."""
        super().__init__(client, processes)
        self._held_up = held_up

    @asynccontextmanager
    async def paused(self, name: str) -> AsyncIterator[None]:
        self._held_up.add(name)
        self._processes.pause(name)
        try:
            yield
        finally:
            self._processes.resume(name)
            self._held_up.discard(name)

    async def depose(
        self, service: str, disabled: Callable[[str], AbstractAsyncContextManager[None]], linger: float
    ) -> str:
        if not (leader := await self.leader(service)):
            return ""
        async with disabled(leader):
            successor = await self.leader(service, other_than=leader)
            await asyncio.sleep(linger)
        return successor and f"{successor} took the Lease from {leader}"

    async def kill_follower(self, linger: float) -> str:
        follower = await self._follower()
        return follower and await self.restart(follower, 0, linger)

    async def freeze_follower(self, linger: float) -> str:
        if not (follower := await self._follower()):
            return ""
        process = psutil.Process(self._processes.running(follower)[follower])
        async with self.paused(follower):
            await asyncio.sleep(LEASE_SECONDS + linger)
            return f"{follower} stood still" if process.status() == psutil.STATUS_STOPPED else ""

    async def restart(self, name: str, grace_seconds: float, linger: float) -> str:
        before = self._processes.running(name)
        async with self.killed(name, grace_seconds):
            await asyncio.sleep(linger)
        return f"{name} is a new process" if before and before != self._processes.running(name) else ""

    async def _follower(self) -> str:
        leader = await self.leader("allocator")
        return next((name for name in self._processes.running("allocator") if name != leader), "")
