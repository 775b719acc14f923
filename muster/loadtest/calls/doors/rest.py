"""The allocator's REST route."""

import ssl
from http import HTTPStatus

import orjson
from locust.contrib.fasthttp import FastHttpSession
from locust.event import EventHook

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import NO_SERVER
from muster.loadtest.calls.doors.request import Reply, Request
from muster.loadtest.recording.evidence import Outcome
from muster.loadtest.settings import CALL_TIMEOUT_SECONDS

_RESOURCE_EXHAUSTED = 8


class RestDoor:
    def __init__(self, request: Request, host: str, tls: ssl.SSLContext | None) -> None:
        self._request = request
        self._http = FastHttpSession(
            host,
            # Locust's own timing is discarded, because we time each call from when it was due.
            EventHook(),
            None,
            insecure=False,
            ssl_context_factory=(lambda **_: tls) if tls else None,
            network_timeout=CALL_TIMEOUT_SECONDS,
            connection_timeout=CALL_TIMEOUT_SECONDS,
        )

    def allocate(self, ticket: str) -> Reply:
        with self._http.post(
            "/gameserverallocation",
            data=orjson.dumps(self._request.for_allocator(ticket)).decode(),
            headers={"Content-Type": "application/json", "Accept-Encoding": "identity"},
            allow_redirects=False,
            catch_response=True,
        ) as reply:
            broken = reply.request_meta["exception"]
            body = _json_object(reply.content) if reply.request_meta["response_length"] else {}
            status = reply.status_code
        server = body.get("gameServerName")
        if status == HTTPStatus.OK and server and isinstance(server, str):
            return Reply(Outcome.ALLOCATED, server)
        # A proxy's rate limit is a 429 too, but says nothing of capacity.
        is_exhausted = status == HTTPStatus.TOO_MANY_REQUESTS and body.get("code") == _RESOURCE_EXHAUSTED
        if is_exhausted or str(body.get("message")).endswith(NO_SERVER):
            return Reply(Outcome.REFUSED)
        if status:
            return Reply.failure(f"HTTP {status}: {body.get('message', 'no gameServerName in the reply')}")
        return Reply.failure(f"{type(broken).__name__}: {broken}")


def _json_object(content: bytes | None) -> dict[str, object]:
    try:
        body = orjson.loads(content or b"")
    except orjson.JSONDecodeError:
        return {}
    return body if isinstance(body, dict) else {}
