"""Calls to the API server. Nothing here retries: only the caller knows whether that is safe."""

import random
import time
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass
from types import TracebackType
from typing import Generic, Self, TypeVar, cast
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
from muster.kube.config import Config
from muster.kube.decoding import decode

MERGE_PATCH = "application/merge-patch+json"

_PAGE_SIZE = 500
_TOKEN_REREAD_SECONDS = 60
# A healthy watch may be silent. We ask the server to end it after this long, and one that does not end is dead.
_WATCH_SECONDS = (18, 24)
_WATCH_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=29)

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
        self._identity_headers: list[tuple[str, str]] = []
        self._token_read_at = -float("inf")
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
        config, name = self._config, self._name
        return aiohttp.ClientSession(
            # Callers bound their own concurrency; a shared bound would let a burst starve a Lease's renewal.
            connector=aiohttp.TCPConnector(ssl=config.tls, limit=0, keepalive_timeout=60),
            headers={"User-Agent": f"{name}/{VERSION}", "Accept": "application/json", "Accept-Encoding": "identity"},
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=config.connection.proxy,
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
            async with self._http.request(
                method,
                self._server + path,
                data=None if body is None else orjson.dumps(body),
                params=params,
                headers=[*self._identity(), ("Content-Type", content_type)],
                server_hostname=self._server_name,
                timeout=self._timeout,
                allow_redirects=False,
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
        url = self._server + resource.path(namespace)
        try:
            async with self._http.get(
                url, params=query, headers=self._identity(), server_hostname=self._server_name, timeout=_WATCH_TIMEOUT
            ) as reply:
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

    def _identity(self) -> Sequence[tuple[str, str]]:
        # The kubelet rotates a Pod's token.
        if time.monotonic() - self._token_read_at > _TOKEN_REREAD_SECONDS:
            self._identity_headers = self._config.connection.identity_headers()
            self._token_read_at = time.monotonic()
        return self._identity_headers

    def _unreachable(self, error: Exception) -> UnavailableError:
        cause = str(error) or type(error).__name__
        return UnavailableError(0, f"no answer from the API server at {self._server}: {cause}")
