"""Private. The modules' Kubernetes client: plain dictionaries, paging, and retries that are safe for writes."""

from __future__ import annotations

import json
import random
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, TypeVar, cast
from urllib.parse import urlencode

from .._rules import names
from .._rules.kube.api_errors import (
    ApiError,
    ConflictError,
    ForbiddenError,
    NotFoundError,
    NotInstalledError,
    RejectedError,
    TemporaryError,
    ThrottledError,
    UnavailableError,
    error_for_reply,
)
from .._rules.kube.objects import Json, dig
from .._rules.kube.resources import Resource
from .._rules.kube.shapes import Object
from .connect import resolve
from .decoding import decode
from .transport import PARALLEL_REQUESTS, open_pool

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse

_PAGE_SIZE = 500
_CONNECT_SECONDS = 10
_FIRST_PAUSE_SECONDS = 0.2
_LONGEST_PAUSE_SECONDS = 10
_LONGEST_RETRY_AFTER_SECONDS = 60
_CONFLICT_ATTEMPTS = 20
# The API server adds this to a CRD's real complaint, as if it were a second one.
_UNCHECKED_RULES = re.compile(r", <nil>: Invalid value: \S+ some validation rules were not checked[^\]]*")

_Shape = TypeVar("_Shape", bound=Object)
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Client:
    """`options` are the connection options. With `dry_run`, the API server judges each write and stores none."""

    def __init__(self, options: Json, *, dry_run: bool = False) -> None:
        self._connection = resolve(options)
        self._pool = open_pool(self._connection, options)
        self._timeout: float = options.get("request_timeout") or 30
        self._retries: int = 4 if options.get("request_retries") is None else options["request_retries"]
        self.dry_run = dry_run
        self.lost_a_reply = False
        """Whether some write got no reply, and so may have been stored."""
        self.host = self._connection.host
        self.default_namespace = self._connection.namespace

    def get(self, resource: Resource[_Shape], namespace: str | None, name: str) -> _Shape | None:
        """None only when the API server says that no such object exists."""
        try:
            return cast("_Shape", self.request("GET", resource.path(namespace, name)))
        except NotFoundError:
            return None

    def list(
        self, resource: Resource[_Shape], namespace: str | None, *, labels: str = "", fields: str = ""
    ) -> list[_Shape]:
        """Every match, as of one moment."""
        return [item for page in self.pages(resource, namespace, labels=labels, fields=fields) for item in page]

    def pages(
        self, resource: Resource[_Shape], namespace: str | None, *, labels: str = "", fields: str = ""
    ) -> Iterator[Iterable[_Shape]]:
        query = {"labelSelector": labels, "fieldSelector": fields, "limit": str(_PAGE_SIZE)}
        kind = {"apiVersion": resource.api_version, "kind": resource.kind}
        while True:
            page = self.request("GET", resource.path(namespace), query=query)
            if "items" not in page:
                raise ApiError(0, f"{self.host} did not answer with a list of {resource.plural}. Check host and proxy.")
            yield [cast("_Shape", kind | item) for item in page["items"] or ()]
            query["continue"] = dig(page, "metadata", "continue")
            if not query["continue"]:
                return

    def create(
        self, resource: Resource[_Shape], namespace: str | None, body: Mapping[str, object], *, dry_run: bool = False
    ) -> _Shape:
        """Unknown fields are refused."""
        created = self.request(
            "POST",
            resource.path(namespace),
            body,
            query={"fieldValidation": "Strict"},
            dry_run=dry_run,
            repeatable=bool(dig(body, "metadata", "name")),
        )
        return cast("_Shape", created)

    def patch(
        self,
        resource: Resource[_Shape],
        namespace: str | None,
        name: str,
        patch: Mapping[str, object],
        *,
        subresource: str | None = None,
        dry_run: bool = False,
        strict: bool = False,
    ) -> _Shape:
        """A JSON merge patch, which has the same effect when it is sent twice."""
        patched = self.request(
            "PATCH",
            resource.path(namespace, name, subresource),
            patch,
            query={"fieldValidation": "Strict" if strict else ""},
            content_type="application/merge-patch+json",
            dry_run=dry_run,
        )
        return cast("_Shape", patched)

    def delete(
        self,
        resource: Resource[Object],
        namespace: str | None,
        name: str,
        *,
        preconditions: Mapping[str, str] | None = None,
        propagation: str = "Background",
    ) -> bool:
        """Whether there was anything to delete. `preconditions` may hold `uid` and `resourceVersion`."""
        # A DELETE with a body takes its options from the body alone.
        body = {"propagationPolicy": propagation, "preconditions": preconditions, "dryRun": ["All"] * self.dry_run}
        try:
            self.request("DELETE", resource.path(namespace, name), body)
        except NotFoundError as error:
            return error.maybe_written
        except ConflictError as error:
            # With a uid as the only condition, a conflict means that the object is gone and another has its name.
            if not (error.maybe_written and set(preconditions or ()) == {"uid"}):
                raise
        return True

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: dict[str, str] | None = None,
        content_type: str = "application/json",
        dry_run: bool = False,
        repeatable: bool = True,
    ) -> Json:
        """A write that may have been stored is sent again only if `repeatable`; any later error says so."""
        dry_run = method != "GET" and (dry_run or self.dry_run)
        parameters = {key: value for key, value in (query or {}).items() if value}
        if dry_run:
            parameters["dryRun"] = "All"
        target = f"{path}?{urlencode(parameters)}" if parameters else path
        payload = None if body is None else json.dumps(body, separators=(",", ":")).encode()
        maybe_written = False
        attempt = 0
        while True:
            try:
                return self._send(method, target, payload, content_type)
            except ApiError as error:
                maybe_written |= error.maybe_written and method != "GET" and not dry_run
                error.maybe_written = maybe_written
                if maybe_written:
                    self.lost_a_reply = True
                if not isinstance(error, TemporaryError) or attempt >= self._retries:
                    raise
                if maybe_written and not repeatable:
                    raise
                time.sleep(_pause(attempt, error))
                attempt += 1

    def read_text(self, path: str, query: dict[str, str]) -> str:
        """For what is not JSON, such as a log. It is tried only once."""
        reply = self._exchange("GET", f"{path}?{urlencode(query)}", None, "application/json")
        if reply.status != 200:
            raise error_for_reply(reply.status, reply.data)
        return reply.data.decode(errors="replace")

    def _exchange(self, method: str, target: str, payload: bytes | None, content_type: str) -> BaseHTTPResponse:
        from urllib3 import HTTPHeaderDict, Timeout, exceptions

        headers = HTTPHeaderDict(
            {"Accept": "application/json", "Content-Type": content_type, "User-Agent": f"muster/{names.VERSION}"}
        )
        headers.extend(self._connection.identity_headers())
        timeout = Timeout(connect=min(_CONNECT_SECONDS, self._timeout), read=self._timeout)
        try:
            return self._pool.request(
                method, self.host + target, body=payload, headers=headers, timeout=timeout, redirect=False
            )
        except exceptions.HTTPError as cause:
            if "CERTIFICATE_VERIFY_FAILED" in str(cause):
                raise ApiError(0, f"Cannot trust the API server at {self.host}: {cause}. Check ca_cert.") from None
            error = UnavailableError(0, f"Cannot reach the API server at {self.host}: {cause.__cause__ or cause}")
            error.maybe_written = not isinstance(cause, exceptions.ConnectTimeoutError)
            raise error from None

    def _send(self, method: str, target: str, payload: bytes | None, content_type: str) -> Json:
        reply = self._exchange(method, target, payload, content_type)
        if 200 <= reply.status < 300 and (body := decode(reply.data)) is not None:
            return body
        refusal = error_for_reply(reply.status, reply.data, reply.headers.get("Retry-After", ""))
        if isinstance(refusal, NotInstalledError):
            raise self._not_served(target.partition("?")[0])
        raise _with_advice(refusal, self.host)

    def _not_served(self, path: str) -> ApiError:
        # Any web server can say 404. Only a real API server's means that a kind is not installed.
        if path == "/version" or "gitVersion" not in self.request("GET", "/version"):
            return ApiError(404, f"{self.host} is not a Kubernetes API server. Check host and proxy.")
        advice = " Install Muster (role muster.agones.control_plane) or Agones." if "agones.dev/" in path else ""
        return NotInstalledError(404, f"The cluster does not serve {path}: its CRD is not installed.{advice}")


