"""`control_plane_services`: the Services in front of the control plane's Pods."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NotRequired, TypedDict

from ...errors import InvalidError
from ...fields import as_list, as_mapping, as_text, shown
from ...kube.syntax import check_label_key, is_dns_label
from .values import Metadata, read_address, read_metadata, read_network, read_port, read_switch

_EXPOSED = ("NodePort", "LoadBalancer")
# The keys that Kubernetes takes only for some types of Service.
_TYPES_FOR = {
    "external_traffic_policy": _EXPOSED,
    "load_balancer_class": ("LoadBalancer",),
    "load_balancer_ip": ("LoadBalancer",),
    "load_balancer_source_ranges": ("LoadBalancer",),
}
_SPEC_FIELDS = {
    "cluster_ip": "clusterIP",
    "ip_families": "ipFamilies",
    "ip_family_policy": "ipFamilyPolicy",
    "external_traffic_policy": "externalTrafficPolicy",
    "internal_traffic_policy": "internalTrafficPolicy",
    "load_balancer_class": "loadBalancerClass",
    "load_balancer_ip": "loadBalancerIP",
    "load_balancer_source_ranges": "loadBalancerSourceRanges",
}


class ServicePort(TypedDict):
    name: str
    port: int
    protocol: str
    targetPort: str
    nodePort: NotRequired[int]
    appProtocol: NotRequired[str]


class ServiceSettings(Metadata):
    component: str
    """The service whose Pods it selects."""
    ports: list[ServicePort]
    spec: dict[str, object]
    """The type, and the other fields of the spec that the user set."""


@dataclass(frozen=True)
class _Usual:
    """A Service as it is without settings."""

    component: str
    type: str
    port_name: str
    port: int
    target: str
    protocol: str = "TCP"


def read_services(
    value: object, *, allocator_type: str, ping_type: str, has_tls: bool, has_ping: bool
) -> dict[str, ServiceSettings]:
    """The Services to create, by their key in the variable."""
    scheme, port = ("https", 443) if has_tls else ("http", 80)
    usual = {
        "allocator": _Usual("allocator", allocator_type, scheme, port, "allocation"),
        "controller_metrics": _Usual("controller", "ClusterIP", "metrics", 8080, "http"),
        "allocator_metrics": _Usual("allocator", "ClusterIP", "metrics", 8080, "http"),
    }
    if has_ping:
        # There are two Services, because some load balancers cannot carry both TCP and UDP.
        usual["ping_http"] = _Usual("ping", ping_type, "http", 80, "ping-http")
        usual["ping_udp"] = _Usual("ping", ping_type, "udp", 50000, "ping-udp", "UDP")
    services = {}
    for key, each in usual.items():
        field = f"services.{key}"
        given = as_mapping(as_mapping(value, "services").get(key), field)
        if read_switch(given, "enabled", field, default=True):
            services[key] = _read_service(each, given, field)
    node_ports = [port["nodePort"] for each in services.values() for port in each["ports"] if "nodePort" in port]
    for number, uses in Counter(node_ports).items():
        if uses > 1:
            raise InvalidError("services", f"node port {number} is used twice")
    return services


def _read_service(usual: _Usual, given: Mapping[str, object], field: str) -> ServiceSettings:
    kind = as_text(given.get("type"), f"{field}.type") or usual.type
    chosen = {key: given[key] for key in _SPEC_FIELDS if given.get(key)}
    for key, kinds in _TYPES_FOR.items():
        if key in chosen:
            _require_type(kind, kinds, f"{field}.{key}")
    _check_addresses(chosen, kind, field)
    entries = as_list(given.get("ports"), f"{field}.ports") or [{}]
    ports = [_read_port(usual, kind, entry, f"{field}.ports[{index}]") for index, entry in enumerate(entries)]
    if min(len({each["name"] for each in ports}), len({each["port"] for each in ports})) < len(ports):
        raise InvalidError(f"{field}.ports", "each needs a name and a port of its own")
    return {
        **read_metadata(given, field),
        "component": usual.component,
        "ports": ports,
        "spec": {"type": kind} | {_SPEC_FIELDS[key]: setting for key, setting in chosen.items()},
    }


def _require_type(kind: str, kinds: tuple[str, ...], field: str) -> None:
    if kind not in kinds:
        raise InvalidError(field, f"needs the type {' or '.join(kinds)}, and the Service is {kind}")


def _check_addresses(chosen: Mapping[str, object], kind: str, field: str) -> None:
    if chosen.get("cluster_ip") == "None":
        _require_type(kind, ("ClusterIP",), f"{field}.cluster_ip")
    elif "cluster_ip" in chosen:
        read_address(chosen["cluster_ip"], f"{field}.cluster_ip")
    if "load_balancer_ip" in chosen:
        read_address(chosen["load_balancer_ip"], f"{field}.load_balancer_ip")
    if "load_balancer_class" in chosen:
        check_label_key(chosen["load_balancer_class"], f"{field}.load_balancer_class")
    for network in as_list(chosen.get("load_balancer_source_ranges"), f"{field}.load_balancer_source_ranges"):
        read_network(network, f"{field}.load_balancer_source_ranges")
    families = as_list(chosen.get("ip_families"), f"{field}.ip_families")
    if any(families.count(each) > 1 for each in families):
        raise InvalidError(f"{field}.ip_families", "names a family twice")
    if len(families) > 1 and chosen.get("ip_family_policy", "SingleStack") == "SingleStack":
        raise InvalidError(f"{field}.ip_families", "two need the ip_family_policy PreferDualStack or RequireDualStack")


def _read_port(usual: _Usual, kind: str, value: object, field: str) -> ServicePort:
    given = as_mapping(value, field)
    name = as_text(given.get("name"), f"{field}.name") or usual.port_name
    if not is_dns_label(name):
        raise InvalidError(f"{field}.name", f"{shown(name)} is not valid; use lower-case letters, digits and hyphens")
    number = usual.port if given.get("port") is None else read_port(given["port"], f"{field}.port")
    port: ServicePort = {"name": name, "port": number, "protocol": usual.protocol, "targetPort": usual.target}
    # As in Kubernetes, 0 asks for any free node port.
    if given.get("node_port"):
        _require_type(kind, _EXPOSED, f"{field}.node_port")
        port["nodePort"] = read_port(given["node_port"], f"{field}.node_port")
    if given.get("app_protocol"):
        port["appProtocol"] = check_label_key(given["app_protocol"], f"{field}.app_protocol")
    return port
