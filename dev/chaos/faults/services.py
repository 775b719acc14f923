"""Kills and freezes a sandbox's processes. A fault returns the effect that was seen, or an empty string."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

import psutil

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import LEASES
from ansible_collections.muster.agones.plugins.module_utils._rules.names import SYSTEM_NAMESPACE
from chaos.faults.processes import Faults
from chaos.faults.wiring import LEASE_SECONDS
from chaos.patience import EFFECT_SECONDS, insisting
from muster.kube import Client


class ServiceFaults:
    def __init__(self, client: Client, processes: Faults, held_up: set[object]) -> None:
        """`held_up` has an entry for as long as a fault may hold a request back."""
        self.stopped: set[str] = set()
        self._client = client
        self._processes = processes
        self._held_up = held_up

    @asynccontextmanager
    async def killed(self, name: str, grace_seconds: float = 0) -> AsyncIterator[None]:
        self.stopped.add(name)
        await asyncio.to_thread(self._processes.stop, name, grace_seconds)
        yield
        await asyncio.to_thread(self._processes.start, name)
        self.stopped.discard(name)

    @asynccontextmanager
    async def paused(self, name: str) -> AsyncIterator[None]:
        self._held_up.add(name)
        self._processes.pause(name)
        try:
            yield
        finally:
            self._processes.resume(name)
            self._held_up.discard(name)

    async def leader(self, service: str, other_than: str = "") -> str:
        """The running replica that holds the Lease, or an empty string if none does in time."""
        deadline = time.monotonic() + EFFECT_SECONDS
        while time.monotonic() < deadline:
            lease = await insisting(lambda: self._client.get(LEASES, SYSTEM_NAMESPACE, f"muster-{service}"))
            for name, pid in self._processes.running(service).items():
                if name != other_than and f"_{pid}_" in lease["spec"].get("holderIdentity", ""):
                    return name
            await asyncio.sleep(0.2)
        return ""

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
