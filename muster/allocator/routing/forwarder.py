"""Sends a request to the replica that holds the Lease."""

import asyncio
import itertools
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress

import aiohttp
import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import AllocationResult
from muster.allocator.calls import Mode
from muster.allocator.errors import AllocationError, Code, LeaderLostError, NotDecidingError
from muster.allocator.peer_protocol import CALL_HEADER, FINGERPRINT, NOT_DECIDING, TOKEN, URL, Reply, encode_call
from muster.kube import Election

_CHECK_LEADER_SECONDS = 0.5
# Thousands of requests may wait for a server.
_WAITERS_CHECK_LEADER_SECONDS = 3
# Each needs a connection of its own. With all handshakes at once, none would finish in time.
_WAITERS_CONNECTING = 8
# A request without an id cannot be sent again, and a leader that was replaced for being slow still finishes its writes.
_CHECKS_FOR_LAST_ANSWER = 20
_DISOWN_TIMEOUT = aiohttp.ClientTimeout(total=10)


class Forwarder:
    def __init__(self, http: aiohttp.ClientSession, election: Election) -> None:
        self._election = election
        self._http = http
        # aiohttp pools connections by this object's identity, so it is kept until the leader changes.
        self._pin = aiohttp.Fingerprint(bytes(32))
        self._call_names = map(f"{secrets.token_hex(8)}-{{}}".format, itertools.count())
        self._connecting = asyncio.Semaphore(_WAITERS_CONNECTING)
        self._disowning: set[asyncio.Task[None]] = set()

    async def forward(self, request: Request, mode: Mode) -> AllocationResult:
        """Raises NotDecidingError if it is safe to ask again."""
        try:
            reply = await self._ask_while_leader(request, mode)
        except (
            NotDecidingError,
            aiohttp.ClientConnectorError,
            aiohttp.ConnectionTimeoutError,
            aiohttp.ServerFingerprintMismatch,
        ):
            self._election.look_now()
            raise NotDecidingError from None
        except (aiohttp.ClientError, OSError) as error:
            # The leader may have allocated. Asking again is safe only if that cannot take a second server.
            if request.request_id or mode is not Mode.ALLOCATE:
                raise LeaderLostError from error
            message = "the deciding allocator was lost before it answered; send a requestId to make a retry safe"
            raise AllocationError(Code.UNAVAILABLE, message) from error
        if "error" in reply:
            raise AllocationError(Code(reply["error"]["code"]), reply["error"]["message"])
        return reply["result"]

    async def _ask_while_leader(self, request: Request, mode: Mode) -> Reply:
        """A frozen leader keeps its connections open, so we stop waiting once another has taken its place."""
        leader, notice = self._election.holder, self._election.holders_notice
        is_repeatable = request.request_id or mode is not Mode.ALLOCATE
        name, checks_left = ("", 1) if is_repeatable else (next(self._call_names), _CHECKS_FOR_LAST_ANSWER)
        call = asyncio.create_task(self._ask(notice, request, mode, name))
        pause = _WAITERS_CHECK_LEADER_SECONDS if request.wait_seconds else _CHECK_LEADER_SECONDS
        try:
            while not (await asyncio.wait([call], timeout=pause))[0]:
                if not checks_left:
                    raise ConnectionAbortedError
                checks_left -= self._election.holder != leader
            return call.result()
        except (asyncio.CancelledError, aiohttp.ClientError, OSError):
            if name and URL in notice:
                disowning = asyncio.create_task(self._disown(notice, name))
                self._disowning.add(disowning)
                disowning.add_done_callback(self._disowning.discard)
            raise
        finally:
            call.cancel()

    async def _disown(self, notice: dict[str, str], name: str) -> None:
        """The leader may have sent its reply already, and so cannot tell that nobody will read it."""
        headers = {"Authorization": notice[TOKEN], CALL_HEADER: name}
        with suppress(aiohttp.ClientError, OSError):
            async with self._http.delete(
                notice[URL], headers=headers, ssl=self._pin_for(notice), timeout=_DISOWN_TIMEOUT
            ):
                pass

    def _pin_for(self, notice: dict[str, str]) -> aiohttp.Fingerprint:
        if self._pin.fingerprint.hex() != notice[FINGERPRINT]:
            self._pin = aiohttp.Fingerprint(bytes.fromhex(notice[FINGERPRINT]))
        return self._pin

    async def _ask(self, notice: dict[str, str], request: Request, mode: Mode, name: str) -> Reply:
        if URL not in notice:
            raise NotDecidingError
        if not request.wait_seconds:
            return await self._post(notice, encode_call(request, mode), name)
        async with AsyncExitStack() as turn:

            async def body() -> AsyncIterator[bytes]:
                await turn.aclose()
                yield encode_call(request, mode)

            await turn.enter_async_context(self._connecting)
            if notice[URL] != self._election.holders_notice.get(URL):
                raise NotDecidingError
            return await self._post(notice, body(), name)

    async def _post(self, notice: dict[str, str], body: bytes | AsyncIterator[bytes], name: str) -> Reply:
        headers = {"Authorization": notice[TOKEN], CALL_HEADER: name}
        async with self._http.post(notice[URL], data=body, headers=headers, ssl=self._pin_for(notice)) as reply:
            if reply.status == NOT_DECIDING:
                raise NotDecidingError
            reply.raise_for_status()
            document: Reply = orjson.loads(await reply.read())
            return document
