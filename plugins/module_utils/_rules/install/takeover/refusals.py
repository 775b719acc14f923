"""Variables that a takeover refuses, because they depart from Agones' settings in a way that would hurt players."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NotRequired, TypedDict

from ...kube.objects import annotations_of
from ...kube.shapes import Unstructured
from ..layout.whole import Layout
from ..objects import title
from .installation import Installation
from .surroundings import agones_services

_METRICS_PORT = 8080


class TakeoverSettings(TypedDict):
    """The role's variables that must agree with those of the Agones that it replaces."""

    namespace: str
    game_namespaces: list[str]
    port_ranges: dict[str, list[int]]
    player_tracking: bool
    allocator_security: str
    stopped_by_hand: bool
    layout: NotRequired[Layout | None]
    """The services' Pods and Services, unless they run on a host."""
    service_annotations: NotRequired[dict[str, str]]


def takeover_problems(agones: Installation, settings: TakeoverSettings) -> Iterator[str]:
    for namespace in agones.namespaces:
        if namespace != settings["namespace"]:
            yield f"Set control_plane_namespace to {namespace}, where Agones' Services and certificates are."
    if missing := sorted(agones.server_namespaces - set(settings["game_namespaces"])):
        yield f"Add {', '.join(missing)} to control_plane_game_namespaces: there are game servers."
    for name, ports in agones.port_ranges.items():
        if settings["port_ranges"].get(name) != ports:
            yield f"Set control_plane_port_ranges.{name} to {ports}, as Agones has it."
    if agones.gates.get("PlayerTracking") and not settings["player_tracking"]:
        yield "Set control_plane_player_tracking to true, as Agones has it."
    if agones.allocator_security not in (None, settings["allocator_security"]):
        yield f"Set control_plane_allocator_security to {agones.allocator_security}, as Agones has it."
    if layout := settings.get("layout"):
        yield from _service_problems(agones, layout, settings.get("service_annotations") or {})


def _service_problems(agones: Installation, layout: Layout, allocator_annotations: Mapping[str, str]) -> Iterator[str]:
    listening = [_METRICS_PORT, *map(layout["pods"]["allocator"]["ports"].get, ("allocation", "grpc"))]
    for key, service in agones_services(agones):
        for port in service["spec"].get("ports") or () if key == "allocator" else ():
            if isinstance(target := port.get("targetPort"), int) and target not in listening:
                yield (
                    f"Set allocation or grpc in control_plane_pods.allocator.ports to {target}: "
                    f"{title(service)} sends matchmakers to that port."
                )
        if (ours := layout["services"].get(key)) and ours["spec"]["type"] == "LoadBalancer":
            annotations = ours["annotations"] or (allocator_annotations if key == "allocator" else {})
            is_limited = ours["spec"].get("loadBalancerSourceRanges") or annotations
            if _is_private(service) and not is_limited:
                yield (
                    f"Set control_plane_services.{key}.load_balancer_source_ranges: Muster would open a second load "
                    f"balancer to everyone, while that of {title(service)} is not public."
                )


def _is_private(service: Unstructured) -> bool:
    """Each cloud has its own annotation for an internal load balancer, and all of them use that word."""
    words = " ".join(f"{key}={value}" for key, value in annotations_of(service).items() if "balancer" in key)
    is_limited = service["spec"].get("loadBalancerSourceRanges") or "internal" in words.lower()
    return service["spec"]["type"] == "LoadBalancer" and bool(is_limited)
