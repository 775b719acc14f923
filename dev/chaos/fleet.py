"""The fleet under test, as its operator changes it."""

from ansible_collections.muster.agones.plugins.module_utils._rules.kube import shapes
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, name_of, version_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS, PODS
from chaos.audit.evidence import Ending
from chaos.faults.schedule import MAX_REPLICAS
from chaos.patience import insisting
from muster.kube import Client

NAMESPACE, NAME = "default", "chaos"
# There are far fewer ports than servers, so each port is in use on several nodes at once and is often reused.
NODES, PORTS = 10, (7000, 7019)

_COUNTS = ("replicas", "readyReplicas", "allocatedReplicas", "totalAllocations")


class Fleet:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._build = 1

    async def create(self) -> int:
        """Create the fleet, and return the etcd revision that stored it."""
        manifest: shapes.Fleet = {
            "apiVersion": FLEETS.api_version,
            "kind": FLEETS.kind,
            "metadata": {"namespace": NAMESPACE, "name": NAME},
            "spec": {"replicas": MAX_REPLICAS, "template": self._template()},
        }
        return version_of(await self._client.create(FLEETS, manifest))

    async def change(self, replicas: int, *, roll: bool) -> None:
        self._build += roll
        patch = {"spec": {"replicas": replicas} | ({"template": self._template()} if roll else {})}
        fleet: shapes.Fleet = {"metadata": {"namespace": NAMESPACE, "name": NAME}}
        await insisting(lambda: self._client.patch(FLEETS, fleet, patch))

    async def ending(self) -> Ending:
        fleet = await insisting(lambda: self._client.get(FLEETS, NAMESPACE, NAME))
        pods = await insisting(lambda: self._client.list(PODS, NAMESPACE))
        servers = await insisting(lambda: self._client.request("GET", GAMESERVERS.path(NAMESPACE)))
        return Ending(
            replicas=fleet["spec"]["replicas"],
            status={count: dig(fleet, "status", count) or 0 for count in _COUNTS},
            servers={name_of(server): version_of(server) for server in servers["items"]},
            pods=frozenset(map(name_of, pods)),
            revision=int(servers["metadata"]["resourceVersion"]),
        )

    def _template(self) -> shapes.GameServerTemplate:
        pod: shapes.PodTemplate = {
            "spec": {"containers": [{"name": "game", "image": f"example.com/arena:{self._build}"}]}
        }
        return {"spec": {"ports": [{"name": "game", "containerPort": 7777}], "template": pod}}
