"""Calls to the API server. No failed call is retried here: only the caller knows whether that is safe."""

import random
import re
from collections.abc import AsyncGenerator, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from types import TracebackType
from typing import Any, Generic, Self, TypeVar, cast
from weakref import WeakSet

import aiohttp
import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import (
    NotFoundError,
    UnavailableError,
    error_for_reply,
    error_for_status,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import Resource
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Object
from ansible_collections.muster.agones.plugins.module_utils._rules.names import VERSION
from muster.kube.config import Config, Credentials
from muster.kube.decoding import decode

MERGE_PATCH = "application/merge-patch+json"

_PAGE_SIZE = 500
# A healthy watch may be silent. We ask the server to end it after this long, and one that does not end is dead.
_WATCH_SECONDS = (18, 24)
_WATCH_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=29)
# aiohttp's errors quote the proxy's whole URL.
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/@\s]*@")

_Shape = TypeVar("_Shape", bound=Object)


@dataclass(frozen=True)
class Page(Generic[_Shape]):
    items: list[_Shape]
    version: int
    """Every page of one list shows the cluster at this version."""


class Client:
    def __init__(self, config: Config, name: str = "muster", *, timeout: float = 20) -> None:
        self._config = config
        self._timeout = aiohttp.ClientTimeout(total=timeout)
        self._server, self._server_name = config.server, config.connection.server_name
        self._name = name
        self._open_watches: WeakSet[aiohttp.ClientResponse] = WeakSet()
        self._http = self._new_session()

    def with_own_connections(self) -> "Client":
        return Client(self._config, self._name)

    async def reconnect(self) -> None:
        """Close every connection. The calls and watches that use them fail with UnavailableError."""
        old, self._http = self._http, self._new_session()
        # Closing a session does not wake those who read a stream from it.
        for watch in list(self._open_watches):
            watch.close()
        await old.close()

    def _new_session(self) -> aiohttp.ClientSession:
        proxy, name = self._config.connection.proxy, self._name
        connector: Callable[..., aiohttp.BaseConnector] = aiohttp.TCPConnector
        if proxy and proxy.lower().startswith("socks"):
            from muster.kube.socks import SocksConnector  # A sidecar without such a proxy should not pay for it.

            connector, proxy = partial(SocksConnector, proxy), None
        return aiohttp.ClientSession(
            # Callers bound their own concurrency; a shared bound would let a burst starve a Lease's renewal.
            connector=connector(limit=0, keepalive_timeout=60),
            headers={"User-Agent": f"{name}/{VERSION}", "Accept": "application/json", "Accept-Encoding": "identity"},
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=proxy,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        await self._http.close()

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = "application/json",
    ) -> Json:
        try:
            async with await self._send(
                method,
                path,
                ("Content-Type", content_type),
                data=None if body is None else orjson.dumps(body),
                params=params,
                timeout=self._timeout,
            ) as reply:
                raw = await reply.read()
            if reply.status >= 300:
                raise error_for_reply(reply.status, raw, reply.headers.get("Retry-After", ""))
            document: Json = decode(raw)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise self._unreachable(error) from error
        return document

    async def get(self, resource: Resource[_Shape], namespace: str | None, name: str) -> _Shape:
        return cast("_Shape", await self.request("GET", resource.path(namespace, name)))

    async def find(self, resource: Resource[_Shape], namespace: str | None, name: str) -> _Shape | None:
        """None only when the API server says that the object does not exist."""
        try:
            return await self.get(resource, namespace, name)
        except NotFoundError:
            return None

    async def create(self, resource: Resource[_Shape], obj: _Shape) -> _Shape:
        return cast("_Shape", await self.request("POST", resource.path(obj["metadata"].get("namespace")), obj))

    async def patch(
        self, resource: Resource[_Shape], obj: Object, patch: Mapping[str, object], subresource: str | None = None
    ) -> _Shape:
        """Apply a merge patch to `obj`. It is conditional if it carries a resourceVersion."""
        namespace, name = key_of(obj)
        path = resource.path(namespace or None, name, subresource)
        return cast("_Shape", await self.request("PATCH", path, patch, content_type=MERGE_PATCH))

    async def delete(
        self, resource: Resource[_Shape], obj: Object, *, unchanged: bool = False, grace_seconds: int | None = None
    ) -> _Shape:
        """Delete `obj`, but never a newer object of the same name. With `unchanged`, only at the version given.

        The reply is the object while a finalizer or a grace period still holds it, and otherwise a Status.
        """
        options: Json = {"preconditions": {"uid": obj["metadata"]["uid"]}}
        if unchanged:
            options["preconditions"]["resourceVersion"] = obj["metadata"]["resourceVersion"]
        if grace_seconds is not None:
            options["gracePeriodSeconds"] = grace_seconds
        namespace, name = key_of(obj)
        return cast("_Shape", await self.request("DELETE", resource.path(namespace or None, name), options))

    async def pages(
        self, resource: Resource[_Shape], namespace: str | None = None, **params: str
    ) -> AsyncGenerator[Page[_Shape]]:
        """One consistent list, a page at a time. `params` are the API's own, such as labelSelector."""
        query = {"limit": str(_PAGE_SIZE)} | params
        while True:
            page = await self.request("GET", resource.path(namespace), params=query)
            yield Page(page["items"], int(page["metadata"]["resourceVersion"]))
            if not (token := page["metadata"].get("continue")):
                return
            query = {key: value for key, value in query.items() if key != "resourceVersion"} | {"continue": token}

    async def list(self, resource: Resource[_Shape], namespace: str | None = None, **params: str) -> list[_Shape]:
        return [item async for page in self.pages(resource, namespace, **params) for item in page.items]

    async def watch(
        self, resource: Resource[_Shape], version: int, namespace: str | None = None, **params: str
    ) -> AsyncGenerator[tuple[str, _Shape]]:
        """Events after `version`, bookmarks included. The server may end the stream at any time, without an error."""
        query = params | {
            "watch": "true",
            "resourceVersion": str(version),
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(random.randint(*_WATCH_SECONDS)),
        }
        try:
            async with await self._send("GET", resource.path(namespace), params=query, timeout=_WATCH_TIMEOUT) as reply:
                if reply.status != 200:
                    raise error_for_reply(reply.status, await reply.read(), reply.headers.get("Retry-After", ""))
                self._open_watches.add(reply)
                unfinished = b""
                async for chunk in reply.content.iter_any():
                    *lines, unfinished = (unfinished + chunk).split(b"\n")
                    for line in lines:
                        event = decode(line)
                        if event["type"] == "ERROR":
                            raise error_for_status(event["object"].get("code", 500), event["object"])
                        yield event["type"], event["object"]
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise self._unreachable(error) from error

    async def _send(self, method: str, path: str, *headers: tuple[str, str], **options: Any) -> aiohttp.ClientResponse:
        """A call that failed only for outdated credentials has done nothing, so it is sent again with the new ones."""

        async def send(credentials: Credentials) -> aiohttp.ClientResponse:
            return await self._http.request(
                method,
                self._server + path,
                headers=[*credentials.headers, *headers],
                ssl=credentials.tls,
                server_hostname=self._server_name,
                allow_redirects=False,
                **options,
            )

        used = self._config.recent_credentials()
        try:
            reply = await send(used)
        except aiohttp.ClientConnectionError as error:
            # Behind an https proxy, some releases of Python hide that the certificate was the cause. So always read.
            if self._config.read_again() == used or not isinstance(error, aiohttp.ClientConnectorCertificateError):
                raise
        else:
            if reply.status != HTTPStatus.UNAUTHORIZED or self._config.read_again() == used:
                return reply
            reply.close()
        return await send(self._config.credentials)

    def _unreachable(self, error: Exception) -> UnavailableError:
        cause = _LOGIN_IN_URL.sub("", str(error)) or type(error).__name__
        if isinstance(error, aiohttp.ClientHttpProxyError):
            cause = f"the proxy refused: {error.status} {error.message}"
        return UnavailableError(0, f"no answer from the API server at {self._server}: {cause}")
