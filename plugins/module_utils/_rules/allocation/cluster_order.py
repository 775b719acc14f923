"""The order in which a multi-cluster request tries its clusters."""

from __future__ import annotations

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ..addresses import with_default_port
from ..kube.objects import dig, labels_of, name_of
from ..kube.shapes import AllocationPolicy
from .request import Request


@dataclass(frozen=True)
class Destination:
    name: str
    namespace: str
    endpoints: tuple[str, ...] = ()
    """Each is host:port. A destination without any is this cluster."""
    secret_name: str = ""
    server_ca: str = ""


def policies_for(request: Request, policies: Iterable[AllocationPolicy]) -> list[AllocationPolicy]:
    selector = request.policy_selector
    return [
        policy
        for policy in policies
        if policy["metadata"]["namespace"] == request.namespace and selector and selector.matches(labels_of(policy))
    ]


def cluster_order(policies: Iterable[AllocationPolicy], seed: str) -> list[Destination]:
    """The lowest priority comes first. Clusters of equal priority are drawn at random, by weight.

    Each cluster comes once, and one of weight 0 not at all.
    The draw follows from `seed` alone, so a request id gives the same order on every replica.
    """
    groups: dict[tuple[int, str], list[AllocationPolicy]] = defaultdict(list)
    for policy in sorted(policies, key=name_of):
        groups[policy["spec"]["priority"], dig(policy, "spec", "connectionInfo", "clusterName") or ""].append(policy)
    drawn = []
    for (priority, name), members in groups.items():
        if weight := sum(each["spec"]["weight"] for each in members) // len(members):
            # Each cluster draws an exponential wait. Its chance of the shortest is in proportion to its weight.
            drawn.append((priority, -math.log(_uniform(seed, name)) / weight, name, members[0]))
    order: dict[str, Destination] = {}
    for _priority, _draw, name, policy in sorted(drawn, key=lambda entry: entry[:3]):
        order.setdefault(name, _destination_of(policy))
    return list(order.values())


def _destination_of(policy: AllocationPolicy) -> Destination:
    info = dig(policy, "spec", "connectionInfo") or {}
    endpoints = info.get("allocationEndpoints") or ()
    return Destination(
        name=info.get("clusterName") or "",
        namespace=info.get("namespace") or policy["metadata"]["namespace"],
        endpoints=tuple(with_default_port(each, 443) for each in endpoints),
        secret_name=info.get("secretName") or "",
        server_ca=info.get("serverCa") or "",
    )


def _uniform(seed: str, name: str) -> float:
    digest = hashlib.sha256(f"{seed}\0{name}".encode(errors="backslashreplace")).digest()
    return (int.from_bytes(digest[:6]) + 1) / 2**48
