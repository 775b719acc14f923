"""The faults that a user can ask for. Each is a block, after which the sandbox is whole again."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, contextmanager

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import node_of
from muster.kube import Client
from muster.sandbox.faults import targets
from muster.sandbox.faults.games import GameFaults
from muster.sandbox.faults.nodes import NodeFaults
from muster.sandbox.faults.processes import ProcessFaults
from muster.sandbox.faults.relay import Loss
from muster.sandbox.faults.request import FaultError, Kind, Onset, Outcome, Request
from muster.sandbox.faults.services import Services
from muster.sandbox.faults.wiring import Relays
from muster.sandbox.state import Folder

_Caused = tuple[Onset, Callable[[], Outcome]]
"""What has begun, and a function that says afterwards what came of it."""


class Catalogue:
    def __init__(self, sandbox: Folder, client: Client, relays: Relays) -> None:
        self._sandbox = sandbox
        self._client = client
        self._relays = relays
        self._nodes = NodeFaults(client)
        self._games = GameFaults(client, sandbox)
        self._in_use: set[str] = set()
        self._restarting = asyncio.Lock()

    async def prepare(self, kinds: set[Kind]) -> None:
        async with self._restarting:
            await self._relays.install(doors=Kind.REPLY_LOST in kinds, to_api=Kind.API_SLOW in kinds)

    def cause(self, request: Request) -> AbstractAsyncContextManager[_Caused]:
        faults = {
            Kind.NODE_DIES: self._node_dies,
            Kind.NODE_DRAINED: self._node_drained,
            Kind.GAME_CRASHES: self._game_crashes,
            Kind.ALLOCATOR_KILLED: self._allocator_killed,
            Kind.REPLY_LOST: self._reply_lost,
            Kind.API_SLOW: self._api_slow,
        }
        return faults[request.kind](request)

    @asynccontextmanager
    async def _node_dies(self, request: Request) -> AsyncIterator[_Caused]:
        node = await targets.node_for(self._client, request)
        with self._alone_on(node):
            async with self._nodes.unreachable(node), self._games.frozen_on(node):
                yield Onset(f"{node} is unreachable", node), lambda: Outcome(f"{node} is back")

    @asynccontextmanager
    async def _node_drained(self, request: Request) -> AsyncIterator[_Caused]:
        node = await targets.node_for(self._client, request)

        def outcome() -> Outcome:
            summary = f"{len(drain.evicted)} Pods were evicted, and {len(drain.protected)} were protected"
            return Outcome(f"{node} takes Pods again; {summary}", len(drain.evicted) + len(drain.protected))

        with self._alone_on(node):
            async with self._nodes.drained(node) as drain:
                yield Onset(f"{node} is being drained", node), outcome

    @asynccontextmanager
    async def _game_crashes(self, request: Request) -> AsyncIterator[_Caused]:
        server = await targets.server_for(self._client, request)
        await self._games.crash(server)
        description = f"the game of {name_of(server)} crashed"
        yield Onset(description, node_of(server), name_of(server)), lambda: Outcome(description)

    @asynccontextmanager
    async def _allocator_killed(self, _request: Request) -> AsyncIterator[_Caused]:
        services = Services(self._client, ProcessFaults(self._sandbox))
        if not (leader := await services.leader("allocator")):
            raise FaultError("no allocator leads, so there is none to kill.")
        with self._alone_on(leader):
            async with services.killed(leader):
                yield Onset(f"{leader}, the leader, was killed"), lambda: Outcome(f"{leader} runs again")

    @asynccontextmanager
    async def _reply_lost(self, request: Request) -> AsyncIterator[_Caused]:
        await self.prepare({Kind.REPLY_LOST})
        doors = list(self._relays.doors.values())

        def outcome() -> Outcome:
            return Outcome(f"lost replies: {loss.lost} of {request.replies}", loss.lost)

        loss = Loss(request.replies)
        with self._alone_on("the allocators' replies"), ExitStack() as stack:
            for door in doors:
                stack.enter_context(door.losing(loss))
            which = (
                "allocation loses its reply"
                if request.replies == 1
                else f"{request.replies} allocations lose their replies"
            )
            yield Onset(f"the next {which}"), outcome

    @asynccontextmanager
    async def _api_slow(self, request: Request) -> AsyncIterator[_Caused]:
        await self.prepare({Kind.API_SLOW})
        links = list(self._relays.to_api.values())
        before = sum(link.delayed for link in links)

        def outcome() -> Outcome:
            delayed = sum(link.delayed for link in links) - before
            return Outcome(f"the API server is quick again; slowed calls: {delayed}", delayed)

        with self._alone_on("the API server"), ExitStack() as stack:
            for link in links:
                stack.enter_context(link.slowed(request.delay))
            yield Onset(f"each call from the control plane to the API server takes {request.delay:g} s more"), outcome

    @contextmanager
    def _alone_on(self, target: str) -> Iterator[None]:
        """Healing puts back what a fault found, so a second one on the same target could put back the first."""
        if target in self._in_use:
            raise FaultError(f"another fault acts on {target}: heal that one first.")
        self._in_use.add(target)
        try:
            yield
        finally:
            self._in_use.discard(target)
