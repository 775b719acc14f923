"""Each fault: how it is caused, what shows that it took effect, and how it heals."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager
from functools import partial

import psutil

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import LEASES
from ansible_collections.muster.agones.plugins.module_utils._rules.names import SYSTEM_NAMESPACE
from chaos.faults.relay import Relay
from chaos.faults.schedule import Kind, Step
from chaos.faults.wiring import LEASE_SECONDS, Wiring
from chaos.patience import insisting, until
from muster.kube import Client

_CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/gameservers.agones.dev"
_EFFECT_SECONDS = 20
_DROPS = 12
# Before 3.4.21 a lone etcd can answer a write before its log has it, so SIGKILL alone could undo one.
_ETCD_GRACE_SECONDS = 1


class Injector:
    def __init__(self, client: Client, wiring: Wiring) -> None:
        self.frozen: set[str] = set()
        self.stopped: set[str] = set()
        self._client = client
        self._processes = wiring.processes
        controller, allocator = wiring.to_api["controller"], wiring.to_api["allocator"]
        self._faults: dict[Kind, Callable[[float], Awaitable[str]]] = {
            Kind.KILL_CONTROLLER: partial(self._depose, "controller", self._killed),
            Kind.FREEZE_CONTROLLER: partial(self._depose, "controller", self._paused),
            Kind.DROP_REPLIES_TO_CONTROLLER: partial(self._drop_replies, [controller]),
            Kind.EXPIRE_CONTROLLER_WATCH: partial(self._expire_watch, controller),
            Kind.KILL_ALLOCATOR: partial(self._depose, "allocator", self._killed),
            Kind.FREEZE_ALLOCATOR: partial(self._depose, "allocator", self._paused),
            Kind.KILL_FOLLOWER: self._kill_follower,
            Kind.FREEZE_FOLLOWER: self._freeze_follower,
            Kind.DROP_REPLIES_TO_ALLOCATOR: partial(self._drop_replies, [allocator]),
            Kind.DROP_REPLIES_TO_CALLER: partial(self._drop_replies, wiring.doors),
            Kind.EXPIRE_ALLOCATOR_WATCH: partial(self._expire_watch, allocator),
            Kind.RESTART_API_SERVER: partial(self._restart, "kube-apiserver", 0),
            Kind.RESTART_ETCD: partial(self._restart, "etcd", _ETCD_GRACE_SECONDS),
        }

    async def inject(self, step: Step) -> str:
        """Cause a fault and heal it. Return the effect that was seen, or an empty string if there was none."""
        return await self._faults[step.kind](step.linger_seconds)

    @asynccontextmanager
    async def _killed(self, name: str, grace_seconds: float = 0) -> AsyncIterator[None]:
        self.stopped.add(name)
        await asyncio.to_thread(self._processes.stop, name, grace_seconds)
        yield
        await asyncio.to_thread(self._processes.start, name)
        self.stopped.discard(name)

    @asynccontextmanager
    async def _paused(self, name: str) -> AsyncIterator[None]:
        self.frozen.add(name)
        self._processes.pause(name)
        try:
            yield
        finally:
            self._processes.resume(name)
            self.frozen.discard(name)

    async def _leader(self, service: str, other_than: str = "") -> str:
        """The running replica that holds the Lease, or an empty string if none does in time."""
        deadline = time.monotonic() + _EFFECT_SECONDS
        while time.monotonic() < deadline:
            lease = await insisting(lambda: self._client.get(LEASES, SYSTEM_NAMESPACE, f"muster-{service}"))
            for name, pid in self._processes.running(service).items():
                if name != other_than and f"_{pid}_" in lease["spec"].get("holderIdentity", ""):
                    return name
            await asyncio.sleep(0.2)
        return ""

    async def _follower(self) -> str:
        leader = await self._leader("allocator")
        return next((name for name in self._processes.running("allocator") if name != leader), "")

    async def _depose(
        self, service: str, disabled: Callable[[str], AbstractAsyncContextManager[None]], linger: float
    ) -> str:
        if not (leader := await self._leader(service)):
            return ""
        async with disabled(leader):
            successor = await self._leader(service, other_than=leader)
            await asyncio.sleep(linger)
        return successor and f"{successor} took the Lease from {leader}"

    async def _kill_follower(self, linger: float) -> str:
        follower = await self._follower()
        return follower and await self._restart(follower, 0, linger)

    async def _freeze_follower(self, linger: float) -> str:
        if not (follower := await self._follower()):
            return ""
        process = psutil.Process(self._processes.running(follower)[follower])
        async with self._paused(follower):
            await asyncio.sleep(LEASE_SECONDS + linger)
            return f"{follower} stood still" if process.status() == psutil.STATUS_STOPPED else ""

    async def _restart(self, name: str, grace_seconds: float, linger: float) -> str:
        before = self._processes.running(name)
        async with self._killed(name, grace_seconds):
            await asyncio.sleep(linger)
        return f"{name} is a new process" if before and before != self._processes.running(name) else ""

    async def _drop_replies(self, relays: list[Relay], linger: float) -> str:
        def dropped() -> int:
            return sum(relay.dropped for relay in relays)

        before = dropped()
        with ExitStack() as stack:
            for relay in relays:
                stack.enter_context(relay.dropping(_DROPS // len(relays)))
            await until(lambda: dropped() > before, _EFFECT_SECONDS)
            await asyncio.sleep(linger)
        return f"{dropped() - before} replies to stored writes were lost" if dropped() > before else ""

    async def _expire_watch(self, relay: Relay, linger: float) -> str:
        """Watches are served from the API server's memory, which compacting etcd leaves alone.

        A change to the CRD, as in an upgrade, does discard it. A watch that had fallen behind then cannot resume.
        """
        note = f"A game server ({secrets.token_hex(4)})."
        patch = [{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/description", "value": note}]
        with relay.holding_watches():
            await asyncio.sleep(linger)
            await insisting(
                lambda: self._client.request("PATCH", _CRD, patch, content_type="application/json-patch+json")
            )
            await asyncio.sleep(1)
            before = relay.expired
        return "the API server answered 410" if await until(lambda: relay.expired > before, _EFFECT_SECONDS) else ""
