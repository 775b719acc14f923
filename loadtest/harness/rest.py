"""The allocator's REST route."""

from http import HTTPStatus

import orjson
from locust import User
from locust.contrib.fasthttp import FastHttpSession

from ansible_collections.muster.agones.plugins.module_utils._rules.names import FLEET_LABEL
from ansible_collections.muster.agones.plugins.module_utils._rules.objects import Json
from loadtest.harness.evidence import TICKET_ANNOTATION, Outcome
from loadtest.harness.settings import CALL_TIMEOUT_SECONDS, Settings

_RESOURCE_EXHAUSTED = 8


class RestDoor:
    """One user's connection to one allocator. Each call goes into Locust's statistics."""

    def __init__(self, user: User, host: str, settings: Settings) -> None:
        self._selection = {
            "namespace": settings.namespace,
            "gameServerSelectors": [{"matchLabels": {FLEET_LABEL: settings.fleet}}],
        }
        self._http = FastHttpSession(
            host,
            user.environment.events.request,
            user,
            insecure=False,
            ssl_context_factory=(lambda **_: settings.tls) if settings.tls else None,
            network_timeout=CALL_TIMEOUT_SECONDS,
            connection_timeout=CALL_TIMEOUT_SECONDS,
        )

    def allocate(self, ticket: str) -> tuple[Outcome, str]:
        with self._http.post(
            "/gameserverallocation",
            name="allocate",
            data=orjson.dumps(self._selection | {"metadata": {"annotations": {TICKET_ANNOTATION: ticket}}}).decode(),
            headers={"Content-Type": "application/json", "Accept-Encoding": "identity"},
            allow_redirects=False,
            catch_response=True,
        ) as reply:
            broken = reply.request_meta["exception"]
            body = _json_object(reply.content) if reply.request_meta["response_length"] else {}
            server = body.get("gameServerName")
            if reply.status_code == HTTPStatus.OK and server and isinstance(server, str):
                return Outcome.ALLOCATED, server
            # A proxy's rate limit is a 429 too, but says nothing of capacity.
            if reply.status_code == HTTPStatus.TOO_MANY_REQUESTS and body.get("code") == _RESOURCE_EXHAUSTED:
                reply.request_meta["name"] = "allocate (no capacity)"
                reply.success()
                return Outcome.REFUSED, ""
            if "message" in body:
                reply.failure(f"HTTP {reply.status_code}: {str(body['message'])[:200]}")
            else:
                reply.failure(broken or f"HTTP {reply.status_code} without a gameServerName")
            return Outcome.FAILED, ""


def _json_object(content: bytes | None) -> Json:
    try:
        body = orjson.loads(content or b"")
    except orjson.JSONDecodeError:
        return {}
    return body if isinstance(body, dict) else {}
