"""Chooses the node or the game that a fault hits: the one that the user named, or else where it hurts most."""

from collections import Counter
from contextlib import suppress

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import NotInstalledError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import key_of, labels_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS, NODES
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.names import FLEET_LABEL
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from muster.kube import Client
from muster.sandbox.faults.request import FaultError, Request


async def node_for(client: Client, request: Request) -> str:
    if request.node:
        if request.node not in (known := [name_of(node) for node in await client.list(NODES)]):
            raise FaultError(f"the sandbox has no node {request.node!r}. It has {len(known)}, such as node-1.")
        return request.node
    servers = await _running(client, request)
    matches = Counter(states.node_of(server) for server in servers if states.is_in_use(server))
    everything = Counter(map(states.node_of, servers))
    return max(sorted(everything), key=lambda node: (matches[node], everything[node]))


async def server_for(client: Client, request: Request) -> GameServer:
    servers = await _running(client, request)
    if request.server and len(servers) > 1:
        raise FaultError(f"several namespaces have a server {request.server!r}: name the namespace.")
    return min(servers, key=lambda server: (not states.is_in_use(server), key_of(server)))


async def _running(client: Client, request: Request) -> list[GameServer]:
    """The servers that the request leaves to choose from. There is at least one."""
    servers = []
    with suppress(NotInstalledError):
        servers = await client.list(GAMESERVERS)
    found = [
        server
        for server in servers
        if (states.is_in_use(server) or states.state_of(server) == states.READY)
        and not states.is_leaving(server)
        and request.namespace in ("", key_of(server)[0])
        and request.server in ("", name_of(server))
        and request.fleet in ("", labels_of(server).get(FLEET_LABEL))
    ]
    if not found:
        wanted = {"the name": request.server, "the fleet": request.fleet, "the namespace": request.namespace}
        which = " and ".join(f"{part} {value!r}" for part, value in wanted.items() if value)
        raise FaultError(f"no server{which and ' with '}{which} is Ready or has a match, so there is nothing to hit.")
    return found
