"""What a caller is told about the server that it was given."""

from __future__ import annotations

from typing import TypedDict

from .. import names
from ..kube.objects import annotations_of, labels_of, name_of
from ..kube.shapes import Address, CounterOrList, GameServer, StatusPort
from ..servers import states

# The states of a GameServerAllocation that got no server.
UNALLOCATED = "UnAllocated"
CONTENTION = "Contention"

NO_SERVER = "there is no available GameServer to allocate"
"""Ends the allocator's refusal when no server matches, in Agones too. Its code is a setting, so clients read this."""


class ServerMetadata(TypedDict):
    labels: dict[str, str]
    annotations: dict[str, str]


class AllocationResult(TypedDict):
    """A GameServerAllocation's status without its `state`."""

    gameServerName: str
    address: str
    addresses: list[Address]
    ports: list[StatusPort]
    nodeName: str
    source: str
    metadata: ServerMetadata
    counters: dict[str, CounterOrList]
    lists: dict[str, CounterOrList]


class AllocationStatus(AllocationResult):
    """Agones leaves out the fields that are empty, so read all but the name and the state with `get`."""

    state: str


def allocation_result(server: GameServer) -> AllocationResult:
    """The request ids on the server are left out, because other callers' are among them."""
    status = server["status"]
    labels = {key: value for key, value in labels_of(server).items() if not key.startswith(names.REQUEST_LABEL_PREFIX)}
    annotations = {key: value for key, value in annotations_of(server).items() if key != names.WRITES_ANNOTATION}
    return {
        "gameServerName": name_of(server),
        "address": status.get("address") or "",
        "addresses": [
            {"type": each.get("type") or "", "address": each.get("address") or ""}
            for each in status.get("addresses") or ()
        ],
        "ports": [
            {"name": each.get("name") or "", "port": each.get("port") or 0} for each in status.get("ports") or ()
        ],
        "nodeName": states.node_of(server),
        "source": "local",
        "metadata": {"labels": labels, "annotations": annotations},
        "counters": {
            key: {"count": entry.get("count") or 0, "capacity": entry.get("capacity") or 0}
            for key, entry in (status.get("counters") or {}).items()
        },
        "lists": {
            key: {"values": entry.get("values") or [], "capacity": entry.get("capacity") or 0}
            for key, entry in (status.get("lists") or {}).items()
        },
    }
