"""The door for requests that other replicas forward to this one."""

import hmac

import orjson
from aiohttp import web

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from muster.allocator.calls import Allocate
from muster.allocator.errors import AllocationError, Code, NotDecidingError
from muster.allocator.peer_protocol import NOT_DECIDING, ROUTE, Reply, decode_call


def peer_app(token: str, decide: Allocate) -> web.Application:
    async def handle(http: web.Request) -> web.Response:
        if not hmac.compare_digest(http.headers.get("Authorization", "").encode(errors="replace"), token.encode()):
            return web.Response(status=403)
        try:
            reply: Reply = {"result": await decide(*decode_call(await http.read()))}
        except NotDecidingError:
            return web.Response(status=NOT_DECIDING)
        except InvalidError as error:
            reply = {"error": {"code": Code.INVALID_ARGUMENT, "message": str(error)}}
        except AllocationError as error:
            reply = {"error": {"code": error.code, "message": str(error)}}
        return web.Response(body=orjson.dumps(reply), content_type="application/json")

    app = web.Application()
    app.router.add_post(ROUTE, handle)
    return app
