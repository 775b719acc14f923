"""Calls to other clusters' allocators, over gRPC connections that are kept open."""

import asyncio
import base64
import ssl
import time
from dataclasses import dataclass, field

from grpclib.client import Channel
from grpclib.exceptions import GRPCError, ProtocolError, StreamTerminatedError

from ansible_collections.muster.agones.plugins.module_utils._connection.tls import load_identity, trusting
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.cluster_order import Destination
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.policy_secrets import how_to_share
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_schema import MAX_WAIT_SECONDS
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import AllocationResult
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ForbiddenError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import SECRETS
from muster.allocator.calls import ONE_CLUSTER_SECONDS, Mode
from muster.allocator.errors import AllocationError, Code, UnsentError, remote_code
from muster.allocator.messages import read_response, request_message
from muster.allocator.proto.allocation_grpc import AllocationServiceStub, RequestServiceStub
from muster.kube import ApiError, Client, UnavailableError

_CONNECT_SECONDS = 2
_CALL_SECONDS = {Mode.ALLOCATE: ONE_CLUSTER_SECONDS, Mode.FIND: 3}
# An endpoint that cannot be reached is skipped this long, so that it does not delay every request.
_DOWN_SECONDS = 3
_SECRET_SECONDS = 10
_IDLE_SECONDS = 600
_LINGER_SECONDS = MAX_WAIT_SECONDS + 2 * max(_CALL_SECONDS.values())


@dataclass
class _Link:
    """The connections to one cluster, and the Secret's data that they were made with."""

    secret: dict[str, str]
    tls: ssl.SSLContext
    channels: dict[str, Channel]
    checked_at: float
    down_until: dict[str, float] = field(default_factory=dict)

    def replace(self, endpoint: str, channel: Channel) -> None:
        """Use a new channel from now on. The old one closes later, because other calls on it may still succeed."""
        if self.channels[endpoint] is channel:
            self.channels[endpoint] = _channel(endpoint, self.tls)
            asyncio.get_running_loop().call_later(_LINGER_SECONDS, channel.close)


class Remotes:
    def __init__(self, client: Client, system_namespace: str) -> None:
        self._client = client
        self._system_namespace = system_namespace
        self._links: dict[tuple[str, Destination], _Link] = {}

    def close(self) -> None:
        for link in self._links.values():
            _close(link)

    def certificates(self) -> list[tuple[bytes, bytes]]:
        """Our chain and the issuers that we trust, for each cluster that was called of late."""
        return [
            (base64.b64decode(link.secret.get("tls.crt", "")), _issuers(destination, link.secret))
            for (_, destination), link in self._links.items()
            if time.monotonic() - link.checked_at < _IDLE_SECONDS
        ]

    async def call(
        self, home: str, destination: Destination, request: Request, mode: Mode, *, insist: bool
    ) -> AllocationResult:
        """Call the first endpoint that connects. With `insist`, try even those that have just failed.

        `home` is the namespace of the policy and its Secret.
        """
        link = await self._link(home, destination)
        problem, seconds = "it failed a moment ago", request.wait_seconds + _CALL_SECONDS[mode]
        for endpoint, channel in link.channels.items():
            if not insist and time.monotonic() < link.down_until.get(endpoint, 0):
                continue
            try:
                # Connecting first tells a request that was never sent from one whose reply was lost.
                await asyncio.wait_for(channel.__connect__(), _CONNECT_SECONDS)
            except (OSError, ValueError) as error:
                link.down_until[endpoint] = time.monotonic() + _DOWN_SECONDS
                problem = f"{endpoint}: {str(error) or 'timed out'}"
                continue
            method = RequestServiceStub(channel).Find if mode is Mode.FIND else AllocationServiceStub(channel).Allocate
            try:
                return read_response(await method(request_message(request), timeout=seconds), endpoint)
            except GRPCError as error:
                code = remote_code(error.status.value, error.message)
                raise AllocationError(code, f"cluster {destination.name!r}: {error.message}") from None
            except (OSError, StreamTerminatedError, ProtocolError) as error:
                link.down_until[endpoint] = time.monotonic() + _DOWN_SECONDS
                link.replace(endpoint, channel)
                raise AllocationError(
                    Code.UNAVAILABLE, f"cluster {destination.name!r} gave no answer: {error!r}"
                ) from None
        raise UnsentError(Code.UNAVAILABLE, f"cannot reach cluster {destination.name!r}: {problem}")

    async def _link(self, home: str, destination: Destination) -> _Link:
        key, now = (home, destination), time.monotonic()
        if (link := self._links.get(key)) and now - link.checked_at < _SECRET_SECONDS:
            return link
        try:
            secret = (
                (await self._client.get(SECRETS, home, destination.secret_name)).get("data") or {}
                if destination.secret_name
                else {}
            )
        except ApiError as error:
            # Keep the credentials that we have: other clusters matter most when this one's API is down.
            if not (link and isinstance(error, UnavailableError)):
                message = f"cannot read Secret {home}/{destination.secret_name}: {error}"
                if isinstance(error, ForbiddenError):
                    message += f". {how_to_share(home, destination.secret_name, self._system_namespace)}"
                raise UnsentError(Code.FAILED_PRECONDITION, message) from None
            secret = link.secret
        if (link := self._links.get(key)) is None or link.secret != secret:
            self._retire(key, now)
            link = self._links[key] = _Link(secret, *_channels(destination, secret), now)
        link.checked_at = now
        return link

    def _retire(self, replaced: tuple[str, Destination], now: float) -> None:
        for key, link in list(self._links.items()):
            if key == replaced or now - link.checked_at > _IDLE_SECONDS:
                asyncio.get_running_loop().call_later(_LINGER_SECONDS, _close, self._links.pop(key))


def _close(link: _Link) -> None:
    for channel in link.channels.values():
        channel.close()


def _channel(endpoint: str, tls: ssl.SSLContext) -> Channel:
    host, _, port = endpoint.rpartition(":")
    return Channel(host.strip("[]"), int(port), ssl=tls)


def _issuers(destination: Destination, secret: dict[str, str]) -> bytes:
    return b"\n".join(base64.b64decode(text) for text in (destination.server_ca, secret.get("ca.crt")) if text)


def _channels(destination: Destination, secret: dict[str, str]) -> tuple[ssl.SSLContext, dict[str, Channel]]:
    try:
        tls = trusting(_issuers(destination, secret))
        tls.set_alpn_protocols(["h2"])
        if destination.secret_name:
            load_identity(tls, *(base64.b64decode(secret[name]) for name in ("tls.crt", "tls.key")))
        return tls, {endpoint: _channel(endpoint, tls) for endpoint in destination.endpoints}
    except (KeyError, OSError, ValueError) as error:
        message = "needs host:port endpoints, a PEM serverCa, and tls.crt and tls.key in its Secret"
        raise UnsentError(Code.FAILED_PRECONDITION, f"cluster {destination.name!r} {message}: {error!r}") from None
