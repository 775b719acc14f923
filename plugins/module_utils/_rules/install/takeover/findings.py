"""What a rule says about one of Agones' settings."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from ...kube.objects import annotations_of, labels_of
from ...kube.shapes import Object
from .installation import ROLE_LABELS

# The chart, Kubernetes and deployment tools write these. With a tool's mark, that tool would prune Muster's objects.
_NOT_THE_OPERATORS = frozenset(
    {
        *ROLE_LABELS,
        "app",
        "chart",
        "component",
        "heritage",
        "release",
        "revision/tls-cert",
        "cluster-autoscaler.kubernetes.io/safe-to-evict",
        "prometheus.io/scrape",
        "prometheus.io/port",
        "prometheus.io/path",
    }
)
_TOOLS = (
    "app.kubernetes.io",
    "kubectl.kubernetes.io",
    "helm.sh",
    "argocd.argoproj.io",
    "toolkit.fluxcd.io",
    "openshift.io",
    "muster",
)


@dataclass(frozen=True)
class Carry:
    path: tuple[str, ...]
    """A role variable without its prefix, and the keys that lead into it."""
    value: object


@dataclass(frozen=True)
class Leave:
    setting: str
    reason: str


Findings: TypeAlias = Iterator[Carry | Leave]


def carry(path: str, value: object) -> Carry:
    return Carry(tuple(path.split(".")), value)


def operators_own(marks: Mapping[str, str]) -> dict[str, str]:
    """The labels or annotations that the operator added."""
    return {key: value for key, value in marks.items() if key not in _NOT_THE_OPERATORS and not _is_a_tools(key)}


def carry_metadata(obj: Object, *path: str) -> Findings:
    for key, marks in (("labels", labels_of(obj)), ("annotations", annotations_of(obj))):
        if own := operators_own(marks):
            yield Carry((*path, key), own)


def _is_a_tools(key: str) -> bool:
    domain = key.rpartition("/")[0]
    return any(domain == tool or domain.endswith(f".{tool}") for tool in _TOOLS)
