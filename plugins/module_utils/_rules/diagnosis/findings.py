"""What a check reads and what it reports, and the findings about a cluster as a whole."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from ..kube.missing import Missing
from ..kube.objects import Key, key_of
from ..kube.printable import printable
from ..kube.shapes import (
    Event,
    Fleet,
    FleetAutoscaler,
    GameServer,
    GameServerSet,
    Lease,
    Node,
    Object,
    Pod,
    Unstructured,
)
from .control_planes import ControlPlane, is_silent

ERROR = "error"
WARNING = "warning"


@dataclass(frozen=True)
class Finding:
    check: str
    severity: str
    subject: str
    problem: str
    advice: str
    fleet: Key | None = None
    """The fleet whose supply of servers it is about."""

    @property
    def shown(self) -> dict[str, str]:
        """A finding quotes the cluster, and is meant to be printed."""
        return {name: printable(getattr(self, name)) for name in ("check", "severity", "subject", "problem", "advice")}


@dataclass
class Survey:
    """The objects of one namespace. If Pods could not be read, `pods` is None. Other unread lists are empty."""

    namespace: str
    fleets: list[Fleet] = field(default_factory=list)
    sets: list[GameServerSet] = field(default_factory=list)
    servers: list[GameServer] = field(default_factory=list)
    autoscalers: list[FleetAutoscaler] = field(default_factory=list)
    pods: list[Pod] | None = None
    events: list[Event] = field(default_factory=list)
    """The warnings about its servers."""
    refusals: list[Event] = field(default_factory=list)
    """The Events that tell of a refused write to an object of any kind."""
    quotas: list[Unstructured] = field(default_factory=list)
    nodes: Mapping[str, Node] | None = None
    """The cluster's nodes by name, or None if they were not read."""


NOT_INSTALLED = Finding(
    "control_plane",
    ERROR,
    "Cluster",
    "neither Muster nor Agones is installed",
    "Run the playbook muster.agones.install.",
)


def title_of(kind: str, obj: Object) -> str:
    return f"{kind} {'/'.join(key_of(obj))}"


def errors_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda each: each.severity != ERROR)


def is_healthy(findings: Iterable[Finding]) -> bool:
    return all(each.severity != ERROR for each in findings)


def diagnose_name(missing: Missing) -> Finding:
    return Finding("names", WARNING, missing.subject, str(missing), "Correct the name. Nothing was checked under it.")


def diagnose_rights(unread: Collection[str]) -> Iterator[Finding]:
    """`unread` names the kinds that the credentials were not allowed to list."""
    if unread:
        problem = f"they may not list {', '.join(sorted(unread))}, so those were not checked"
        yield Finding("rights", WARNING, "These credentials", problem, "Run this with more rights.")


def diagnose_control_plane(plane: ControlPlane) -> Iterator[Finding]:
    if plane.running is False:
        advice = "Read its log, then run the playbook muster.agones.install, or Agones' installer, again."
        problem = "no controller is running, so no server is created, replaced or removed"
        yield Finding("control_plane", ERROR, f"{plane.name} controller", problem, advice)


def diagnose_allocator(leases: Iterable[Lease], now: float) -> Iterator[Finding]:
    """An install without an allocator has no Lease. One that was turned off on purpose leaves its Lease behind."""
    if any(is_silent(lease, now) for lease in leases):
        problem = "no allocator is running, so matchmakers get no server"
        advice = "Read its log, then run the playbook muster.agones.install again."
        yield Finding("control_plane", WARNING, "muster allocator", problem, advice)