def _pause(attempt: int, error: ApiError) -> float:
    doubled: float = min(_FIRST_PAUSE_SECONDS * 2 ** min(attempt, 10), _LONGEST_PAUSE_SECONDS)
    # The jitter comes last, or all clients that have reached a limit would retry in step.
    return max(doubled, min(error.retry_after, _LONGEST_RETRY_AFTER_SECONDS)) * random.uniform(1, 1.25)


def _with_advice(error: ApiError, host: str) -> ApiError:
    if error.status == 401:
        advice = "They may have expired; check the kubeconfig's user, or api_key."
        return error.reworded(f"The API server at {host} did not accept the credentials (401). {advice}")
    if isinstance(error, ForbiddenError):
        advice = " Grant that right, or use other credentials." if " cannot " in str(error) else ""
        return error.reworded(f"Forbidden (403): {error}.{advice}")
    if isinstance(error, RejectedError):
        return error.reworded(_UNCHECKED_RULES.sub("", str(error)))
    if isinstance(error, NotFoundError | ConflictError):
        return error
    explained = error.reworded(f"The API server at {host} answered {error.status}: {error}")
    # Such a reply may come from a proxy that has passed the request on.
    explained.maybe_written = not isinstance(error, ThrottledError)
    return explained


def retry_conflicts(read_and_write: Callable[[], _Result]) -> _Result:
    """Calls it again while another writer comes first."""
    for attempt in range(_CONFLICT_ATTEMPTS - 1):
        try:
            return read_and_write()
        except ConflictError:
            time.sleep(random.uniform(0, 0.02 * attempt))
    return read_and_write()


def in_parallel(call: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
    """Results in order. The first failure is raised once the calls under way have ended; the rest never start."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(PARALLEL_REQUESTS) as threads:
        return list(threads.map(call, items))
