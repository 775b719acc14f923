"""Whether the games of a fleet keep working once their sidecar has another version."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TypedDict

from .. import names
from ..kube.objects import Key
from ..kube.shapes import Pod
from . import versions

Sidecars = Counter[tuple[str | None, int | None]]
"""How many servers run each sidecar, by its image and its version. Either is None if it is unknown."""


class MethodVerdict(TypedDict):
    name: str
    verdict: str
    reason: str


class SidecarSummary(TypedDict):
    image: str | None
    version: str | None
    servers: int
    keeps_unknown_fields: bool


class FleetVerdict(TypedDict):
    name: str
    namespace: str
    sidecars: list[SidecarSummary]
    sdk_version: str | None
    verdict: str
    methods: list[MethodVerdict]


def usual_methods() -> list[str]:
    """The methods that a game is taken to call if nobody says which: all that are stable or beta."""
    return [name for name, method in versions.METHODS.items() if method.level_in(versions.NEWEST) != versions.ALPHA]


def sidecar_image(pod: Pod) -> str | None:
    containers = (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])
    return next((each["image"] for each in containers if each["name"] == names.SIDECAR_CONTAINER), None)


def judge_fleet(fleet: Key, sidecars: Sidecars, methods: list[str], built: int | None, target: int) -> FleetVerdict:
    """If `built` does not give the games' SDK version, they are taken to be as old as the fleet's oldest sidecar."""
    # An unknown version counts as 0, because such a sidecar may be older than any other.
    version = built or min((version or 0 for _image, version in sidecars), default=0) or None
    verdicts = judge_methods(methods, version, target)
    return {
        "name": fleet[1],
        "namespace": fleet[0],
        "sidecars": _summaries(sidecars),
        "sdk_version": _spelled(version),
        "verdict": worst(verdicts) or versions.AT_RISK,
        "methods": verdicts,
    }


def judge_methods(methods: list[str], built: int | None, target: int) -> list[MethodVerdict]:
    verdicts = {name: versions.judge(name, built, target) for name in methods} if built else {}
    return [{"name": name, "verdict": verdict, "reason": reason} for name, (verdict, reason) in verdicts.items()]


def worst(entries: Sequence[MethodVerdict | FleetVerdict]) -> str | None:
    return max((entry["verdict"] for entry in entries), key=versions.VERDICTS.index, default=None)


def _summaries(sidecars: Sidecars) -> list[SidecarSummary]:
    return [
        {
            "image": image,
            "version": _spelled(version),
            "servers": sidecars[image, version],
            "keeps_unknown_fields": (version or 0) > versions.LAST_WHOLE_WRITER,
        }
        for image, version in sorted(sidecars, key=lambda key: (key[1] or 0, key[0] or ""))
    ]


def _spelled(version: int | None) -> str | None:
    return f"1.{version}" if version else None
