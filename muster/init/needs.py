"""What a sandbox must have to run a studio's manifest unchanged, and what it cannot have."""

import math
from collections.abc import Iterator

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, dig, key_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Unstructured
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.syntax import (
    check_label_key,
    check_label_value,
    check_name,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.ports import DEFAULT_RANGES
from muster.init.manifest import Manifest

_FEWEST_NODES, _MOST_NODES = 3, 250
# The tests run a second copy of the fleets, and take a node away.
_SERVERS_PER_NODE = 15
_FIRST_RANGE_PORT, _RANGE_PORTS = 9000, 500


def sandbox_options(manifest: Manifest) -> Json:
    servers = sum(map(size_of, manifest.fleets))
    options: Json = {"node_count": min(max(math.ceil(servers / _SERVERS_PER_NODE), _FEWEST_NODES), _MOST_NODES)}
    if labels := dict(label for fleet in manifest.fleets for label in _node_labels(fleet)):
        # These go into a playbook, where anything but a label could be taken for a template.
        field = "nodeSelector or nodeAffinity"
        options["node_labels"] = {check_label_key(key, field): check_label_value(labels[key], field) for key in labels}
    variables: Json = {}
    if namespaces := sorted({key_of(each)[0] for each in manifest.objects} - {"default"}):
        variables["control_plane_game_namespaces"] = ["default", *namespaces]
    ports = [port for fleet in manifest.fleets for port in _mappings(dig(fleet, "spec", "template", "spec", "ports"))]
    if ranges := sorted({str(port.get("range") or "default") for port in ports} - {"default"}):
        firsts = range(_FIRST_RANGE_PORT, 65536 - _RANGE_PORTS, _RANGE_PORTS)
        named = {
            check_name(name, "range"): [first, first + _RANGE_PORTS - 1]
            for name, first in zip(ranges, firsts, strict=False)
        }
        variables["control_plane_port_ranges"] = {"default": list(DEFAULT_RANGES["default"]), **named}
    return options | ({"extra_vars": variables} if variables else {})


def obstacles(manifest: Manifest) -> Iterator[str]:
    for fleet in manifest.fleets:
        pod = _mapping(_pod_spec(fleet))
        lacking = [f"the {field} {pod[field]}" for field in ("priorityClassName", "runtimeClassName") if pod.get(field)]
        limits = (_mapping(dig(each, "resources", "limits")) for each in _mappings(pod.get("containers")))
        lacking += sorted({f"the resource {name}" for each in limits for name in each if "/" in name})
        for what in lacking:
            yield f"the Fleet {name_of(fleet)} needs {what}, which a new sandbox lacks. Add it in a prepare step."
    for autoscaler in manifest.autoscalers:
        if (kind := dig(autoscaler, "spec", "policy", "type")) in ("Webhook", "Wasm"):
            yield f"the autoscaler {name_of(autoscaler)} fails the test unless it can reach its {kind} address."


def size_of(fleet: Unstructured) -> int:
    replicas = str(dig(fleet, "spec", "replicas"))
    return int(replicas) if replicas.isdecimal() and len(replicas) < 10 else 0


def _node_labels(fleet: Unstructured) -> Iterator[tuple[str, str]]:
    pod = _pod_spec(fleet)
    required = dig(pod, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    # A node has to meet only one of the terms.
    for term in _mappings(dig(required, "nodeSelectorTerms"))[:1]:
        for rule in _mappings(term.get("matchExpressions")):
            if rule.get("operator") == "Exists":
                yield str(rule.get("key")), "true"
            elif rule.get("operator") == "In" and isinstance(values := rule.get("values"), list) and values:
                yield str(rule.get("key")), str(values[0])
    yield from ((key, str(value)) for key, value in _mapping(dig(pod, "nodeSelector")).items())


def _pod_spec(fleet: Unstructured) -> object:
    return dig(fleet, "spec", "template", "spec", "template", "spec")


def _mapping(value: object) -> Json:
    """A value of the wrong type is left for the first deploy to explain."""
    return value if isinstance(value, dict) else {}


def _mappings(value: object) -> list[Json]:
    return list(map(_mapping, value)) if isinstance(value, list) else []
