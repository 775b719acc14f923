"""The door for requests that other replicas forward to this one."""

import asyncio
import hmac
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from typing import TypeAlias

import orjson
from aiohttp import web

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import AllocationResult
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from muster.allocator.calls import Allocate
from muster.allocator.errors import AllocationError, Code, NotDecidingError
from muster.allocator.peer_protocol import CALL_HEADER, NOT_DECIDING, ROUTE, Reply, decode_call

_REMEMBERED_CALLS = 2048


_Undelivered: TypeAlias = Callable[[str, AllocationResult], Awaitable[None]]


class _Answers:
    """The latest answers to named calls. A follower may disown one just before or after we have sent it."""

    def __init__(self, undelivered: _Undelivered) -> None:
        self._undelivered = undelivered
        # Each has the call's namespace and result, or None once it is disowned.
        self._recent: OrderedDict[str, tuple[str, AllocationResult] | None] = OrderedDict()

    async def note(self, name: str, namespace: str, result: AllocationResult) -> None:
        if name in self._recent:
            await asyncio.shield(self._undelivered(namespace, result))
        else:
            self._keep(name, (namespace, result))

    async def disown(self, name: str) -> None:
        answer = self._recent.get(name)
        self._keep(name, None)
        if answer:
            await asyncio.shield(self._undelivered(*answer))

    def _keep(self, name: str, answer: tuple[str, AllocationResult] | None) -> None:
        self._recent[name] = answer
        if len(self._recent) > _REMEMBERED_CALLS:
            self._recent.popitem(last=False)


def peer_app(token: str, decide: Allocate, undelivered: _Undelivered) -> web.Application:
    answers = _Answers(undelivered)

    def is_peer(http: web.Request) -> bool:
        return hmac.compare_digest(http.headers.get("Authorization", "").encode(errors="replace"), token.encode())

    async def handle(http: web.Request) -> web.Response:
        if not is_peer(http):
            return web.Response(status=403)
        try:
            request, mode = decode_call(await http.read())
            result = await decide(request, mode)
            reply: Reply = {"result": result}
            if name := http.headers.get(CALL_HEADER):
                await answers.note(name, request.namespace, result)
        except NotDecidingError:
            return web.Response(status=NOT_DECIDING)
        except InvalidError as error:
            reply = {"error": {"code": Code.INVALID_ARGUMENT, "message": str(error)}}
        except AllocationError as error:
            reply = {"error": {"code": error.code, "message": str(error)}}
        return web.Response(body=orjson.dumps(reply), content_type="application/json")

    async def disown(http: web.Request) -> web.Response:
        if not is_peer(http):
            return web.Response(status=403)
        if name := http.headers.get(CALL_HEADER):
            await answers.disown(name)
        return web.Response(status=204)

    app = web.Application()
    app.add_routes([web.post(ROUTE, handle), web.delete(ROUTE, disown)])
    return app
