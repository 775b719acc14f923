"""What an update of a Fleet or a GameServer may store, given the merged content."""

from __future__ import annotations

from .. import names
from ..errors import InvalidError
from ..kube.equivalence import equivalent, first_difference
from ..kube.objects import Json, name_of
from ..kube.patches import merged
from ..servers.defaults import first_status, with_defaults

_DEFAULT_STRATEGY = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}}
_ASSIGNED = {"Dynamic": ("hostPort",), "Passthrough": ("hostPort", "containerPort")}


def fleet_update(stored: Json, content: Json) -> Json:
    spec, before = dict(content["spec"]), stored["spec"]
    # Respelling a template would start a rollout.
    if equivalent(spec.get("template"), before["template"]):
        spec["template"] = before["template"]
    # Upstream fills these in only at creation, and refuses an update without them.
    if before.get("scheduling"):
        spec.setdefault("scheduling", names.PACKED)
    strategy = spec.get("strategy") or {}
    if strategy != (before.get("strategy") or {}) and strategy.get("type") != "Recreate":
        spec["strategy"] = merged(_DEFAULT_STRATEGY, strategy)
    return content | {"spec": spec}


def server_update(stored: Json, content: Json) -> Json:
    path = first_difference(_as_asked_for(content["spec"]), _as_asked_for(stored["spec"]), "spec")
    if path is not None:
        advice = "Remove it with state=absent and wait=true and create it again, or use a fleet."
        raise InvalidError(path, f"differs from GameServer {name_of(stored)}, whose Pod is never rebuilt. {advice}")
    return content | {"spec": stored["spec"]}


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


def _as_asked_for(spec: Json) -> Json:
    """One form for a spec before and after the control plane has completed it."""
    spec = without_assigned_ports(with_defaults(spec))
    ports = [half for port in spec.get("ports") or () for half in _halves(port)]
    initial = first_status(spec)
    return spec | {
        "ports": sorted(ports, key=lambda port: (port.get("name") or "", port["protocol"])),
        "counters": initial.get("counters"),
        "lists": initial.get("lists"),
    }


def _halves(port: Json) -> list[Json]:
    if port["protocol"] != "TCPUDP":
        return [port]
    return [port | {"name": f"{port.get('name') or ''}-{half.lower()}", "protocol": half} for half in ("TCP", "UDP")]
