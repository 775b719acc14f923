"""The REST door: POST /gameserverallocation, in protobuf's JSON form."""

import orjson
from aiohttp import web

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import parse_request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import AllocationResult
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from muster.allocator.calls import MAX_BODY_BYTES, Allocate, Mode
from muster.allocator.errors import HTTP_STATUS, AllocationError, Code
from muster.allocator.repeats import parsing_once

ROUTE = "/gameserverallocation"


def rest_app(allocate: Allocate, unallocated: Code) -> web.Application:
    async def handle(http: web.Request) -> web.Response:
        try:
            if http.path != ROUTE:
                raise AllocationError(Code.NOT_FOUND, f"no such route; use POST {ROUTE}")
            if http.method != "POST":
                raise AllocationError(Code.UNIMPLEMENTED, f"use POST {ROUTE}")
            return _reply(200, _wire_form(await allocate(_request_in(await http.read()), Mode.ALLOCATE)))
        except web.HTTPRequestEntityTooLarge:
            return _refusal(Code.INVALID_ARGUMENT, f"the body is over the limit of {MAX_BODY_BYTES} bytes", 413)
        except (InvalidError, web.RequestPayloadError) as error:
            return _refusal(Code.INVALID_ARGUMENT, str(error))
        except AllocationError as error:
            return _refusal(unallocated if error.code == Code.RESOURCE_EXHAUSTED else error.code, str(error))

    app = web.Application(client_max_size=MAX_BODY_BYTES)
    app.router.add_route("*", "/{path:.*}", handle)
    return app


@parsing_once
def _request_in(body: bytes) -> Request:
    try:
        return parse_request(orjson.loads(body or b"{}"))
    except orjson.JSONDecodeError as error:
        raise InvalidError("", f"the body is not JSON: {error}") from None


def _wire_form(result: AllocationResult) -> dict[str, object]:
    """Protobuf's JSON spells 64-bit numbers as text."""
    counters = {key: {name: str(number) for name, number in entry.items()} for key, entry in result["counters"].items()}
    lists = {key: {**entry, "capacity": str(entry["capacity"])} for key, entry in result["lists"].items()}
    return {**result, "counters": counters, "lists": lists}


def _refusal(code: Code, message: str, status: int | None = None) -> web.Response:
    return _reply(status or HTTP_STATUS[code], {"code": code, "message": message, "details": []})


def _reply(status: int, document: object) -> web.Response:
    return web.Response(status=status, body=orjson.dumps(document), content_type="application/json")
