"""All the nested variables together, with the rules that span more than one of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypedDict

from ...errors import InvalidError
from ...fields import as_mapping, shown
from .monitoring import MonitoringSettings, read_monitoring
from .network_policies import read_network_policies
from .pods import PodSettings, read_pods
from .services import ServiceSettings, read_services
from .values import Metadata, read_metadata


class LayoutVariables(TypedDict):
    """The role's variables without their prefix, as `__control_plane_layout_variables` collects them."""

    runtime: str
    game_namespaces: Sequence[str]
    port_ranges: Mapping[str, tuple[int, int]]
    allocator_security: str
    allocator_service_type: str
    ping_service_type: str
    ping_replicas: int
    pods: object
    services: object
    service_accounts: object
    monitoring: object
    network_policies: object


class Layout(TypedDict):
    pods: dict[str, PodSettings]
    services: dict[str, ServiceSettings]
    accounts: dict[str, Metadata]
    monitoring: MonitoringSettings
    network_policies: dict[str, dict[str, object]]


def read_layout(variables: LayoutVariables) -> Layout:
    """An InvalidError's field is the path from the variable, without its prefix, to the mistake."""
    pods = read_pods(variables["pods"], variables["port_ranges"])
    layout: Layout = {
        "pods": pods,
        "services": read_services(
            variables["services"],
            allocator_type=variables["allocator_service_type"],
            ping_type=variables["ping_service_type"],
            has_tls=variables["allocator_security"] != "none",
            has_ping=int(variables["ping_replicas"]) > 0,
        ),
        "accounts": _read_accounts(variables["service_accounts"], variables["game_namespaces"]),
        "monitoring": read_monitoring(variables["monitoring"]),
        "network_policies": read_network_policies(variables["network_policies"], pods),
    }
    _check_needs(layout, variables["runtime"])
    return layout


def _read_accounts(value: object, game_namespaces: Sequence[str]) -> dict[str, Metadata]:
    given = as_mapping(value, "service_accounts")
    for namespace, account in as_mapping(given.get("sdk"), "service_accounts.sdk").items():
        field = f"service_accounts.sdk.{namespace}"
        if namespace not in game_namespaces:
            raise InvalidError("service_accounts.sdk", f"{shown(namespace)} is not in control_plane_game_namespaces")
        if set(as_mapping(account, field)) - {"labels", "annotations"}:
            raise InvalidError(field, "takes only labels and annotations")
        read_metadata(account, field)
    return {name: read_metadata(given.get(name), f"service_accounts.{name}") for name in ("controller", "allocator")}


def _check_needs(layout: Layout, runtime: str) -> None:
    monitors = layout["monitoring"]["service_monitors"]
    for field, wanted in (
        ("monitoring.service_monitors", monitors),
        ("network_policies.enabled", layout["network_policies"]),
    ):
        if wanted and runtime != "cluster":
            raise InvalidError(field, "needs control_plane_runtime=cluster, since services on a host have no Pods")
    for key in ("controller_metrics", "allocator_metrics"):
        if monitors and key not in layout["services"]:
            raise InvalidError(f"services.{key}.enabled", "the ServiceMonitors need this Service")
