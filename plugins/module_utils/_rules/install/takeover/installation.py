"""Agones' installation, as its live objects show it. A plain `install.yaml` leaves no Helm release to ask."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from ...kube.objects import Json, dig, key_of, name_of
from ...kube.shapes import Object, Unstructured
from ...kube.shapes.pods import Container

SDK_ACCOUNT: Final = "agones-sdk"
ROLE_LABELS: Final = ("agones.dev/role", "multicluster.agones.dev/role")


@dataclass(frozen=True)
class Part:
    """One of Agones' Deployments."""

    deployment: Unstructured

    @property
    def name(self) -> str:
        return name_of(self.deployment)

    @property
    def template(self) -> Unstructured:
        template: Unstructured = self.deployment["spec"]["template"]
        return template

    @property
    def pod(self) -> Json:
        return self.template["spec"]

    @property
    def container(self) -> Container:
        containers: list[Container] = self.pod["containers"]
        return next((each for each in containers if each.get("name") == self.name), containers[0])

    @property
    def environment(self) -> dict[str, str]:
        """The variables that have a literal value. Of two with one name the last counts, as in Kubernetes."""
        entries = {each["name"]: each for each in self.container.get("env") or ()}
        return {name: each.get("value", "") for name, each in entries.items() if not each.get("valueFrom")}

    def number(self, variable: str) -> int | None:
        text = self.environment.get(variable, "")
        return int(text) if text.isdecimal() and len(text) < 10 else None

    def is_on(self, variable: str) -> bool:
        return is_true(self.environment.get(variable, ""))


@dataclass(frozen=True)
class Installation:
    objects: Sequence[Unstructured]
    """Agones' Deployments and hooks, and the objects around them that hold settings."""
    server_namespaces: frozenset[str] = frozenset()
    unreadable: Sequence[str] = ()
    """The kinds that the credentials may not list."""

    def all(self, kind: str) -> list[Unstructured]:
        return [each for each in self.objects if each["kind"] == kind]

    def one(self, kind: str, name: str, namespace: str | None = None) -> Unstructured | None:
        named = (each for each in self.all(kind) if name_of(each) == name)
        return next((each for each in named if namespace in (None, key_of(each)[0])), None)

    def part(self, role: str) -> Part | None:
        deployment = self.one("Deployment", f"agones-{role}")
        return Part(deployment) if deployment else None

    @property
    def namespaces(self) -> list[str]:
        """Where its Deployments are. One installation has one such namespace."""
        return sorted({key_of(each)[0] for each in self.all("Deployment")})

    @property
    def sdk_account(self) -> str:
        controller = self.part("controller")
        return (controller and controller.environment.get("SDK_SERVICE_ACCOUNT")) or SDK_ACCOUNT

    def services_of(self, role: str) -> list[Unstructured]:
        """The Services through which callers reach a part. Those for metrics have the role as a label."""
        return [
            each
            for each in self.all("Service")
            if role in map((dig(each, "spec", "selector") or {}).get, ROLE_LABELS) and not has_role(each)
        ]

    @property
    def monitors(self) -> list[Unstructured]:
        names = ("agones-controller-monitor", "agones-allocator-monitor")
        return [each for each in self.all("ServiceMonitor") if name_of(each) in names]

    @property
    def port_ranges(self) -> dict[str, list[int]]:
        if not (controller := self.part("controller")):
            return {}
        try:
            others = json.loads(controller.environment.get("ADDITIONAL_PORT_RANGES") or "{}")
        except ValueError:
            others = {}
        ranges: Json = others if isinstance(others, dict) else {}
        ranges["default"] = [controller.number("MIN_PORT"), controller.number("MAX_PORT")]
        return {name: ports for name, ports in ranges.items() if _is_pair(ports)}

    @property
    def gates(self) -> dict[str, bool]:
        """The feature gates that were set."""
        controller = self.part("controller")
        pairs = (controller.environment.get("FEATURE_GATES", "") if controller else "").split("&")
        return {name: is_true(value) for name, _sign, value in (each.partition("=") for each in pairs) if name}

    @property
    def allocator_security(self) -> str | None:
        if not (allocator := self.part("allocator")):
            return None
        return "none" if allocator.is_on("DISABLE_TLS") else "tls" if allocator.is_on("DISABLE_MTLS") else "mtls"


def is_true(text: str) -> bool:
    """As Go reads a boolean."""
    return text.lower() in ("1", "t", "true")


def has_role(obj: Object) -> bool:
    labels: Mapping[str, str] = obj["metadata"].get("labels") or {}
    return any(label in labels for label in ROLE_LABELS)


def _is_pair(ports: object) -> bool:
    return isinstance(ports, list) and [type(each) for each in ports] == [int, int]
