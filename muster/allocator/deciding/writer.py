"""Stores allocations. A server has at most one write under way, which requests that chose it together share."""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.write import (
    allocated,
    allocating_patch,
    fencing_patch,
    has_landed,
    has_room_to_sign,
    is_as_written,
    signed,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import RejectedError, ThrottledError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    Key,
    key_of,
    version_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import difference, merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.syntax import (
    MAX_ANNOTATION_BYTES,
)
from muster.allocator.deciding.view import View
from muster.kube import ApiError, ConflictError, NotFoundError, UnavailableError
from muster.kube.backoff import retry_pause
from muster.service.shares import Shares

log = logging.getLogger(__name__)

_THROTTLED_SECONDS = 15
_FIRST_PAUSE_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class _Claim:
    wanted: GameServer
    """The server as it will be after this request, and all those that chose it earlier."""
    is_wanted: Callable[[], bool]
    """Whether its caller still waits."""
    answer: asyncio.Future[GameServer | None]


@dataclass(slots=True)
class _Write:
    """The requests that chose one server."""

    stored: GameServer
    base: GameServer
    """What the claims were worked out from. It lacks at most the version and signature of `stored`."""
    claims: list[_Claim]
    is_over: asyncio.Event = field(default_factory=asyncio.Event)


class Writer:
    """A server with a write under way shows among the view's candidates as it will be afterwards."""

    def __init__(self, view: View, tasks: asyncio.TaskGroup, may_write: Callable[[], bool], max_writes: int) -> None:
        self._servers, self._candidates, self._being_written = view.servers, view.candidates, view.being_written
        self._tasks = tasks
        self._may_write = may_write
        # Each write under way needs a TLS connection of its own, and a place in the API server.
        self._lanes = Shares(max_writes)
        self._writes: dict[Key, _Write] = {}

    def claim(
        self, server: GameServer, request: Request, is_wanted: Callable[[], bool]
    ) -> asyncio.Future[GameServer | None]:
        """The future gives the server once it is stored, or None if the request must choose again."""
        key = key_of(server)
        wanted = allocated(server, request, time.time())
        # Refuse it now, or it would fail the write that it shares with other requests.
        if not has_room_to_sign(wanted):
            raise RejectedError(
                422, f"metadata.annotations: {key[1]} would have more than {MAX_ANNOTATION_BYTES} bytes"
            )
        if key not in self._writes:
            # The task may be cancelled before it has begun, so it cannot tidy up by itself.
            self._tasks.create_task(self._write(key)).add_done_callback(partial(self._end_if_cancelled, key))
            self._writes[key] = _Write(server, server, [])
            self._being_written.add(key)
        claim = _Claim(wanted, is_wanted, asyncio.get_running_loop().create_future())
        self._writes[key].claims.append(claim)
        self._candidates.update(key, wanted)
        return claim.answer

    async def settled(self, request: Request) -> None:
        """Wait for the writes to servers that `request` could have had. If one fails, its server is free again."""
        for write in [write for write in self._writes.values() if request.selects(write.stored)]:
            await write.is_over.wait()

    async def _write(self, key: Key) -> None:
        while True:
            write = self._writes[key]
            sent, write.claims = write.claims, []
            try:
                wanted = merged(write.stored, difference(write.base, sent[-1].wanted))
                is_stored = await self._store(write.stored, wanted, [claim.is_wanted for claim in sent])
            except Exception as error:  # noqa: BLE001 - it goes to the callers, and must not end the term
                _answer(sent, error)
                break
            _answer(sent, is_stored)
            # Later claims assumed this very result. If they were right, they form the next write as they are.
            stored = self._servers.get(key)
            if not (is_stored and write.claims and stored and is_as_written(wanted, stored)):
                break
            write.is_over.set()
            self._writes[key] = _Write(stored, sent[-1].wanted, write.claims)
        self._end(key)

    def _end_if_cancelled(self, key: Key, task: asyncio.Task[None]) -> None:
        if task.cancelled():
            self._end(key)

    def _end(self, key: Key) -> None:
        write = self._writes.pop(key)
        self._being_written.remove(key)
        self._candidates.update(key, self._servers.get(key))
        _answer(write.claims, False)
        write.is_over.set()

    async def _store(self, server: GameServer, wanted: GameServer, callers: list[Callable[[], bool]]) -> bool:
        wanted, key, failures = signed(wanted, secrets.token_hex(4)), key_of(server), 0
        patch, give_up_at = allocating_patch(server, wanted), time.monotonic() + _THROTTLED_SECONDS
        while True:
            try:
                await self._lanes.take(key[0])
                try:
                    # While the write waited for its lane, a caller may have left or the server's node may have failed.
                    if (
                        not self._may_write()
                        or self._candidates.is_withheld(key)
                        or not all(waits() for waits in callers)
                    ):
                        return False
                    if time.monotonic() > give_up_at:
                        raise ThrottledError(429, f"it took no further write for {_THROTTLED_SECONDS} s")
                    await self._servers.patch(server, patch)
                finally:
                    self._lanes.give_back(key[0])
            except (ConflictError, NotFoundError):
                await self._read_back(server)
                return False
            except UnavailableError as error:
                return await self._settle(server, wanted, error)
            except ApiError as error:
                failures += 1
                pause = retry_pause(failures, error, first=_FIRST_PAUSE_SECONDS)
                if not isinstance(error, ThrottledError) or time.monotonic() + pause > give_up_at:
                    raise
                await asyncio.sleep(pause)
            else:
                return True

    async def _settle(self, server: GameServer, wanted: GameServer, error: UnavailableError) -> bool:
        """Find out whether a write without a reply was stored. If it may still arrive, first make it fail."""
        log.warning("no answer to the allocation of %s/%s: %s", *key_of(server), error)
        fence, failures = fencing_patch(server, secrets.token_hex(4)), 0
        while (current := await self._read_back(server)) and version_of(current) == version_of(server):
            try:
                await self._servers.patch(server, fence)
            except ApiError as failure:
                failures += 1
                await asyncio.sleep(retry_pause(failures, failure, first=_FIRST_PAUSE_SECONDS))
        return bool(current and has_landed(wanted, current))

    async def _read_back(self, server: GameServer) -> GameServer | None:
        """Keep trying. Until the outcome is known, a retry with the same id must not be given another server."""
        failures = 0
        while True:
            try:
                return await self._servers.refresh(server)
            except ApiError as error:
                failures += 1
                await asyncio.sleep(retry_pause(failures, error, first=_FIRST_PAUSE_SECONDS))


def _answer(claims: list[_Claim], outcome: bool | Exception) -> None:
    """`outcome` says whether they are stored, or why they never will be."""
    for claim in claims:
        if claim.answer.done():
            continue
        if isinstance(outcome, Exception):
            claim.answer.set_exception(outcome)
        else:
            claim.answer.set_result(claim.wanted if outcome else None)
