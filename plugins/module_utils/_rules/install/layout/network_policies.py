"""`control_plane_network_policies`: who may reach each service's Pods."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ...errors import InvalidError
from ...fields import as_list, as_mapping
from .pods import PodSettings
from .values import read_network, read_switch

_FIELD = "network_policies"
_PEER_KEYS = ("podSelector", "namespaceSelector", "ipBlock")
_ALLOCATORS = {"podSelector": {"matchLabels": {"app.kubernetes.io/name": "muster-allocator"}}}

_Rule = dict[str, object]


def read_network_policies(value: object, pods: Mapping[str, PodSettings]) -> dict[str, dict[str, object]]:
    """Each service's NetworkPolicy spec, without its selector. Ports go by name, so a rule fits old and new Pods."""
    given = as_mapping(value, _FIELD)
    if given.get("enabled") is None and (rules_given := [key for key in given if given[key] is not None]):
        raise InvalidError(f"{_FIELD}.{rules_given[0]}", "has no effect without enabled: true")
    if not read_switch(given, "enabled", _FIELD):
        return {}
    metrics = _ingress(given, "metrics_from", _tcp("http"))
    doors = _tcp(*(name for name in ("allocation", "grpc") if name in pods["allocator"]["ports"]))
    ingress = {
        "controller": metrics,
        "allocator": [
            *metrics,
            *_ingress(given, "allocator_from", doors),
            *_ingress(given, "api_from", _tcp("api")),
            {"from": [_ALLOCATORS], "ports": _tcp("peers")},
        ],
        "ping": _ingress(given, "ping_from", [*_tcp("ping-http"), {"port": "ping-udp", "protocol": "UDP"}]),
    }
    egress: dict[str, list[_Rule]] = {}
    if given.get("egress") is not None:
        rules = as_list(given["egress"], f"{_FIELD}.egress")
        if not rules:
            raise InvalidError(f"{_FIELD}.egress", "is empty, so the services could not reach the API server")
        egress = {"controller": rules, "allocator": [*rules, {"to": [_ALLOCATORS], "ports": _tcp("peers")}]}
    return {service: _spec(rules, egress.get(service)) for service, rules in ingress.items()}


def _spec(ingress: list[_Rule], egress: list[_Rule] | None) -> dict[str, object]:
    # Kubernetes stores no empty list, so it would count each apply of one as a change.
    spec: dict[str, object] = {"ingress": ingress} if ingress else {}
    if egress:
        return spec | {"policyTypes": ["Ingress", "Egress"], "egress": egress}
    return spec | {"policyTypes": ["Ingress"]}


def _tcp(*names: str) -> list[dict[str, str]]:
    return [{"port": name, "protocol": "TCP"} for name in names]


def _ingress(given: Mapping[str, object], key: str, ports: Iterable[Mapping[str, str]]) -> list[_Rule]:
    if given.get(key) is None:
        return [{"ports": ports}]
    field = f"{_FIELD}.{key}"
    peers = [_read_peer(each, f"{field}[{index}]") for index, each in enumerate(as_list(given[key], field))]
    # To Kubernetes an empty list of peers means everyone, so "nobody" must be no rule at all.
    return [{"from": peers, "ports": ports}] if peers else []


def _read_peer(value: object, field: str) -> Mapping[str, object]:
    peer = {key: each for key, each in as_mapping(value, field).items() if each is not None}
    if not peer or set(peer).difference(_PEER_KEYS) or ("ipBlock" in peer and len(peer) > 1):
        raise InvalidError(field, "must have an ipBlock, or a podSelector, a namespaceSelector or both")
    if "ipBlock" in peer:
        read_network(as_mapping(peer["ipBlock"], f"{field}.ipBlock").get("cidr"), f"{field}.ipBlock.cidr")
    return peer
