"""`control_plane_pods`: the settings of each service's Pods."""

from __future__ import annotations

from collections.abc import Mapping

from ...errors import InvalidError
from ...fields import as_list, as_mapping, as_text, shown
from .values import Metadata, read_metadata, read_port, read_switch

_PORTS: dict[str, dict[str, int]] = {
    "controller": {"http": 8080},
    "allocator": {"http": 8080, "allocation": 8443, "api": 8444, "peers": 8445},
    "ping": {"http": 8080, "ping": 8081},
}
_OPTIONAL_PORTS = {"allocator": ("grpc",)}
# On a node's network the services cannot share 8080, which other agents on the node often hold too.
_HTTP_PORTS_ON_NODES = {"controller": 8110, "allocator": 8121, "ping": 8130}
# The services run without root and without capabilities.
_LOWEST_PORT = 1024


class PodSettings(Metadata):
    env: list[dict[str, object]]
    spec: dict[str, object]
    host_network: bool
    ports: dict[str, int]


def read_pods(value: object, game_ports: Mapping[str, tuple[int, int]]) -> dict[str, PodSettings]:
    given = as_mapping(value, "pods")
    pods = {service: _read_pod(service, given.get(service), f"pods.{service}") for service in _PORTS}
    _check_node_ports({service: pod for service, pod in pods.items() if pod["host_network"]}, game_ports)
    return pods


def _read_pod(service: str, value: object, field: str) -> PodSettings:
    given = as_mapping(value, field)
    host_network = read_switch(given, "host_network", field)
    return {
        **read_metadata(given, field),
        "env": _read_env(service, given.get("env"), f"{field}.env"),
        "spec": as_mapping(given.get("spec"), f"{field}.spec"),
        "host_network": host_network,
        "ports": _read_ports(service, given.get("ports"), f"{field}.ports", host_network=host_network),
    }


def _read_env(service: str, value: object, field: str) -> list[dict[str, object]]:
    entries: dict[str, dict[str, object]] = {}
    for index, item in enumerate(as_list(value, field)):
        entry = as_mapping(item, f"{field}[{index}]")
        name = as_text(entry.get("name"), f"{field}[{index}].name")
        if not name or set(entry) - {"name", "value", "valueFrom"} or (entry.get("value") and entry.get("valueFrom")):
            raise InvalidError(f"{field}[{index}]", "must have a name, and either a value or a valueFrom")
        as_text(entry.get("value"), f"{field}[{index}].value")
        if name in entries or (service == "allocator" and name in ("POD_IP", "MUSTER_TLS_ENDORSEMENTS")):
            raise InvalidError(f"{field}[{index}]", f"{name} is already set")
        entries[name] = entry
    return list(entries.values())


def _read_ports(service: str, value: object, field: str, *, host_network: bool) -> dict[str, int]:
    ports = _PORTS[service] | ({"http": _HTTP_PORTS_ON_NODES[service]} if host_network else {})
    known = (*ports, *_OPTIONAL_PORTS.get(service, ()))
    for name, number in as_mapping(value, field).items():
        if name not in known:
            raise InvalidError(field, f"there is no port {shown(name)}; use {', '.join(known)}")
        ports[name] = read_port(number, f"{field}.{name}", _LOWEST_PORT)
    # The port for REST serves gRPC too.
    if ports.get("grpc") == ports.get("allocation"):
        ports.pop("grpc", None)
    users: dict[int, str] = {}
    for name, port in ports.items():
        if users.setdefault(port, name) != name:
            raise InvalidError(field, f"{users[port]} and {name} are both {port}")
    return ports


def _check_node_ports(pods: Mapping[str, PodSettings], game_ports: Mapping[str, tuple[int, int]]) -> None:
    users: dict[int, str] = {}
    for service, pod in pods.items():
        for name, port in pod["ports"].items():
            field = f"pods.{service}.ports.{name}"
            if users.setdefault(port, service) != service:
                raise InvalidError(field, f"the {users[port]} has port {port} on the node's network too")
            for range_name, (lowest, highest) in game_ports.items():
                if lowest <= port <= highest:
                    raise InvalidError(field, f"game servers get port {port} on the node, from the range {range_name}")
