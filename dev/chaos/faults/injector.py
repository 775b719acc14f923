"""Aims each kind of fault at its target in a run, and notes what the checks need to know of it."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial

import psutil

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import labels_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import LEASES
from ansible_collections.muster.agones.plugins.module_utils._rules.names import ADDRESS_CHANGED_LABEL, SYSTEM_NAMESPACE
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import (
    READY,
    UNHEALTHY,
    is_in_use,
    node_of,
    state_of,
)
from chaos.audit.checks import MAX_BYSTANDER_WAIT_SECONDS
from chaos.audit.evidence import BadNode, BrokenNeighbour, Evidence
from chaos.audit.history import History
from chaos.faults.links import SLOW_SECONDS, LinkFaults
from chaos.faults.schedule import Kind, Step
from chaos.faults.services import ServiceFaults
from chaos.faults.sidecars import SidecarFaults
from chaos.faults.wiring import Wiring
from chaos.load.conditions import Conditions
from chaos.load.load import REAL_RESIDENT
from chaos.load.neighbour import Neighbour
from chaos.scene.fleets import HEALTH_FAILURES, HEALTH_PERIOD_SECONDS, PROCESS_NODE, SPARED_NODE
from muster.kube import Client
from muster.sandbox.faults.nodes import NodeFaults
from muster.sandbox.faults.patience import EFFECT_SECONDS, insisting, until
from muster.sandbox.state import Folder

# The allocator gets this long to hear of a failed node. Its watch may still be backing off from an earlier fault.
_NOTICE_SECONDS = 7
_FLAPS = 4
# Before 3.4.21 a lone etcd can answer a write before its log has it, so SIGKILL alone could undo one.
_ETCD_GRACE_SECONDS = 1
# Each of these keeps a sidecar away for longer than its game may go without a ping.
_SIDECAR_KILLS, _SIDECAR_FREEZE_SECONDS = 4, 2 * HEALTH_PERIOD_SECONDS * HEALTH_FAILURES


class Injector:
    def __init__(self, client: Client, sandbox: Folder, wiring: Wiring, history: History, evidence: Evidence) -> None:
        self.conditions = Conditions()
        self._controllers_turn = asyncio.Lock()
        self._client = client
        self._sandbox = sandbox
        self._history = history
        self._evidence = evidence
        self._nodes = NodeFaults(client)
        services = ServiceFaults(client, wiring.processes, self.conditions.held_up)
        self.stopped = services.stopped
        links = LinkFaults(client, wiring, services, self.conditions.held_up)
        neighbour = Neighbour(client, [door.url for door in wiring.doors])
        controller, allocator = wiring.links_of("controller"), wiring.links_of("allocator")
        self._faults: dict[Kind, Callable[[float], Awaitable[str]]] = {
            Kind.KILL_CONTROLLER: partial(services.depose, "controller", services.killed),
            Kind.FREEZE_CONTROLLER: partial(services.depose, "controller", services.paused),
            Kind.DROP_REPLIES_TO_CONTROLLER: partial(links.drop_replies, controller),
            Kind.EXPIRE_CONTROLLER_WATCH: partial(links.expire_watch, controller),
            Kind.SLOW_CONTROLLER_LINK: partial(links.slow, controller),
            Kind.SILENCE_CONTROLLER_LINK: partial(links.silence, controller),
            Kind.THROTTLE_CONTROLLER: partial(links.throttle, controller),
            Kind.DELAY_CONTROLLER_WRITES: partial(links.delay_writes, "controller"),
            Kind.OUTLIVE_CONTROLLER: partial(links.outlive_leader, "controller"),
            Kind.PARTITION_CONTROLLER: partial(links.partition_leader, "controller"),
            Kind.KILL_ALLOCATOR: partial(services.depose, "allocator", services.killed),
            Kind.FREEZE_ALLOCATOR: partial(services.depose, "allocator", services.paused),
            Kind.KILL_FOLLOWER: services.kill_follower,
            Kind.FREEZE_FOLLOWER: services.freeze_follower,
            Kind.DROP_REPLIES_TO_ALLOCATOR: partial(links.drop_replies, allocator),
            Kind.DROP_REPLIES_TO_CALLER: partial(links.drop_replies, wiring.doors),
            Kind.EXPIRE_ALLOCATOR_WATCH: partial(links.expire_watch, allocator),
            Kind.SLOW_ALLOCATOR_LINK: partial(links.slow, allocator),
            Kind.SILENCE_ALLOCATOR_LINK: partial(links.silence, allocator),
            Kind.THROTTLE_ALLOCATOR: partial(links.throttle, allocator),
            Kind.DELAY_ALLOCATOR_WRITES: partial(links.delay_writes, "allocator"),
            Kind.OUTLIVE_ALLOCATOR: partial(self._with_late_writes, partial(links.outlive_leader, "allocator")),
            Kind.PARTITION_ALLOCATOR: partial(self._with_late_writes, partial(links.partition_leader, "allocator")),
            Kind.POISON_OBJECT: partial(self._break_neighbour, Kind.POISON_OBJECT, neighbour.poisoned),
            Kind.STICK_NAMESPACE: partial(self._break_neighbour, Kind.STICK_NAMESPACE, neighbour.stuck),
            Kind.KILL_SIDECAR: lambda _: self._resident_sidecar().kill(_SIDECAR_KILLS),
            Kind.FREEZE_SIDECAR: lambda linger: self._resident_sidecar().freeze(_SIDECAR_FREEZE_SECONDS + linger),
            Kind.NODE_DIES: partial(self._fail_node, self._nodes.unreachable),
            Kind.NODE_VANISHES: partial(self._fail_node, self._nodes.deleted),
            Kind.NODE_FLAPS: self._flap_node,
            Kind.NODE_CHANGES_ADDRESS: self._move_node,
            Kind.RESTART_API_SERVER: partial(services.restart, "kube-apiserver", 0),
            Kind.RESTART_ETCD: partial(services.restart, "etcd", _ETCD_GRACE_SECONDS),
        }

    async def inject(self, step: Step) -> str:
        """Cause a fault and heal it. Return the effect that was seen, or an empty string if there was none."""
        # The bystander needs a working controller, so its test does not overlap with the controller's faults.
        takes_turns = "controller" in step.kind or step.kind in (Kind.POISON_OBJECT, Kind.STICK_NAMESPACE)
        async with self._controllers_turn if takes_turns else nullcontext():
            return await self._faults[step.kind](step.linger_seconds)

    async def _with_late_writes(self, fault: Callable[[float], Awaitable[str]], linger: float) -> str:
        first = await self._current_revision()
        effect = await fault(linger)
        self._evidence.late_revisions.append(range(first + 1, await self._current_revision() + 1))
        return effect

    async def _break_neighbour(
        self, kind: Kind, broken: Callable[[], AbstractAsyncContextManager[str]], linger: float
    ) -> str:
        async with broken() as effect:
            began, self.conditions.has_broken_neighbour = time.monotonic(), True
            await asyncio.sleep(2 * MAX_BYSTANDER_WAIT_SECONDS + linger)
            self.conditions.has_broken_neighbour = False
            self._evidence.broken_neighbours.append(BrokenNeighbour(kind, began, time.monotonic()))
        return effect

    def _resident_sidecar(self) -> SidecarFaults:
        node = psutil.Process(self._sandbox.cluster.pid(PROCESS_NODE))
        return SidecarFaults(node, self._evidence.answers[REAL_RESIDENT].server)

    def _ready_on(self, node: str) -> set[str]:
        servers = self._history.servers.values()
        return {name_of(server) for server in servers if node_of(server) == node and state_of(server) == READY}

    def _busiest_node(self) -> str:
        """Of the nodes with Ready servers, the one with the most matches, where Packed allocation would go first."""
        matches = Counter(node_of(server) for server in self._history.servers.values() if is_in_use(server))
        return max(
            filter(self._ready_on, matches.keys() - {SPARED_NODE, PROCESS_NODE}), key=matches.__getitem__, default=""
        )

    async def _fail_node(self, failed: Callable[[str], AbstractAsyncContextManager[None]], linger: float) -> str:
        if not (node := self._busiest_node()):
            return ""
        async with failed(node):
            await asyncio.sleep(_NOTICE_SECONDS)
            # The history trails etcd, so its own revision could be from before the failure.
            first, lures = await self._current_revision(), len(self._ready_on(node))
            await asyncio.sleep(SLOW_SECONDS + linger)
            last = await self._current_revision()
        self._evidence.bad_nodes.append(BadNode(node, first, last))
        return f"{node} was out from revision {first} to {last}, with {lures} Ready servers" if lures else ""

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
        def is_noticed() -> bool:
            servers = (each for each in self._history.servers.values() if node_of(each) == node)
            return any(ADDRESS_CHANGED_LABEL in labels_of(each) or state_of(each) == UNHEALTHY for each in servers)

        if not (node := self._busiest_node()):
            return ""
        async with self._nodes.at_another_address(node):
            was_noticed = await until(is_noticed, EFFECT_SECONDS, interval=0.02)
            await asyncio.sleep(1 + linger)
        return f"the controller saw that {node} had lost its address" if was_noticed else ""
