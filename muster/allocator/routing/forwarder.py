"""Sends a request to the replica that holds the Lease."""

import asyncio

import aiohttp
import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import AllocationResult
from muster.allocator.calls import Mode
from muster.allocator.errors import AllocationError, Code, NotDecidingError
from muster.allocator.peer_protocol import FINGERPRINT, NOT_DECIDING, TOKEN, URL, Reply, encode_call
from muster.kube import Election

_CHECK_LEADER_SECONDS = 0.5


class Forwarder:
    def __init__(self, http: aiohttp.ClientSession, election: Election) -> None:
        self._election = election
        self._http = http
        # aiohttp pools connections by this object's identity, so it is kept until the leader changes.
        self._pin = aiohttp.Fingerprint(bytes(32))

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
                raise NotDecidingError from error
            message = "the deciding allocator was lost before it answered; send a requestId to make a retry safe"
            raise AllocationError(Code.UNAVAILABLE, message) from error
        if "error" in reply:
            raise AllocationError(Code(reply["error"]["code"]), reply["error"]["message"])
        return reply["result"]

    async def _ask_while_leader(self, request: Request, mode: Mode) -> Reply:
        """A frozen leader keeps its connections open, so we stop waiting once another has taken its place."""
        leader, replaced = self._election.holder, False
        call = asyncio.create_task(self._ask(self._election.holders_notice, request, mode))
        try:
            while not (await asyncio.wait([call], timeout=_CHECK_LEADER_SECONDS))[0]:
                if replaced:
                    raise ConnectionAbortedError
                replaced = self._election.holder != leader
            return call.result()
        finally:
            call.cancel()

    async def _ask(self, notice: dict[str, str], request: Request, mode: Mode) -> Reply:
        if URL not in notice:
            raise NotDecidingError
        if self._pin.fingerprint.hex() != notice[FINGERPRINT]:
            self._pin = aiohttp.Fingerprint(bytes.fromhex(notice[FINGERPRINT]))
        body = encode_call(request, mode)
        headers = {"Authorization": notice[TOKEN]}
        async with self._http.post(notice[URL], data=body, headers=headers, ssl=self._pin) as reply:
            if reply.status == NOT_DECIDING:
                raise NotDecidingError
            reply.raise_for_status()
            document: Reply = orjson.loads(await reply.read())
            return document
