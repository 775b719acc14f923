"""What the rules need to know of nodes."""

from __future__ import annotations

from ..addresses import is_ip
from .objects import dig, is_deleting
from .shapes import Address, Node, Taint

_ADDRESS_PREFERENCE = ("ExternalDNS", "ExternalIP", "InternalDNS", "InternalIP")
_REMOVAL_TAINT = "ToBeDeletedByClusterAutoscaler"


def addresses_of(node: Node) -> list[Address]:
    return dig(node, "status", "addresses") or []


def public_address(node: Node) -> str | None:
    """The address that players are sent to."""
    for kind in _ADDRESS_PREFERENCE:
        for entry in addresses_of(node):
            address = entry["address"]
            if entry["type"] == kind and address and (kind.endswith("DNS") or is_ip(address)):
                return address
    return None


def has_lost(node: Node, address: str) -> bool:
    """Whether the node has moved away from `address`. A node that reports no usable address proves nothing."""
    return all(entry["address"] != address for entry in addresses_of(node)) and public_address(node) is not None


def is_closing(node: Node) -> bool:
    """Whether the node is cordoned or being removed, so that no match may start on it."""
    return is_cordoned(node) or is_being_removed(node)


def is_being_removed(node: Node) -> bool:
    return is_deleting(node) or any(taint.get("key") == _REMOVAL_TAINT for taint in taints_of(node))


def taints_of(node: Node) -> list[Taint]:
    return dig(node, "spec", "taints") or []


def is_cordoned(node: Node) -> bool:
    return bool(dig(node, "spec", "unschedulable"))


def is_healthy(node: Node) -> bool:
    conditions = dig(node, "status", "conditions") or ()
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
