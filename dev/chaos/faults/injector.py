"""Each fault: how it is caused, what shows that it took effect, and how it heals."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager
from functools import partial

import psutil

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import LEASES
from ansible_collections.muster.agones.plugins.module_utils._rules.names import SYSTEM_NAMESPACE
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import is_in_use, node_of
from chaos.audit.evidence import BadNode, Evidence
from chaos.audit.history import History
from chaos.faults.nodes import NodeFaults
from chaos.faults.relay import Relay
from chaos.faults.schedule import Kind, Step
from chaos.faults.wiring import LEASE_SECONDS, Wiring
from chaos.patience import insisting, until
from muster.kube import Client

_CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/gameservers.agones.dev"
_EFFECT_SECONDS = 20
_DROPS = 12
_SLOW_SECONDS = 4
# The allocator gets this long to hear of a failed node. Its watch may still be backing off from an earlier fault.
_NOTICE_SECONDS = 7
_FLAPS = 4
# Before 3.4.21 a lone etcd can answer a write before its log has it, so SIGKILL alone could undo one.
_ETCD_GRACE_SECONDS = 1


class Injector:
    def __init__(self, client: Client, wiring: Wiring, history: History, evidence: Evidence) -> None:
        self.frozen: set[object] = set()
        """The processes and links in which a request may be held up."""
        self.stopped: set[str] = set()
        self._client = client
        self._processes = wiring.processes
        self._history = history
        self._evidence = evidence
        self._nodes = NodeFaults(client)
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
            Kind.SLOW_CONTROLLER_LINK: partial(self._slow, controller),
            Kind.SLOW_ALLOCATOR_LINK: partial(self._slow, allocator),
            Kind.SILENCE_CONTROLLER_LINK: partial(self._silence, controller),
            Kind.SILENCE_ALLOCATOR_LINK: partial(self._silence, allocator),
            Kind.THROTTLE_CONTROLLER: partial(self._throttle, controller),
            Kind.THROTTLE_ALLOCATOR: partial(self._throttle, allocator),
            Kind.NODE_DIES: partial(self._fail_node, self._nodes.unreachable),
            Kind.NODE_VANISHES: partial(self._fail_node, self._nodes.deleted),
            Kind.NODE_FLAPS: self._flap_node,
            Kind.NODE_CHANGES_ADDRESS: self._move_node,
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

    async def _slow(self, relay: Relay, linger: float) -> str:
        before, relay.delay = relay.delayed, _SLOW_SECONDS
        self.frozen.add(relay)
        await asyncio.sleep(2 * _SLOW_SECONDS + linger)
        relay.delay = 0
        await asyncio.sleep(_SLOW_SECONDS)
        self.frozen.discard(relay)
        return f"{relay.delayed - before} calls took {_SLOW_SECONDS} s more" if relay.delayed > before else ""

    async def _silence(self, relay: Relay, _linger: float) -> str:
        relay.silence()
        silenced = relay.silent_connections
        self.frozen.add(relay)
        await until(lambda: not relay.silent_connections, _EFFECT_SECONDS)
        self.frozen.discard(relay)
        given_up = silenced - relay.silent_connections
        return f"{given_up} silent connections were given up" if given_up else ""

    async def _throttle(self, relay: Relay, linger: float) -> str:
        before, relay.is_throttling = relay.throttled, True
        await until(lambda: relay.throttled > before, _EFFECT_SECONDS)
        await asyncio.sleep(linger)
        relay.is_throttling = False
        return f"{relay.throttled - before} writes got a 429" if relay.throttled > before else ""

    def _busiest_node(self) -> str:
        """The node with the most matches, where Packed allocation would go first. It is empty if there is none."""
        matches = Counter(node_of(server) for server in self._history.servers.values() if is_in_use(server))
        return max(matches, key=matches.__getitem__, default="")

    async def _fail_node(self, failed: Callable[[str], AbstractAsyncContextManager[None]], linger: float) -> str:
        if not (node := self._busiest_node()):
            return ""
        async with failed(node):
            await asyncio.sleep(_NOTICE_SECONDS)
            # The history trails etcd, so its own revision could be from before the failure.
            first = await self._current_revision()
            await asyncio.sleep(_SLOW_SECONDS + linger)
            last = await self._current_revision()
        self._evidence.bad_nodes.append(BadNode(node, first, last))
        return f"{node}, which had matches, was out from revision {first} to {last}"

    async def _current_revision(self) -> int:
        listed = await insisting(lambda: self._client.request("GET", LEASES.path(SYSTEM_NAMESPACE)))
        return int(listed["metadata"]["resourceVersion"])

    async def _flap_node(self, linger: float) -> str:
        if not (node := self._busiest_node()):
            return ""
        for _ in range(_FLAPS):
            async with self._nodes.unreachable(node):
                await asyncio.sleep(linger / 2)
            await asyncio.sleep(linger / 2)
        return f"{node}, which had matches, failed and came back {_FLAPS} times"

    async def _move_node(self, linger: float) -> str:
        if not (node := self._busiest_node()):
            return ""
        async with self._nodes.at_another_address(node):
            await asyncio.sleep(1 + linger)
        return f"{node}, which had matches, lost its address for {1 + linger:.1f} s"
