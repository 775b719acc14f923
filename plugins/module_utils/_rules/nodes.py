"""What the rules need to know of nodes."""

from __future__ import annotations

import ipaddress
from collections import Counter

from . import states
from .objects import Json, dig, is_deleting

_ADDRESS_PREFERENCE = ("ExternalDNS", "ExternalIP", "InternalDNS", "InternalIP")
_REMOVAL_TAINT = "ToBeDeletedByClusterAutoscaler"


def addresses_of(node: Json) -> list[Json]:
    return dig(node, "status", "addresses") or []


def public_address(node: Json) -> str | None:
    """The address that players are sent to."""
    for kind in _ADDRESS_PREFERENCE:
        for entry in addresses_of(node):
            address: str = entry["address"]
            if entry["type"] == kind and address and (kind.endswith("DNS") or _is_ip(address)):
                return address
    return None


def is_closing(node: Json) -> bool:
    """Cordoned, or being removed: a match must not start there."""
    taints = dig(node, "spec", "taints") or ()
    return (
        bool(dig(node, "spec", "unschedulable"))
        or is_deleting(node)
        or any(taint.get("key") == _REMOVAL_TAINT for taint in taints)
    )


def _is_ip(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


class NodeLoad:
    """Ready and Allocated servers per node, over all fleets and namespaces: what packing goes by."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()

    def update(self, old: Json | None, new: Json | None) -> None:
        for server, change in ((old, -1), (new, 1)):
            if server is not None and (node := states.node_of(server)) and not is_deleting(server):
                slot = (node, states.state_of(server))
                self._counts[slot] += change
                if not self._counts[slot]:
                    del self._counts[slot]

    def allocated(self, node: str) -> int:
        return self._counts[node, states.ALLOCATED]

    def ready(self, node: str) -> int:
        return self._counts[node, states.READY]
