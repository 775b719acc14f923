"""Forwarding between replicas.

Each replica makes itself a certificate and a token at start. The leader publishes its address, the certificate's
fingerprint and the token on its Lease, so the right to read that Lease is the right to forward.
"""

import asyncio
import datetime
import hmac
import secrets
import ssl
from dataclasses import dataclass

import aiohttp
import orjson
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import (
    parse_request,
    request_as_json,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from muster.allocator.calls import Allocate, Mode
from muster.allocator.errors import AllocationError, Code, NotDecidingError
from muster.allocator.tls import Material, server_context
from muster.kube import Election

_URL, _FINGERPRINT, _TOKEN = "muster/peer-url", "muster/peer-fingerprint", "muster/peer-token"
_NOT_DECIDING = 421
_CHECK_LEADER_SECONDS = 0.5


@dataclass(frozen=True)
class Credentials:
    tls: ssl.SSLContext
    fingerprint: str
    token: str

    def notice(self, address: str, port: int) -> dict[str, str]:
        host = f"[{address}]" if ":" in address else address
        return {_URL: f"https://{host}:{port}/v1/decide", _FINGERPRINT: self.fingerprint, _TOKEN: self.token}


def new_credentials() -> Credentials:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=muster-allocator")
    now = datetime.datetime.now(datetime.UTC)
    # Peers check the fingerprint alone.
    certificate = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), now, now + datetime.timedelta(days=3650)
    ).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    tls = server_context(Material(certificate.public_bytes(pem), private, None))
    return Credentials(tls, certificate.fingerprint(hashes.SHA256()).hex(), secrets.token_urlsafe(32))


def peer_app(token: str, decide: Allocate) -> web.Application:
    async def handle(http: web.Request) -> web.Response:
        if not hmac.compare_digest(http.headers.get("Authorization", "").encode(errors="replace"), token.encode()):
            return web.Response(status=403)
        try:
            body = orjson.loads(await http.read())
            reply = {"result": await decide(parse_request(body["request"], body["namespace"]), Mode(body["mode"]))}
        except NotDecidingError:
            return web.Response(status=_NOT_DECIDING)
        except InvalidError as error:
            reply = {"error": {"code": Code.INVALID_ARGUMENT, "message": str(error)}}
        except AllocationError as error:
            reply = {"error": {"code": error.code, "message": str(error)}}
        return web.Response(body=orjson.dumps(reply), content_type="application/json")

    app = web.Application()
    app.router.add_post("/v1/decide", handle)
    return app


class Forwarder:
    def __init__(self, http: aiohttp.ClientSession) -> None:
        self._http = http
        # Connections are pooled by this object's identity.
        self._pin = aiohttp.Fingerprint(bytes(32))

    async def forward(self, election: Election, request: Request, mode: Mode) -> Json:
        """Raises NotDecidingError if it is safe to ask again."""
        try:
            reply = await self._ask_while_leader(election, request, mode)
        except (
            NotDecidingError,
            aiohttp.ClientConnectorError,
            aiohttp.ConnectionTimeoutError,
            aiohttp.ServerFingerprintMismatch,
        ):
            election.look_now()
            raise NotDecidingError from None
        except (aiohttp.ClientError, OSError) as error:
            if request.request_id or mode is not Mode.ALLOCATE:
                raise NotDecidingError from error
            message = "the deciding allocator was lost before it answered; send a requestId to make a retry safe"
            raise AllocationError(Code.UNAVAILABLE, message) from error
        if "error" in reply:
            raise AllocationError(Code(reply["error"]["code"]), reply["error"]["message"])
        result: Json = reply["result"]
        return result

    async def _ask_while_leader(self, election: Election, request: Request, mode: Mode) -> Json:
        """A frozen leader keeps its connections open, so we stop waiting once another has taken its place."""
        leader, replaced = election.holder, False
        call = asyncio.create_task(self._ask(election.holders_notice, request, mode))
        try:
            while not (await asyncio.wait([call], timeout=_CHECK_LEADER_SECONDS))[0]:
                if replaced:
                    raise ConnectionAbortedError
                replaced = election.holder != leader
            return call.result()
        finally:
            call.cancel()

    async def _ask(self, notice: dict[str, str], request: Request, mode: Mode) -> Json:
        if _URL not in notice:
            raise NotDecidingError
        if self._pin.fingerprint.hex() != notice[_FINGERPRINT]:
            self._pin = aiohttp.Fingerprint(bytes.fromhex(notice[_FINGERPRINT]))
        body = orjson.dumps({"namespace": request.namespace, "request": request_as_json(request), "mode": mode})
        headers = {"Authorization": notice[_TOKEN]}
        async with self._http.post(notice[_URL], data=body, headers=headers, ssl=self._pin) as reply:
            if reply.status == _NOT_DECIDING:
                raise NotDecidingError
            reply.raise_for_status()
            document: Json = orjson.loads(await reply.read())
            return document
