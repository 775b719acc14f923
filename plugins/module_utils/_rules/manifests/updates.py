"""What an update of a Fleet or a GameServer may store, given the merged content."""

from __future__ import annotations

from typing import cast

from .. import names
from ..errors import InvalidError
from ..kube.equivalence import equivalent, first_difference
from ..kube.objects import Json, dig, name_of
from ..kube.patches import conditional, difference, merged
from ..kube.shapes import Fleet, GameServer, GameServerSpec, Port, Unstructured
from ..servers.defaults import DEFAULT_LOG_LEVEL, first_status, with_defaults
from .merging import record_with_template_of

_DEFAULT_STRATEGY = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}}
_ASSIGNED = {"Dynamic": ("hostPort",), "Passthrough": ("hostPort", "containerPort")}


def fleet_update(stored: Fleet, content: Unstructured) -> Unstructured:
    spec, before = dict(content["spec"]), stored["spec"]
    # Storing the same template with another spelling would start a rollout.
    if equivalent(spec.get("template"), before["template"]):
        spec["template"] = before["template"]
    # Agones fills these in only at creation, and refuses an update without them.
    if before.get("scheduling"):
        spec.setdefault("scheduling", names.PACKED)
    strategy = spec.get("strategy") or {}
    if strategy != (before.get("strategy") or {}) and strategy.get("type") != "Recreate":
        spec["strategy"] = merged(_DEFAULT_STRATEGY, strategy)
    return {**content, "spec": spec}


def with_replicas(content: Unstructured, replicas: int) -> Unstructured:
    return content | {"spec": content["spec"] | {"replicas": replicas}}


def with_pre_pull(content: Unstructured, *, wanted: bool) -> Unstructured:
    return merged(content, {"metadata": {"annotations": {names.PRE_PULL_ANNOTATION: "true" if wanted else None}}})


def rollback_patch(fleet: Fleet, earlier: Fleet) -> Json:
    """Gives a Fleet its earlier template back, and changes nothing else."""
    patch = {
        "metadata": {"annotations": {names.APPLIED_FIELDS_ANNOTATION: record_with_template_of(earlier, fleet)}},
        "spec": {"template": difference(fleet["spec"]["template"], earlier["spec"]["template"])},
    }
    return conditional(fleet, patch)


def server_update(stored: GameServer, content: Unstructured) -> Unstructured:
    # A manifest that names no log level got the control plane's, which may be any.
    log_level = dig(stored, "spec", "sdkServer", "logLevel") or DEFAULT_LOG_LEVEL
    wanted = with_defaults(cast("GameServerSpec", content["spec"]), log_level)
    path = first_difference(_as_asked_for(wanted), _as_asked_for(stored["spec"]), "spec")
    if path is not None:
        advice = "Remove it with state=absent and wait=true and create it again, or use a fleet."
        raise InvalidError(path, f"differs from GameServer {name_of(stored)}, whose Pod is never rebuilt. {advice}")
    return content | {"spec": dict(stored["spec"])}


def without_assigned_ports(spec: Json) -> Json:
    """A GameServer's spec without the port numbers that the control plane chose."""
    if not isinstance(spec.get("ports"), list):
        return spec
    ports = [
        {key: value for key, value in port.items() if key not in _ASSIGNED.get(str(port.get("portPolicy")), ())}
        if isinstance(port, dict)
        else port
        for port in spec["ports"]
    ]
    return spec | {"ports": ports}


def _as_asked_for(spec: GameServerSpec) -> dict[str, object]:
    """Gives a spec one form, whether or not the control plane has filled in its defaults and ports."""
    spec = with_defaults(spec)
    ports = [half for port in without_assigned_ports(dict(spec)).get("ports") or () for half in _halves(port)]
    initial = first_status(spec)
    return {
        **spec,
        "ports": sorted(ports, key=lambda port: (port.get("name") or "", port["protocol"])),
        "counters": initial.get("counters"),
        "lists": initial.get("lists"),
    }


def _halves(port: Port) -> list[Port]:
    if port["protocol"] != "TCPUDP":
        return [port]
    return [port | {"name": f"{port.get('name') or ''}-{half.lower()}", "protocol": half} for half in ("TCP", "UDP")]
