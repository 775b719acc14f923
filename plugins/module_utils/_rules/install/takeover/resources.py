"""Requests and limits. Agones' are sized for Go programs, and Muster's Python needs more."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from typing import TypeAlias

from ...kube.quantities import quantity
from ...servers.pods.sidecar_settings import DEFAULT_RESOURCES
from .findings import Findings, Leave, carry
from .installation import Part

Resources: TypeAlias = Mapping[str, Mapping[str, str]]
"""Amounts by resource, under `requests` and `limits`."""

# Muster sets no CPU limit. Below these, a start or a burst of calls takes long enough to fail a probe.
_LEAST_SERVICE_CPU_LIMIT = "500m"
_LEAST_SIDECAR_CPU_LIMIT = "200m"
_CHART_SIDECAR: Resources = {"requests": {"cpu": "30m"}, "limits": {}}
_SIDES = ("requests", "limits")
_NAMES = ("cpu", "memory")


def service_resources(part: Part, service: str, defaults: Resources) -> Findings:
    given: Resources = part.container.get("resources") or {}
    for name in sorted({name for side in _SIDES for name in given.get(side, {})}.difference(_NAMES)):
        yield Leave(f"{part.name}: the resource {name}", "Muster writes no log files, and needs only CPU and memory.")
    yield from _fitted(part.name, f"resources.{service}", given, defaults, _LEAST_SERVICE_CPU_LIMIT)


def sidecar_resources(controller: Part) -> Findings:
    def amounts(end: str) -> dict[str, str]:
        texts = {name: controller.environment.get(f"SIDECAR_{name.upper()}_{end}", "0") for name in _NAMES}
        # The chart writes 0 for "not set".
        return {name: text for name, text in texts.items() if quantity(text)}

    given = {"requests": amounts("REQUEST"), "limits": amounts("LIMIT")}
    if given == _CHART_SIDECAR:
        reason = "They are the chart's defaults for a Go program, so Muster's own apply."
        yield Leave("The sidecar's resources (30m of CPU, no memory)", reason)
    else:
        yield from _fitted("The sidecar", "sidecar_resources", given, DEFAULT_RESOURCES, _LEAST_SIDECAR_CPU_LIMIT)


def _fitted(owner: str, path: str, given: Resources, defaults: Resources, least_cpu_limit: str) -> Findings:
    """An amount that is too small is raised and not dropped, because a quota may ask for it."""
    least = {"requests": defaults["requests"], "limits": {"cpu": least_cpu_limit, **defaults["limits"]}}
    fitted = {side: dict(defaults[side]) for side in _SIDES}
    for name in _NAMES:
        theirs = {side: given[side][name] for side in _SIDES if name in given.get(side, {})}
        for side, amount in theirs.items():
            fitted[side][name] = max(amount, least[side].get(name, "0"), key=_size)
        if name in fitted["limits"]:
            request = fitted["requests"].get(name, "0")
            fitted["limits"][name] = max(fitted["limits"][name], request, key=_size)
            # A Pod is Guaranteed only while each request equals its limit, which a missing request does.
            if "limits" in theirs and _size(theirs.get("requests", theirs["limits"])) == _size(theirs["limits"]):
                fitted["requests"][name] = fitted["limits"][name]
        for side, amount in theirs.items():
            if _size(fitted[side][name]) != _size(amount):
                reason = f"It is sized for a Go program, so Muster uses {fitted[side][name]}."
                yield Leave(f"{owner}: {side}.{name}={amount}", reason)
    if fitted != {side: defaults[side] for side in _SIDES}:
        yield carry(path, fitted)


def _size(amount: str) -> Decimal:
    return quantity(amount) or Decimal(0)
