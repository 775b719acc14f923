"""Whether a Pod would fit on a node: the part of the scheduler's filters that can be judged from the two alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from ..kube.nodes import taints_of
from ..kube.objects import Json, dig, labels_of, name_of
from ..kube.quantities import quantity
from ..kube.selectors import Expression
from ..kube.shapes import Container, Node, PodSpec
from ..servers.pods.tolerations import tolerates

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def requests_of(spec: PodSpec) -> Counter[str]:
    """What the Pod requests of each resource, in thousandths of a unit.

    Sidecars run beside the containers. Other init containers run before them, one at a time.
    """
    sidecars: Counter[str] = Counter()
    starting: Counter[str] = Counter()
    for container in spec.get("initContainers") or ():
        own = _requested(container)
        starting |= sidecars + own
        if container.get("restartPolicy") == "Always":
            sidecars += own
    running = sum(map(_requested, spec.get("containers") or ()), sidecars)
    whole_pod = Counter({**(starting | running), **_requested(spec)})
    return whole_pod + amounts(dig(spec, "overhead")) + amounts({"pods": 1})


def amounts(quantities: Mapping[str, object] | None) -> Counter[str]:
    return Counter({name: int((quantity(value) or 0) * 1000) for name, value in (quantities or {}).items()})


def host_ports_of(spec: PodSpec) -> set[int]:
    containers = (*(spec.get("containers") or ()), *(spec.get("initContainers") or ()))
    return {port["hostPort"] for each in containers for port in each.get("ports") or () if port.get("hostPort")}


def admits(node: Node, spec: PodSpec) -> bool:
    """Whether the node's taints and the Pod's node selector and node affinity allow the Pod there."""
    tolerations = spec.get("tolerations") or ()
    terms = dig(spec, "affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms")
    return (
        (spec.get("nodeSelector") or {}).items() <= labels_of(node).items()
        and all(taint["effect"] == "PreferNoSchedule" or tolerates(tolerations, taint) for taint in taints_of(node))
        and (not terms or any(_meets(node, term) for term in terms))
    )


def depends_on_more(spec: PodSpec) -> bool:
    """Whether other Pods, volumes or devices also decide where it may run."""
    return bool(
        any(dig(spec, "affinity", kind, _REQUIRED) for kind in ("podAffinity", "podAntiAffinity"))
        or any(
            each.get("whenUnsatisfiable") == "DoNotSchedule" for each in dig(spec, "topologySpreadConstraints") or ()
        )
        or any(volume.get("persistentVolumeClaim") for volume in spec.get("volumes") or ())
        or dig(spec, "resourceClaims")
    )


def _requested(holder: Container | PodSpec) -> Counter[str]:
    return amounts(dig(holder, "resources", "requests"))


def _meets(node: Node, term: Json) -> bool:
    results = [_holds(each, labels_of(node)) for each in term.get("matchExpressions") or ()]
    results += [_holds(each, {"metadata.name": name_of(node)}) for each in term.get("matchFields") or ()]
    return bool(results) and all(results)


def _holds(requirement: Json, labels: Mapping[str, str]) -> bool:
    key, operator, values = requirement["key"], requirement["operator"], tuple(requirement.get("values") or ())
    if operator not in ("Gt", "Lt"):
        return Expression(key, operator, values).matches(labels)
    try:
        excess = int(labels[key]) - int(values[0])
    except (LookupError, ValueError):
        return False
    return excess > 0 if operator == "Gt" else excess < 0
