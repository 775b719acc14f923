"""The SDK over REST, with the watch as a stream of lines or a WebSocket."""

import codecs
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial

import orjson
from aiohttp import WSMsgType, web
from aiohttp.typedefs import Handler
from google.protobuf.json_format import ParseDict, ParseError
from google.protobuf.message import Message
from grpclib.const import Status
from grpclib.exceptions import GRPCError

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.fields import as_mapping, shown
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from muster.service.grpc import too_large
from muster.service.runtime import running
from muster.sidecar.doors.errors import MAX_REQUEST_BYTES, status_of
from muster.sidecar.doors.methods import Method
from muster.sidecar.doors.traffic import SMALL_BYTES, Traffic
from muster.sidecar.health import Health
from muster.sidecar.messages import as_json
from muster.sidecar.proto.stable_pb2 import GameServer
from muster.sidecar.stores.store import Store
from muster.sidecar.stores.watcher import Watcher

_ROUTES = {
    "Ready": ("POST", "/ready"),
    "Allocate": ("POST", "/allocate"),
    "Shutdown": ("POST", "/shutdown"),
    "Reserve": ("POST", "/reserve"),
    "GetGameServer": ("GET", "/gameserver"),
    "SetLabel": ("PUT", "/metadata/label"),
    "SetAnnotation": ("PUT", "/metadata/annotation"),
    "GetCounter": ("GET", "/v1beta1/counters/{name}"),
    "UpdateCounter": ("PATCH", "/v1beta1/counters/{name}"),
    "GetList": ("GET", "/v1beta1/lists/{name}"),
    "UpdateList": ("PATCH", "/v1beta1/lists/{name}"),
    "AddListValue": ("POST", "/v1beta1/lists/{name}:addValue"),
    "RemoveListValue": ("POST", "/v1beta1/lists/{name}:removeValue"),
    "PlayerConnect": ("POST", "/alpha/player/connect"),
    "PlayerDisconnect": ("POST", "/alpha/player/disconnect"),
    "SetPlayerCapacity": ("PUT", "/alpha/player/capacity"),
    "GetPlayerCapacity": ("GET", "/alpha/player/capacity"),
    "GetPlayerCount": ("GET", "/alpha/player/count"),
    "IsPlayerConnected": ("GET", "/alpha/player/connected/{playerID:[^/]+}"),
    "GetConnectedPlayers": ("GET", "/alpha/player/connected"),
}
_HTTP_STATUS = {
    Status.INVALID_ARGUMENT: 400,
    Status.NOT_FOUND: 404,
    Status.RESOURCE_EXHAUSTED: 429,
    Status.UNIMPLEMENTED: 501,
}
_MAX_PING_LENGTH = 4096


def rest_app(methods: Mapping[str, Method], store: Store, health: Health) -> web.Application:
    traffic = Traffic()

    @web.middleware
    async def connection(request: web.Request, handler: Handler) -> web.StreamResponse:
        if (transport := request.transport) is None:
            return web.Response(status=408)  # The game has gone already.
        with traffic.connection(transport):
            try:
                return await handler(request)
            except* TimeoutError:
                # The call had stalled, and its room was needed. An orderly close would wait for the game to read.
                transport.abort()
        return web.Response(status=408)

    app = web.Application(middlewares=[connection, _errors], handler_args={"read_bufsize": SMALL_BYTES})
    for name, method in methods.items():
        app.router.add_route(*_ROUTES[name], partial(_answer, name, method, store, traffic))
    app.router.add_route("POST", "/health", partial(_pings, health, traffic))
    app.router.add_route("GET", "/watch/gameserver", partial(_watch, store, traffic))
    return app


@web.middleware
async def _errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    status = None
    try:
        return await handler(request)
    except GRPCError as failure:
        # Keeping the error itself would tie it to this frame, and so keep the request until the next collection.
        error = GRPCError(failure.status, failure.message)
    except InvalidError as failure:
        error = status_of(failure)
    except web.RequestPayloadError:
        error = GRPCError(Status.INVALID_ARGUMENT, "the body does not match its Content-Encoding or length")
    except web.HTTPRequestEntityTooLarge:
        error, status = too_large(MAX_REQUEST_BYTES, Status.RESOURCE_EXHAUSTED), 413
    except web.HTTPNotFound:
        error = GRPCError(Status.NOT_FOUND, f"there is no route {shown(request.path)}")
    except web.HTTPMethodNotAllowed as failure:
        error = GRPCError(Status.UNIMPLEMENTED, f"this route takes {' or '.join(sorted(failure.allowed_methods))}")
    message = (error.message or "").encode(errors="backslashreplace").decode()
    body: Json = {"code": error.status.value, "message": message, "details": []}
    return _reply(body, status or _HTTP_STATUS.get(error.status, 500))


