"""Stores allocations. A server has at most one write under way, which requests that chose it together share."""

import asyncio
import logging
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.choosing.candidates import Candidates
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.write import (
    allocated,
    allocating_patch,
    fencing_patch,
    has_landed,
    has_room_to_sign,
    signed,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import RejectedError, ThrottledError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    Key,
    key_of,
    version_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.syntax import (
    MAX_ANNOTATION_BYTES,
)
from muster.kube import ApiError, Cache, ConflictError, NotFoundError, UnavailableError
from muster.kube.backoff import retry_pause
from muster.service.shares import Shares

log = logging.getLogger(__name__)

_THROTTLED_SECONDS = 15
_FIRST_PAUSE_SECONDS = 0.1


@dataclass
class _Claims:
    """The requests that chose one server. Each is queued with the server as it will be after that request."""

    stored: GameServer
    queue: list[tuple[GameServer, asyncio.Future[GameServer | None]]] = field(default_factory=list)
    callers: list[Callable[[], bool]] = field(default_factory=list)
    """For each request in the queue, whether its caller still waits."""


class Writer:
    """Keeps `candidates` current. A server with a write under way shows there as it will be afterwards."""

    def __init__(
        self,
        servers: Cache[GameServer],
        candidates: Candidates,
        tasks: asyncio.TaskGroup,
        may_write: Callable[[], bool],
        max_writes: int,
    ) -> None:
        self._servers = servers
        self._candidates = candidates
        self._tasks = tasks
        self._may_write = may_write
        # More writes at once would only queue in the API server, and each needs a TLS connection of its own.
        self._lanes = Shares(max_writes)
        self._claims: dict[Key, _Claims] = {}
        self._writes: dict[Key, asyncio.Task[None]] = {}
        servers.listen(self._on_server)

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
        if key not in self._claims:
            self._claims[key] = _Claims(server)
            self._writes[key] = self._tasks.create_task(self._write(key))
        answer: asyncio.Future[GameServer | None] = asyncio.get_running_loop().create_future()
        self._claims[key].queue.append((wanted, answer))
        self._claims[key].callers.append(is_wanted)
        self._candidates.update(key, wanted)
        return answer

    async def settled(self, request: Request) -> None:
        """Wait for the writes to servers that `request` could have had. If one fails, its server is free again."""
        hiding = [self._writes[key] for key, claims in self._claims.items() if request.selects(claims.stored)]
        if hiding:
            await asyncio.wait(hiding)

    def _on_server(self, old: GameServer | None, new: GameServer | None) -> None:
        if (server := new or old) and (key := key_of(server)) not in self._claims:
            self._candidates.update(key, new)

    async def _write(self, key: Key) -> None:
        claims = self._claims[key]
        # Later claims assumed that this write succeeds. They choose again after it, and so form the next one.
        sent = len(claims.queue)
        stored, refusal = False, None
        try:
            stored = await self._store(claims.stored, claims.queue[-1][0], claims.callers[:sent])
        except Exception as error:  # noqa: BLE001 - it goes to the callers, and must not end the term
            refusal = error
        finally:
            del self._claims[key], self._writes[key]
            self._candidates.update(key, self._servers.get(key))
        for position, (wanted, answer) in enumerate(claims.queue):
            if answer.done():
                continue
            if refusal and position < sent:
                answer.set_exception(refusal)
            else:
                answer.set_result(wanted if stored and position < sent else None)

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
