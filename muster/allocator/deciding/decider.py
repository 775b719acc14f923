"""Chooses a server from an index of the cluster's servers, and answers once the allocation is stored."""

import asyncio
import random
import time
from collections.abc import Callable

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.candidates import Candidates
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_ids import (
    RequestIdReusedError,
    is_answer_to,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import (
    AllocationResult,
    allocation_result,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS, NODES
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer, Node
from muster.allocator.calls import Mode
from muster.allocator.deciding.freshness import Freshness
from muster.allocator.deciding.writer import Writer
from muster.allocator.errors import AllocationError, Code, NotDecidingError, UnknownIdError
from muster.allocator.turns import Turns
from muster.kube import ApiError, Cache, Client
from muster.kube.trim import node_essentials, server_without_spec

MAX_IN_PROGRESS = 128

_CHOOSING_SECONDS = 8
# The cause of a refused write may be one server, such as one whose annotations are full. So we try a few others
# before we blame the request.
_MAX_REFUSED_WRITES = 3
_REFUSALS = (400, 413, 422)


class Decider:
    def __init__(
        self, client: Client, tasks: asyncio.TaskGroup, is_leader: Callable[[], bool], max_writes: int
    ) -> None:
        self._tasks = tasks
        self._is_leader = is_leader
        self._random = random.Random()
        self._servers = Cache(client, GAMESERVERS, trim=server_without_spec)
        self._nodes = Cache(client, NODES, trim=node_essentials)
        self._candidates = Candidates(nodes={})
        self._writer = Writer(self._servers, self._candidates, tasks, is_leader, max_writes)
        self._freshness = Freshness(client, self._servers, tasks)
        self._places = asyncio.Semaphore(MAX_IN_PROGRESS)
        self._in_progress: set[asyncio.Task[AllocationResult | Exception]] = set()
        self._turns = Turns()
        self._nodes.listen(self._on_node)

    async def start(self) -> None:
        """Read the current state, so that the ids of an earlier leader's requests are known."""
        for cache in (self._servers, self._nodes):
            self._tasks.create_task(cache.run())
        for cache in (self._servers, self._nodes):
            await cache.synced.wait()

    async def finish(self) -> None:
        while self._in_progress:
            await asyncio.wait(self._in_progress)

    async def allocate(self, request: Request, mode: Mode) -> AllocationResult:
        """A request that is cancelled while it waits takes no server. Once it has started, it runs to the end."""
        await self._places.acquire()
        if not self._is_leader():
            self._places.release()
            raise NotDecidingError
        task = self._tasks.create_task(self._outcome(request, mode))
        self._in_progress.add(task)
        task.add_done_callback(self._on_done)
        await asyncio.wait([task])
        if task.cancelled():
            raise AllocationError(Code.UNAVAILABLE, "the allocator lost its lead; retry with the same requestId")
        if isinstance(outcome := task.result(), Exception):
            raise outcome
        return outcome

    def _on_done(self, task: asyncio.Task[AllocationResult | Exception]) -> None:
        self._in_progress.discard(task)
        self._places.release()

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if node := new or old:
            self._candidates.update_node(name_of(node), new)

    async def _outcome(self, request: Request, mode: Mode) -> AllocationResult | Exception:
        """An error is returned and not raised, because it would end the task group and every other request."""
        try:
            async with self._turns.taken_by(request):
                return allocation_result(await self._earlier_answer(request) or await self._take(request, mode))
        except RequestIdReusedError as error:
            return AllocationError(Code.ALREADY_EXISTS, str(error))
        except ApiError as error:
            if error.status in _REFUSALS:
                return AllocationError(Code.INVALID_ARGUMENT, f"the write was refused: {error}")
            code = Code.UNAVAILABLE if error.status in (0, 429) or error.status >= 500 else Code.INTERNAL
            return AllocationError(code, f"the Kubernetes API failed: {error}")
        except Exception as error:  # noqa: BLE001 - raised again in the caller's task
            return error

    async def _earlier_answer(self, request: Request) -> GameServer | None:
        if not request.request_id or not (holder := self._candidates.holder_of(request)):
            return None
        # The match may have ended since the cache heard of it, and the server gone to someone else.
        current = await self._servers.refresh(holder)
        return current if current and is_answer_to(current, request) else None

    async def _take(self, request: Request, mode: Mode) -> GameServer:
        if mode is Mode.FIND:
            raise UnknownIdError
        give_up_at = time.monotonic() + _CHOOSING_SECONDS
        refused: dict[str, ApiError] = {}
        caught_up = False
        while time.monotonic() < give_up_at:
            if not self._is_leader():
                raise NotDecidingError
            ranked = self._candidates.ranked(request, self._random)
            server = next((each for each in ranked if name_of(each) not in refused), None)
            if refused and (server is None or len(refused) >= _MAX_REFUSED_WRITES):
                raise refused.popitem()[1]
            if server is None and caught_up:
                raise AllocationError(Code.RESOURCE_EXHAUSTED, "there is no available GameServer to allocate")
            if server is None:
                await self._freshness.catch_up(request)
                await self._writer.settled(request)
                caught_up = True
            elif mode is Mode.DRY_RUN:
                return server
            elif taken := await self._claim(server, request, refused):
                return taken
            else:
                caught_up = False
            # A module or another leader may have served this same request id in the meantime.
            if earlier := await self._earlier_answer(request):
                return earlier
        raise AllocationError(Code.ABORTED, "other writers kept changing the chosen servers; nothing was allocated")

    async def _claim(self, server: GameServer, request: Request, refused: dict[str, ApiError]) -> GameServer | None:
        try:
            return await self._writer.claim(server, request)
        except ApiError as error:
            if error.status not in _REFUSALS:
                raise
            refused[name_of(server)] = error
            return None
