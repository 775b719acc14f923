"""What a caller does over and over: play a match that ends at once or, for the limit, run a bare Pod.

Each returns the uid of what it has used up, since a name may be generated again.
"""

import asyncio
import itertools
from collections import defaultdict

import aiohttp

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS, PODS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer, Pod, PodSpec
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import SHUTDOWN
from benchmarks.harness.fleet import NAMESPACE
from benchmarks.harness.requests import allocate, from_fleet
from muster.kube import ApiError, Cache, Client

_NO_SERVER = 429
_RETRY_SECONDS = 0.1


class Matches:
    def __init__(self, client: Client, http: aiohttp.ClientSession, url: str, fleet: str) -> None:
        self._client = client
        self._http = http
        self._url = url
        self._request = from_fleet(fleet)

    async def play(self) -> str:
        name = await self._server()
        server: GameServer = {"metadata": {"namespace": NAMESPACE, "name": name}}
        # This stands in for the sidecar's write, and is the same under both control planes.
        stored = await self._client.patch(GAMESERVERS, server, {"status": {"state": SHUTDOWN}})
        return stored["metadata"]["uid"]

    async def _server(self) -> str:
        while True:
            try:
                return await allocate(self._http, self._url, self._request)
            except ApiError as error:
                if error.status != _NO_SERVER:
                    raise
            await asyncio.sleep(_RETRY_SECONDS)


class BarePods:
    """Whoever creates this must run the cache `pods`."""

    def __init__(self, client: Client, spec: PodSpec) -> None:
        self.pods = Cache(client, PODS, NAMESPACE, fieldSelector="status.phase=Running")
        self._client = client
        self._spec = spec
        self._numbers = itertools.count()
        self._running: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self.pods.listen(lambda old, new: self._running[name_of(new)].set() if new and not old else None)

    async def play(self) -> str:
        name = f"bare-{next(self._numbers)}"
        wanted: Pod = {"metadata": {"namespace": NAMESPACE, "name": name}, "spec": self._spec}
        pod = await self._client.create(PODS, wanted)
        await self._running[name].wait()
        del self._running[name]
        await self._client.delete(PODS, pod)
        return pod["metadata"]["uid"]
