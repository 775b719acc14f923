"""Turns Agones' installation into role variables, and a list of what cannot become one."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace

from ...kube.objects import Json, dig
from ...kube.printable import printable
from . import environment, pods, resources, surroundings
from .findings import Carry, Findings, Leave, carry
from .installation import Installation

# Services on a host have no Pods, so these would mean nothing there.
_FOR_PODS = frozenset(
    {
        "allocator_replicas",
        "controller_replicas",
        "image_pull_policy",
        "monitoring",
        "ping_service_type",
        "pods",
        "resources",
        "services",
    }
)


@dataclass(frozen=True)
class Carried:
    variables: Json = field(default_factory=dict)
    """Role variables without their prefix."""
    left_out: list[str] = field(default_factory=list)
    """Each setting that is not carried as it was, with the reason."""
    running: list[str] = field(default_factory=list)
    """Agones' Deployments that had replicas when this was read."""

    def outlasts(self, running: list[str]) -> bool:
        """Whether a takeover has begun to stop Agones since. The live objects then no longer tell everything."""
        return not running or not set(self.running) <= set(running)

    def usable(self, runtime: str, pod_fields: Collection[str]) -> Carried:
        """`pod_fields` are those of the operator's `control_plane_pod_spec`, which `control_plane_pods` would beat."""
        unfit = sorted(_FOR_PODS.intersection(self.variables)) if runtime == "host" else []
        notes = [f"control_plane_{name}: Services on a host have no Pods, nor a Service." for name in unfit]
        variables = {name: deepcopy(value) for name, value in self.variables.items() if name not in unfit}
        for service in ("controller", "allocator"):
            for name in pod_fields:
                if (dig(variables, "pods", service, "spec") or {}).pop(name, None):
                    notes.append(f"agones-{service}: {name}: Your control_plane_pod_spec replaces it.")
        return replace(self, variables=variables, left_out=self.left_out + notes)


def carry_over(agones: Installation, defaults: Mapping[str, resources.Resources], running: list[str]) -> Carried:
    """`defaults` are Muster's own resources, for each service."""
    variables: Json = {}
    left_out = []
    for finding in _findings(agones, defaults):
        if isinstance(finding, Carry):
            place = variables
            for key in finding.path[:-1]:
                place = place.setdefault(key, {})
            place[finding.path[-1]] = finding.value
        else:
            left_out.append(printable(f"{finding.setting}: {finding.reason}"))
    return Carried(variables, list(dict.fromkeys(left_out)), running)


def _findings(agones: Installation, defaults: Mapping[str, resources.Resources]) -> Findings:
    """Of two findings for one variable, the later counts."""
    if namespaces := surroundings.game_namespaces(agones):
        yield carry("game_namespaces", namespaces)
    for kind in agones.unreadable:
        yield Leave(f"Every {kind}", "These credentials may not list them.")
    if len(agones.namespaces) != 1:
        yield Leave("All other settings", "Agones' Deployments are not in one namespace of this cluster.")
        return
    yield carry("namespace", agones.namespaces[0])
    yield from _parts(agones, defaults)
    yield from pods.sdk_accounts(agones, namespaces)
    yield from surroundings.service_settings(agones)
    yield from surroundings.monitoring_settings(agones)
    yield from surroundings.certificate_settings(agones)
    yield from surroundings.api_settings(agones)
    yield from surroundings.policy_settings(agones)


def _parts(agones: Installation, defaults: Mapping[str, resources.Resources]) -> Findings:
    controller, allocator, extensions = map(agones.part, ("controller", "allocator", "extensions"))
    for service, part in (("controller", controller), ("allocator", allocator or extensions)):
        if part:
            yield from pods.replicas(part, service)
            yield from pods.pod_settings(agones, part, service)
            yield from resources.service_resources(part, service, defaults[service])
            yield from environment.other_variables(agones, part, service)
    if controller:
        yield from environment.controller_settings(agones, controller)
        yield from resources.sidecar_resources(controller)
        yield from pods.image_settings(agones, controller)
    if allocator:
        yield from environment.allocator_settings(agones, allocator)
        yield from pods.allocator_ports(allocator)
    if extensions:
        yield from pods.extensions_settings(agones, extensions)
    if extensions and allocator:
        yield from environment.other_variables(agones, extensions, None)
    if processor := agones.part("processor"):
        yield Leave(processor.name, "One of Muster's allocators always decides for all, so there is no processor.")
    if ping := agones.part("ping"):
        yield Leave(ping.name, "It keeps running, so Muster starts no ping service of its own.")
        yield from environment.ping_settings(ping)
