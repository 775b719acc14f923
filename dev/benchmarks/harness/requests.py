"""The two ways to allocate that benchmarks compare."""

import time

import aiohttp
import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import conditional
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.names import FLEET_LABEL, LAST_ALLOCATED_ANNOTATION
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ALLOCATED
from benchmarks.harness.fleet import NAMESPACE
from muster.kube import ApiError, Client


def http_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=60),
        headers={"Content-Type": "application/json"},
        timeout=aiohttp.ClientTimeout(total=30),
    )


def from_fleet(fleet: str) -> Json:
    return {"namespace": NAMESPACE, "gameServerSelectors": [{"matchLabels": {FLEET_LABEL: fleet}}]}


async def allocate(http: aiohttp.ClientSession, url: str, request: Json) -> str:
    async with http.post(f"{url}/gameserverallocation", data=orjson.dumps(request)) as reply:
        body = await reply.read()
    if reply.status != 200:
        raise ApiError(reply.status, body[:200].decode(errors="replace"))
    name: str = orjson.loads(body)["gameServerName"]
    return name


def bare_change(server: GameServer) -> Json:
    annotations = {LAST_ALLOCATED_ANNOTATION: timestamp(time.time(), precise=True)}
    return conditional(server, {"metadata": {"annotations": annotations}, "status": {"state": ALLOCATED}})


async def bare_patch(client: Client, server: GameServer) -> str:
    return name_of(await client.patch(GAMESERVERS, server, bare_change(server)))
