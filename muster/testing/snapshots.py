"""Fleets and servers as a test reads them. Each shows one moment, and does not follow the cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ansible_collections.muster.agones.plugins.module_utils._rules.kube import shapes
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    annotations_of,
    dig,
    key_of,
    labels_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import FLEET_LABEL
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states


@dataclass(frozen=True, kw_only=True)
class Server:
    name: str
    namespace: str
    state: str
    address: str
    port: int | None
    """Its first port, or None if it has none."""
    node: str
    fleet: str | None
    ports: Mapping[str, int] = field(repr=False)
    labels: Mapping[str, str] = field(repr=False)
    annotations: Mapping[str, str] = field(repr=False)
    counters: Mapping[str, int] = field(repr=False)
    lists: Mapping[str, list[str]] = field(repr=False)
    raw: Mapping[str, Any] = field(repr=False)
    """The GameServer as the cluster stores it."""


@dataclass(frozen=True, kw_only=True)
class Fleet:
    name: str
    namespace: str
    replicas: int
    """The size that is asked for."""
    ready: int
    allocated: int
    reserved: int
    raw: Mapping[str, Any] = field(repr=False)
    """The Fleet as the cluster stores it."""


def server_from(stored: shapes.GameServer) -> Server:
    namespace, name = key_of(stored)
    status = stored.get("status") or {}
    ports = status.get("ports") or []
    return Server(
        name=name,
        namespace=namespace,
        state=states.state_of(stored),
        address=status.get("address") or "",
        port=ports[0]["port"] if ports else None,
        node=states.node_of(stored),
        fleet=labels_of(stored).get(FLEET_LABEL),
        ports={each.get("name") or "": each["port"] for each in ports},
        labels=labels_of(stored),
        annotations=annotations_of(stored),
        counters={key: each.get("count") or 0 for key, each in (status.get("counters") or {}).items()},
        lists={key: each.get("values") or [] for key, each in (status.get("lists") or {}).items()},
        raw=stored,
    )


def fleet_from(stored: shapes.Fleet) -> Fleet:
    namespace, name = key_of(stored)
    return Fleet(
        name=name,
        namespace=namespace,
        replicas=stored["spec"].get("replicas") or 0,
        ready=dig(stored, "status", "readyReplicas") or 0,
        allocated=dig(stored, "status", "allocatedReplicas") or 0,
        reserved=dig(stored, "status", "reservedReplicas") or 0,
        raw=stored,
    )


def name_from(server: Server | str) -> str:
    return server if isinstance(server, str) else server.name
