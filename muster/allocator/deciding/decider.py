"""Chooses a server from an index of the cluster's servers, and answers once the allocation is stored."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.delivery import (
    delivered_patch,
    is_undelivered,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import IGNORE, Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_ids import (
    RequestIdReusedError,
    is_answer_to,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import (
    NO_SERVER,
    AllocationResult,
    allocation_result,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import TemporaryError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import key_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.matches.starting import repeat_patch
from muster.allocator.calls import Mode
from muster.allocator.deciding.demand import DemandReports
from muster.allocator.deciding.freshness import Freshness
from muster.allocator.deciding.lines import MAX_CALLED, Lines
from muster.allocator.deciding.refusals import Refusals, is_refusal
from muster.allocator.deciding.surplus import Surplus
from muster.allocator.deciding.view import View
from muster.allocator.deciding.writer import Writer
from muster.allocator.errors import NOTHING_ALLOCATED, AllocationError, Code, NotDecidingError, UnknownIdError
from muster.allocator.reports import Reports
from muster.allocator.turns import Turns
from muster.kube import ApiError, Client, ConflictError, NotFoundError
from muster.service.shares import Shares

log = logging.getLogger(__name__)

MAX_IN_PROGRESS = 128

_CHOOSING_SECONDS = 8
# A slow API server can use up that time in one attempt, which is no sign that other writers keep winning.
_MIN_ATTEMPTS = 8
# A request may be refused on one server alone, such as one whose annotations it would overfill. So we try a few others
# before we blame the request.
_MAX_REFUSED_WRITES = 3
_REPEAT_ATTEMPTS = 3


@dataclass(slots=True)
class _Call:
    request: Request
    mode: Mode
    has_caller: bool = True
    taken: AllocationResult | None = None
    """What this call has allocated, until that is reported as undelivered."""

    def is_wanted(self) -> bool:
        return self.has_caller


class Decider:
    """It lasts for one term of office, and its tasks end with `tasks`."""

    def __init__(
        self,
        client: Client,
        view: View,
        tasks: asyncio.TaskGroup,
        is_leader: Callable[[], bool],
        max_writes: int,
        reports: Reports,
    ) -> None:
        self._reports = reports
        self._refusals = Refusals(client, reports)
        self._tasks = tasks
        self._is_leader = is_leader
        self._random = random.Random()
        self._view = view
        self._servers, self._fleets, self._candidates = view.servers, view.fleets, view.candidates
        self._lines = Lines(lambda request: map(name_of, self._offers(request)))
        self._demand = DemandReports(self._fleets)
        self._writer = Writer(view, tasks, is_leader, max_writes)
        self._surplus = Surplus(self._servers, self._candidates.holders, is_leader, reports)
        self._freshness = Freshness(client, self._servers, tasks)
        self._places = Shares(MAX_IN_PROGRESS)
        self._waiters_places = Shares(MAX_CALLED)
        self._in_progress: set[asyncio.Task[object]] = set()
        self._turns = Turns()

    async def start(self, extra_seconds: float = 0) -> None:
        """Make sure of the current state, so that the ids of an earlier leader's requests are known."""
        await self._view.make_current(extra_seconds)
        self._candidates.put_retries_first()
        self._view.on_change = self._lines.stir
        for part in (self._lines, self._demand, self._surplus):
            self._tasks.create_task(part.run())

    async def finish(self) -> None:
        self._lines.close()
        while self._in_progress:
            await asyncio.wait(self._in_progress)

    async def allocate(self, request: Request, mode: Mode) -> AllocationResult:
        """A request that is cancelled before its write is sent takes no server. A sent write is seen through."""
        if request.newest_build != IGNORE:
            await self._fleets.until_known()
        try:
            if request.wait_seconds and mode is Mode.ALLOCATE:
                result = await self._wait_in_line(request)
            else:
                result = await self._decide(request, mode, self._places)
        except AllocationError as error:
            if error.code == Code.RESOURCE_EXHAUSTED and mode is Mode.ALLOCATE:
                self._demand.refused(request)
            raise
        if request.request_id and mode is Mode.ALLOCATE:
            self._lines.call_id(request)
        return result

    async def _wait_in_line(self, request: Request) -> AllocationResult:
        await self._fleets.until_known()
        with self._lines.place_for(request) as place, self._demand.waiting(request):
            if self._candidates.holder_of(request):
                place.called.set()
            while await self._lines.turn_of(place):
                try:
                    return await self._decide(request, Mode.ALLOCATE, self._waiters_places)
                except AllocationError as error:
                    if error.code not in (Code.RESOURCE_EXHAUSTED, Code.ABORTED):
                        raise
                self._lines.put_back(place)
            return await self._decide(request, Mode.ALLOCATE, self._waiters_places)

    def _offers(self, request: Request) -> Iterator[GameServer]:
        passed_over = self._refusals.passed_over
        return (each for each in self._candidates.ranked(request, self._random) if key_of(each) not in passed_over)

    async def _decide(self, request: Request, mode: Mode, places: Shares) -> AllocationResult:
        await places.take(request.namespace)
        if not self._is_leader():
            places.give_back(request.namespace)
            raise NotDecidingError
        call = _Call(request, mode)
        task = self._tasks.create_task(self._outcome(call))
        self._in_progress.add(task)
        task.add_done_callback(partial(self._on_done, places, request.namespace))
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            call.has_caller = False
            # The task has just ended, and so cannot report this itself.
            if call.taken:
                late = asyncio.create_task(self._report_in_turn(call))
                self._in_progress.add(late)
                late.add_done_callback(self._in_progress.discard)
            raise
        if task.cancelled():
            raise AllocationError(Code.UNAVAILABLE, "the allocator lost its lead; retry with the same requestId")
        if isinstance(outcome := task.result(), Exception):
            raise outcome
        return outcome

    def _on_done(self, places: Shares, namespace: str, task: asyncio.Task[object]) -> None:
        self._in_progress.discard(task)
        places.give_back(namespace)

    async def _outcome(self, call: _Call) -> AllocationResult | Exception:
        """An error is returned and not raised, because it would end the task group and every other request."""
        try:
            async with self._turns.taken_by(call.request):
                server = await self._answer_again(call) or await self._take(call)
                if not call.has_caller:
                    # A retry waits for its turn, so it finds the mark and removes it.
                    await self._report(call)
                elif call.mode is not Mode.DRY_RUN and is_undelivered(server):
                    with suppress(ApiError):  # The caller needs its server more than we need the mark gone.
                        server = await self._servers.patch(server, delivered_patch())
                return call.taken or allocation_result(server)
        except RequestIdReusedError as error:
            return AllocationError(Code.ALREADY_EXISTS, str(error))
        except ApiError as error:
            if is_refusal(error):
                return AllocationError(Code.INVALID_ARGUMENT, f"the write was refused: {error}")
            has_server = call.request.request_id and self._candidates.holder_of(call.request)
            assurance = "" if has_server else NOTHING_ALLOCATED
            code = Code.UNAVAILABLE if isinstance(error, TemporaryError) else Code.INTERNAL
            return AllocationError(code, f"the Kubernetes API failed: {error}{assurance}")
        except Exception as error:  # noqa: BLE001 - raised again in the caller's task
            return error

    async def _report(self, call: _Call) -> None:
        result, call.taken = call.taken, None
        if result:
            await self._reports.undelivered(call.request.namespace, result)

    async def _report_in_turn(self, call: _Call) -> None:
        async with self._turns.taken_by(call.request):
            await self._report(call)

    async def _answer_again(self, call: _Call) -> GameServer | None:
        for _ in range(_REPEAT_ATTEMPTS):
            server = await self._earlier_answer(call.request)
            if not (server and call.mode is Mode.ALLOCATE and (patch := repeat_patch(server, time.time()))):
                break
            try:
                return await self._servers.patch(server, patch)
            except (ConflictError, NotFoundError):
                continue
            except ApiError:  # The caller needs its server more than it needs the whole time to claim it.
                break
        return server

    async def _earlier_answer(self, request: Request) -> GameServer | None:
        tried = set()
        while request.request_id and (holder := self._candidates.holder_of(request)) and key_of(holder) not in tried:
            tried.add(key_of(holder))
            # The match may have ended since the cache heard of it, and the server gone to someone else.
            current = await self._servers.refresh(holder)
            if current and is_answer_to(current, request):
                return current
        return None

    async def _take(self, call: _Call) -> GameServer:
        request, mode = call.request, call.mode
        if mode is Mode.FIND:
            raise UnknownIdError
        give_up_at = time.monotonic() + _CHOOSING_SECONDS
        refused: dict[str, ApiError] = {}
        caught_up, attempts = False, 0
        while call.has_caller and (attempts < _MIN_ATTEMPTS or time.monotonic() < give_up_at):
            attempts += 1
            if not self._is_leader():
                raise NotDecidingError
            server = next((each for each in self._offers(request) if name_of(each) not in refused), None)
            if refused and (server is None or len(refused) >= _MAX_REFUSED_WRITES):
                raise refused.popitem()[1]
            if server is None and caught_up:
                log.debug("no server matches a request in the namespace %s", request.namespace)
                raise AllocationError(Code.RESOURCE_EXHAUSTED, NO_SERVER)
            if server is None:
                await self._freshness.catch_up(request)
                await self._writer.settled(request)
                caught_up = True
            elif mode is Mode.DRY_RUN:
                return server
            elif taken := await self._claim(server, call, refused):
                call.taken = allocation_result(taken)
                return taken
            else:
                caught_up = False
            # A module or another leader may have served this same request id in the meantime.
            if earlier := await self._earlier_answer(request):
                return earlier
        raise AllocationError(Code.ABORTED, f"other writers kept changing the chosen servers{NOTHING_ALLOCATED}")

    async def _claim(self, server: GameServer, call: _Call, refused: dict[str, ApiError]) -> GameServer | None:
        try:
            return await self._writer.claim(server, call.request, call.is_wanted)
        except ApiError as error:
            if not is_refusal(error):
                raise
            if not await self._refusals.blame(self._servers.get(key_of(server)) or server):
                refused[name_of(server)] = error
            return None