def _reply(document: Json, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(document), status=status, content_type="application/json")


async def _answer(
    name: str, method: Method, store: Store, traffic: Traffic, request: web.Request
) -> web.StreamResponse:
    with traffic.call(), traffic.request() as admit:
        message = _parsed(await _body(request, admit), name, method, request.match_info)
        size = store.size if method.has_large_reply else 0
        async with traffic.replies.take(size):
            reply = _reply(as_json(await method.call(message)))
            with suppress(ConnectionError):
                await reply.prepare(request)
                await reply.write_eof()
    # An idle connection keeps its last reply.
    reply.body = None
    return reply


async def _body(request: web.Request, admit: Callable[[int], None]) -> bytes:
    """Unlike `request.read`, this leaves no copy with the connection."""
    body = bytearray()
    async for chunk in request.content.iter_any():
        body += chunk
        if (size := max(len(body), request.content_length or 0)) > MAX_REQUEST_BYTES:
            raise web.HTTPRequestEntityTooLarge(MAX_REQUEST_BYTES, size)
        admit(size)
    return bytes(body)


def _parsed(body: bytes, name: str, method: Method, from_path: Mapping[str, str]) -> Message:
    try:
        fields = as_mapping(orjson.loads(body.strip() or b"{}"), "body") | dict(from_path)
        return ParseDict(_as_request(name, fields), method.request_type(), ignore_unknown_fields=True)
    except orjson.JSONDecodeError as error:
        raise InvalidError("body", f"is not valid JSON: {error}") from None
    except (ParseError, RecursionError) as error:
        raise InvalidError("body", str(error)[:200]) from None


def _as_request(name: str, fields: Json) -> Json:
    """Two routes take only a part of their request message as the body."""
    if name == "UpdateCounter":
        return {"counterUpdateRequest": fields}
    if name == "UpdateList":
        return {"list": fields, "update_mask": ",".join(fields.keys() & {"capacity", "values"}) or None}
    return fields


async def _pings(health: Health, traffic: Traffic, request: web.Request) -> web.Response:
    """Each JSON object is a ping as soon as it arrives, since a game may keep one request open."""
    text, decoder, parser = "", codecs.getincrementaldecoder("utf-8")("replace"), json.JSONDecoder()
    is_empty = True
    async with traffic.health_stream() as pinged:
        async for chunk in request.content.iter_chunked(_MAX_PING_LENGTH):
            text = (text + decoder.decode(chunk)).lstrip()
            with suppress(ValueError, RecursionError):  # the rest of it may yet come
                while text.startswith("{"):
                    text = text[parser.raw_decode(text)[1] :].lstrip()
                    is_empty = False
                    pinged()
                    health.ping()
            if len(text) > _MAX_PING_LENGTH:
                break
    if text:
        raise InvalidError("body", f"must be JSON objects of at most {_MAX_PING_LENGTH} characters; send {{}}")
    if is_empty:
        health.ping()
    return _reply({})


async def _watch(store: Store, traffic: Traffic, request: web.Request) -> web.StreamResponse:
    socket = web.WebSocketResponse(compress=False, max_msg_size=SMALL_BYTES, writer_limit=SMALL_BYTES, timeout=1)
    with store.watching() as watcher:
        if socket.can_prepare(request):
            await socket.prepare(request)
            async with running(_send_events(watcher, socket, traffic)):
                # Reading is what answers pings and notices a close.
                async for _ignored in socket:
                    pass
            return socket
        lines = web.StreamResponse(headers={"Content-Type": "application/json"})
        await lines.prepare(request)
        with suppress(ConnectionError):
            await traffic.send_updates(watcher, partial(_send_line, lines, request))
        return lines


async def _send_line(lines: web.StreamResponse, request: web.Request, update: bytes) -> None:
    await lines.write(_event(update) + b"\n")
    await request.writer.drain()


async def _send_events(watcher: Watcher, socket: web.WebSocketResponse, traffic: Traffic) -> None:
    with suppress(ConnectionError):
        await traffic.send_updates(watcher, lambda update: socket.send_frame(_event(update), WSMsgType.TEXT))
    await socket.close()


@lru_cache(maxsize=1)
def _event(update: bytes) -> bytes:
    return orjson.dumps({"result": as_json(GameServer.FromString(update))})
