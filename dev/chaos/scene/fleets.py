"""The fleets of a run, and how their operator changes the measured one."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._rules.kube import shapes
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, dig, name_of, version_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEETS,
    GAMESERVERS,
    NAMESPACES,
    PODS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import (
    CLAIM_SECONDS_ANNOTATION,
    FLEET_LABEL,
    HOSTNAME_LABEL,
)
from chaos.audit.evidence import CAPACITY, CLAIM_SECONDS, SEATS, Ending
from chaos.faults.schedule import MAX_REPLICAS
from muster.kube import Client
from muster.sandbox.faults.patience import insisting

NODES = 10
# No fault hits this node, so that the bystander always has servers.
SPARED_NODE = f"node-{NODES}"
PROCESS_NODE, PROCESS_TAINT = "process-1", "chaos/real-games"
# There are far fewer default ports than servers, so each is in use on several nodes at once and is often reused.
PORT_RANGES = {"default": (7000, 7019), "side": (7100, 7199)}
SIDE_IMAGE = "example.com/side:1"
# A real game is unhealthy after this long without a ping.
HEALTH_PERIOD_SECONDS, HEALTH_FAILURES = 3, 3

_GAME = Path(__file__).parents[3] / "examples/arena.py"
_COUNTS = ("replicas", "readyReplicas", "allocatedReplicas", "totalAllocations")


@dataclass(frozen=True)
class Fleet:
    namespace: str
    name: str
    replicas: int

    @property
    def selector(self) -> Json:
        return {"matchLabels": {FLEET_LABEL: self.name}}

    @property
    def reference(self) -> shapes.Fleet:
        return {"metadata": {"namespace": self.namespace, "name": self.name}}


MEASURED = Fleet("default", "chaos", MAX_REPLICAS)
SHARED_FLEET = Fleet("default", "shared", 6)
REAL = Fleet("default", "real", 2)
BYSTANDER = Fleet("bystander", "bystander", 6)
BROKEN = Fleet("broken", "broken", 8)
AUDITED = (MEASURED, SHARED_FLEET, REAL, BYSTANDER)
AUDITED_NAMESPACES = sorted({fleet.namespace for fleet in AUDITED})


class Fleets:
    first_size = sum(fleet.replicas for fleet in AUDITED)

    def __init__(self, client: Client) -> None:
        self._client = client
        self._build = 1

    async def create(self) -> int:
        """Create the fleets, and return an etcd revision from before them."""
        for fleet in (BYSTANDER, BROKEN):
            namespace = await self._client.request("POST", NAMESPACES.path(), {"metadata": {"name": fleet.namespace}})
        specs = {
            MEASURED: self._measured_spec(),
            SHARED_FLEET: _spec(SIDE_IMAGE, "side") | {"lists": {SEATS: {"capacity": CAPACITY}}},
            REAL: _real_spec(),
            BYSTANDER: _spec(SIDE_IMAGE, "side", nodeSelector={HOSTNAME_LABEL: SPARED_NODE}),
            BROKEN: _spec(SIDE_IMAGE, "side"),
        }
        for fleet, spec in specs.items():
            manifest: Json = {"apiVersion": FLEETS.api_version, "kind": FLEETS.kind, **fleet.reference}
            manifest["spec"] = {"replicas": fleet.replicas, "template": {"spec": spec}}
            if fleet is MEASURED:
                manifest["spec"]["template"]["metadata"] = {
                    "annotations": {CLAIM_SECONDS_ANNOTATION: str(CLAIM_SECONDS)}
                }
            await self._client.request("POST", FLEETS.path(fleet.namespace), manifest)
        return int(namespace["metadata"]["resourceVersion"])

    async def change(self, replicas: int, *, roll: bool) -> None:
        self._build += roll
        patch = {"spec": {"replicas": replicas} | ({"template": {"spec": self._measured_spec()}} if roll else {})}
        await insisting(lambda: self._client.patch(FLEETS, MEASURED.reference, patch))

    async def ending(self) -> Ending:
        client = self._client
        fleets = [await insisting(partial(client.get, FLEETS, fleet.namespace, fleet.name)) for fleet in AUDITED]
        audited = {"fieldSelector": f"metadata.namespace!={BROKEN.namespace}"}
        pods = await insisting(lambda: client.list(PODS, None, **audited))
        servers = await insisting(lambda: client.request("GET", GAMESERVERS.path(), params=audited))
        return Ending(
            replicas=sum(fleet["spec"]["replicas"] for fleet in fleets),
            status={count: sum(dig(fleet, "status", count) or 0 for fleet in fleets) for count in _COUNTS},
            servers={name_of(server): version_of(server) for server in servers["items"]},
            pods=frozenset(map(name_of, pods)),
            revision=int(servers["metadata"]["resourceVersion"]),
        )

    def _measured_spec(self) -> Json:
        return _spec(f"example.com/arena:{self._build}", "default")


def _spec(image: str, port_range: str, **pod_spec: object) -> Json:
    return {
        "ports": [{"name": "game", "containerPort": 7777, "range": port_range}],
        "template": {"spec": {"containers": [{"name": "game", "image": image}], **pod_spec}},
    }


def _real_spec() -> Json:
    game = {
        "name": "game",
        "image": SIDE_IMAGE,
        "command": ["python3", str(_GAME), "--address=$(POD_IP)", "--port=7777"],
        "env": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
    }
    spec = _spec(
        SIDE_IMAGE,
        "side",
        containers=[game],
        nodeSelector={HOSTNAME_LABEL: PROCESS_NODE},
        tolerations=[{"key": PROCESS_TAINT, "operator": "Exists"}],
    )
    return spec | {"health": {"periodSeconds": HEALTH_PERIOD_SECONDS, "failureThreshold": HEALTH_FAILURES}}
