"""The Kubernetes resources that Muster uses, and their URL paths."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, TypeVar
from urllib.parse import quote

from ..errors import InvalidError
from .shapes import (
    AllocationPolicy,
    Event,
    Fleet,
    FleetAutoscaler,
    GameServer,
    GameServerSet,
    Lease,
    Node,
    Object,
    Pod,
    Secret,
    Unstructured,
)

_Shape_co = TypeVar("_Shape_co", bound=Object, covariant=True)


@dataclass(frozen=True)
class Resource(Generic[_Shape_co]):
    """One kind of object. The type parameter is the shape that a client returns for it."""

    api_version: str
    kind: str
    plural: str

    def path(self, namespace: str | None = None, name: str | None = None, subresource: str | None = None) -> str:
        """Without a namespace: all namespaces, or a cluster-scoped resource."""
        parts = ["/apis" if "/" in self.api_version else "/api", self.api_version]
        if namespace is not None:
            parts += ["namespaces", _segment(namespace, "namespace")]
        parts.append(self.plural)
        if name is not None:
            parts.append(_segment(name, "name"))
        if subresource is not None:
            parts.append(subresource)
        return "/".join(parts)


def _segment(text: str, field: str) -> str:
    # These would address the whole collection, or its parent.
    if text in ("", ".", ".."):
        raise InvalidError(field, f"{text!r} is not a name")
    return quote(text, safe="")


GAMESERVERS: Resource[GameServer] = Resource("agones.dev/v1", "GameServer", "gameservers")
GAMESERVER_SETS: Resource[GameServerSet] = Resource("agones.dev/v1", "GameServerSet", "gameserversets")
FLEETS: Resource[Fleet] = Resource("agones.dev/v1", "Fleet", "fleets")
FLEET_AUTOSCALERS: Resource[FleetAutoscaler] = Resource(
    "autoscaling.agones.dev/v1", "FleetAutoscaler", "fleetautoscalers"
)
PODS: Resource[Pod] = Resource("v1", "Pod", "pods")
NODES: Resource[Node] = Resource("v1", "Node", "nodes")
EVENTS: Resource[Event] = Resource("v1", "Event", "events")
NAMESPACES: Resource[Unstructured] = Resource("v1", "Namespace", "namespaces")
SERVICE_ACCOUNTS: Resource[Unstructured] = Resource("v1", "ServiceAccount", "serviceaccounts")
LEASES: Resource[Lease] = Resource("coordination.k8s.io/v1", "Lease", "leases")
SECRETS: Resource[Secret] = Resource("v1", "Secret", "secrets")
ALLOCATION_POLICIES: Resource[AllocationPolicy] = Resource(
    "multicluster.agones.dev/v1", "GameServerAllocationPolicy", "gameserverallocationpolicies"
)
ALLOCATIONS: Resource[Unstructured] = Resource(
    "allocation.agones.dev/v1", "GameServerAllocation", "gameserverallocations"
)
