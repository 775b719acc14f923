"""The Kubernetes resources that Muster uses, and their URL paths."""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import quote

from ..errors import InvalidError


@dataclass(frozen=True)
class Resource:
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


GAMESERVERS = Resource("agones.dev/v1", "GameServer", "gameservers")
GAMESERVER_SETS = Resource("agones.dev/v1", "GameServerSet", "gameserversets")
FLEETS = Resource("agones.dev/v1", "Fleet", "fleets")
FLEET_AUTOSCALERS = Resource("autoscaling.agones.dev/v1", "FleetAutoscaler", "fleetautoscalers")
PODS = Resource("v1", "Pod", "pods")
NODES = Resource("v1", "Node", "nodes")
EVENTS = Resource("v1", "Event", "events")
NAMESPACES = Resource("v1", "Namespace", "namespaces")
LEASES = Resource("coordination.k8s.io/v1", "Lease", "leases")
SECRETS = Resource("v1", "Secret", "secrets")
ALLOCATION_POLICIES = Resource(
    "multicluster.agones.dev/v1", "GameServerAllocationPolicy", "gameserverallocationpolicies"
)
ALLOCATIONS = Resource("allocation.agones.dev/v1", "GameServerAllocation", "gameserverallocations")
