"""The Kubernetes door: GameServerAllocation, served to the API server as an aggregated API."""

import asyncio
from collections.abc import Callable
from functools import partial

import orjson
import yaml
from aiohttp import web
from aiohttp.typedefs import Handler

from ansible_collections.muster.agones.plugins.module_utils._documents import parse
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import (
    parse_request,
    request_as_json,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import (
    CONTENTION,
    UNALLOCATED,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.fields import as_mapping, as_text
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from ansible_collections.muster.agones.plugins.module_utils._rules.manifests.schema import plain
from ansible_collections.muster.agones.plugins.module_utils._rules.names import VERSION
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ALLOCATED
from muster.allocator.calls import MAX_BODY_BYTES, Allocate, Mode
from muster.allocator.doors.brief_waits import BriefWaits
from muster.allocator.doors.front_proxy import PeerCertificate
from muster.allocator.errors import HTTP_STATUS, AllocationError, Code

_GROUP = "allocation.agones.dev"
_API_VERSION = f"{_GROUP}/v1"
_KIND = "GameServerAllocation"
_RESOURCE = {
    "name": "gameserverallocations",
    "singularName": "gameserverallocation",
    "shortNames": ["gsa"],
    "kind": _KIND,
    "namespaced": True,
    "verbs": ["create"],
}
_VERSION = {"groupVersion": _API_VERSION, "version": "v1"}
_DOCUMENTS: dict[str, Json] = {
    f"/apis/{_GROUP}": {
        "kind": "APIGroup",
        "apiVersion": "v1",
        "name": _GROUP,
        "versions": [_VERSION],
        "preferredVersion": _VERSION,
    },
    f"/apis/{_API_VERSION}": {
        "kind": "APIResourceList",
        "apiVersion": "v1",
        "groupVersion": _API_VERSION,
        "resources": [_RESOURCE],
        # Tells a client that dryRun and Muster's own fields are honoured here, which Agones' API would drop.
        "musterVersion": VERSION,
    },
    "/openapi/v2": {"swagger": "2.0", "info": {"title": _GROUP, "version": "v1"}, "paths": {}},
    "/openapi/v3": {"paths": {}},
}
_STATES = {Code.RESOURCE_EXHAUSTED: UNALLOCATED, Code.NOT_FOUND: UNALLOCATED, Code.ABORTED: CONTENTION}
_REASONS = {
    400: "BadRequest",
    401: "Unauthorized",
    409: "Conflict",
    413: "RequestEntityTooLarge",
    422: "Invalid",
    503: "ServiceUnavailable",
    504: "Timeout",
}


def aggregated_app(allocate: Allocate, is_api_server: Callable[[PeerCertificate | None], bool]) -> web.Application:
    """Only the API server may call this app, because we rely on it to authorise the user."""

    waits = BriefWaits(allocate)

    @web.middleware
    async def authenticate(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not is_api_server(request.get_extra_info("peercert")):
            return _failure(401, "only the Kubernetes API server may call this port")
        return await handler(request)

    async def describe(http: web.Request) -> web.Response:
        return _json(200, _DOCUMENTS[http.path])

    async def no_aggregated_discovery(_http: web.Request) -> web.Response:
        return web.Response(status=406)

    async def create(http: web.Request) -> web.Response:
        warnings: list[str] = []
        try:
            allocation = await _create(http, partial(waits.allocate, warnings.append))
        except web.HTTPRequestEntityTooLarge:
            return _failure(413, f"the body is over the limit of {MAX_BODY_BYTES} bytes")
        except InvalidError as error:
            cause = {"reason": "FieldValueInvalid", "field": error.field, "message": error.problem}
            return _failure(422, f"{_KIND} is invalid: {error}", {"group": _GROUP, "kind": _KIND, "causes": [cause]})
        except AllocationError as error:
            return _failure(HTTP_STATUS[error.code], str(error))
        if http.headers.get("Accept", "").startswith("application/yaml"):
            reply = web.Response(status=201, text=yaml.safe_dump(allocation), content_type="application/yaml")
        else:
            reply = _json(201, allocation)
        if warnings and allocation["status"]["state"] != ALLOCATED:
            reply.headers["Warning"] = f'299 - "{warnings[0]}"'
        return reply

    app = web.Application(client_max_size=MAX_BODY_BYTES, middlewares=[authenticate])
    app.add_routes([web.get(path, describe) for path in _DOCUMENTS])
    app.router.add_get("/apis", no_aggregated_discovery)
    app.router.add_post(f"/apis/{_API_VERSION}/namespaces/{{namespace}}/{_RESOURCE['name']}", create)
    return app


async def _create(http: web.Request, allocate: Allocate) -> Json:
    document = as_mapping(await _decode(http), "body")
    if document.get("kind", _KIND) != _KIND or document.keys() - {"apiVersion", "kind", "metadata", "spec", "status"}:
        # Selectors outside `spec` would be ignored, and the request would then match any server.
        raise InvalidError("spec", f"send a {_KIND}, with its fields under spec")
    request = parse_request(document.get("spec"), http.match_info["namespace"], "spec")
    name = as_text(as_mapping(document.get("metadata"), "metadata").get("name"), "metadata.name")
    mode = Mode.FIND if "findOnly" in http.query else Mode.DRY_RUN if "dryRun" in http.query else Mode.ALLOCATE
    try:
        result = await allocate(request, mode)
        status = {"state": ALLOCATED, **result}
    except AllocationError as error:
        if error.code not in _STATES:
            raise
        status = {"state": _STATES[error.code], "gameServerName": "", "source": ""}
    return {
        "apiVersion": _API_VERSION,
        "kind": _KIND,
        "metadata": {"name": status["gameServerName"] or name, "namespace": request.namespace},
        "spec": request_as_json(request),
        "status": status,
    }


async def _decode(http: web.Request) -> object:
    try:
        body = await http.read()
        return await asyncio.to_thread(_from_yaml, body) if "yaml" in http.content_type else orjson.loads(body)
    except (ValueError, web.RequestPayloadError) as error:
        raise AllocationError(Code.INVALID_ARGUMENT, f"the body is neither JSON nor YAML: {error}"[:500]) from None


def _from_yaml(body: bytes) -> object:
    """The modules' YAML reader limits nesting and anchors, which matters for untrusted input."""
    documents = [each for each in parse(body.decode(), "") if each is not None]
    if len(documents) != 1:
        raise ValueError(f"it has {len(documents)} documents; send one")
    return plain(documents[0])


def _failure(code: int, message: str, details: Json | None = None) -> web.Response:
    reason = _REASONS.get(code, "InternalError")
    status = {
        "kind": "Status",
        "apiVersion": "v1",
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": message,
    }
    return _json(code, status | ({"details": details} if details else {}))


def _json(status: int, document: object) -> web.Response:
    return web.Response(status=status, body=orjson.dumps(document), content_type="application/json")
