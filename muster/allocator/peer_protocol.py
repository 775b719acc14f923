"""How one replica forwards a request to another. Releases run side by side during an upgrade, so this is frozen.

Each replica makes itself a certificate and a token at start. The leader publishes its address, the certificate's
fingerprint and the token on its Lease, so whoever may read that Lease may forward to it.
"""

import secrets
import ssl
import time
from dataclasses import dataclass, replace
from typing import TypedDict

import orjson

from ansible_collections.muster.agones.plugins.module_utils._install import x509
from ansible_collections.muster.agones.plugins.module_utils._rules.addresses import host_and_port
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import (
    parse_request,
    request_as_json,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import AllocationResult
from muster.allocator.calls import Mode
from muster.allocator.repeats import parsing_once
from muster.allocator.tls import Material, server_context

# The annotations on the leader's Lease.
URL, FINGERPRINT, TOKEN = "muster/peer-url", "muster/peer-fingerprint", "muster/peer-token"
ROUTE = "/v1/decide"
CALL_HEADER = "Muster-Call"
"""Names one forwarded request without an id. A follower that drops the reply sends it again, with the method DELETE."""
NOT_DECIDING = 421
"""The HTTP status by which a replica says that it is not the leader and has done nothing."""


class Failure(TypedDict):
    code: int
    message: str


class Reply(TypedDict, total=False):
    """It has exactly one of its fields."""

    result: AllocationResult
    error: Failure


def encode_call(request: Request, mode: Mode) -> bytes:
    call: dict[str, object] = {"namespace": request.namespace, "request": request_as_json(request), "mode": mode}
    if request.wait_seconds:
        # The replicas' clocks differ, so the place in the line travels as an age.
        call["waited"] = time.monotonic() - request.arrived
    return orjson.dumps(call)


def decode_call(body: bytes) -> tuple[Request, Mode]:
    request, mode, waited = _parts_of(body)
    return (replace(request, arrived=time.monotonic() - waited) if request.wait_seconds else request), mode


@parsing_once
def _parts_of(body: bytes) -> tuple[Request, Mode, float]:
    call = orjson.loads(body)
    return parse_request(call["request"], call["namespace"]), Mode(call["mode"]), call.get("waited", 0)


@dataclass(frozen=True)
class Credentials:
    tls: ssl.SSLContext
    fingerprint: str
    token: str

    def notice(self, address: str, port: int) -> dict[str, str]:
        return {URL: f"https://{host_and_port(address, port)}{ROUTE}", FINGERPRINT: self.fingerprint, TOKEN: self.token}


def new_credentials() -> Credentials:
    # Peers check only the fingerprint, so the name does not matter, and the certificate still works once it has ended.
    identity = x509.authority("muster-allocator")
    tls = server_context(Material(identity.pem, identity.key_pem, None))
    return Credentials(tls, x509.fingerprint(identity.certificate), secrets.token_urlsafe(32))
