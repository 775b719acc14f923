"""One step of a Fleet's rollout: the size of each of its sets, from how many servers each has now.

Matches count toward the Fleet's size whatever their build. What is left over, the idle target, is all that a rollout
moves, so it never waits for a match. Each step keeps to two bounds:

- surge: nothing is created that takes idle servers past the idle target plus maxSurge;
- floor: no Ready server is retired that takes Ready servers below the idle target minus maxUnavailable.

A Ready server that nobody can be given never takes the place of one that can, in either bound.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .. import names
from ..kube.objects import annotations_of, dig
from ..kube.shapes import Fleet, FleetSpec

GROWING = "growing"
STANDBY = "standby"
"""An old build that is known to work. It keeps enough servers Ready until a server of the new build has started."""
RETIRING = "retiring"

_DEFAULT_BOUND = "25%"
_DEFAULT_DEADLINE_SECONDS = 120


@dataclass(frozen=True)
class Census:
    """One set's servers that are not leaving."""

    matches: int = 0
    ready: int = 0
    unready: int = 0
    has_started: bool = False
    """Some server of this build has been Ready."""
    lacks_room: bool = False
    """Some server is held up by full nodes or a quota."""
    unusable: int = 0
    """How many of the Ready servers nobody can be given."""

    @property
    def usable(self) -> int:
        return self.ready - self.unusable

    @property
    def idle(self) -> int:
        return self.ready + self.unready


@dataclass(frozen=True)
class Target:
    replicas: int
    part: str | None


def plan_rollout(spec: FleetSpec, active: Census, old: Sequence[Census]) -> tuple[Target, list[Target]]:
    """Targets for the active set and for each old one. `old` is newest first."""
    replicas = spec.get("replicas") or 0
    final_size = max(replicas - sum(census.matches for census in old), 0)
    if not old or dig(spec, "strategy", "type") == "Recreate":
        return Target(final_size, None), [Target(0, RETIRING) for _set in old]

    idle_target = max(final_size - active.matches, 0)
    ceiling = idle_target + max(_bound(spec, "maxSurge", replicas, round_up=True), 1)
    # With no room for a surge, an old server has to go before a new one can start.
    floor = min(ready_floor(spec, idle_target), idle_target - active.lacks_room)

    needed = max(floor - active.usable, 0)
    kept = []
    for census in old:
        kept.append(min(census.usable, needed))
        needed -= kept[-1]
    # The active set's unusable servers may stay for good, so it gets others beside them until the old ones can go.
    extra = min(active.unusable, idle_target) if any(kept) else 0
    # Unusable servers fill what is left of the floor. They may come back, as when most nodes only seem to have failed.
    needed = max(needed - active.unusable, 0)
    for at, census in enumerate(old):
        spared = min(census.unusable, needed)
        kept[at] += spared
        needed -= spared

    standby = None if active.has_started else next((at for at, each in enumerate(old) if each.has_started), None)
    wanted = list(kept)
    if standby is not None:
        wanted[standby] += needed
        room = max(ceiling - active.idle - sum(census.idle for census in old), 0)
        kept[standby] = min(wanted[standby], old[standby].idle + room)

    old_idle = sum(max(census.idle, idle) for census, idle in zip(old, wanted, strict=True))
    # The active set keeps its Ready servers, because the floor above relies on them.
    active_idle = max(ceiling + extra - old_idle, active.ready)
    return Target(min(active.matches + active_idle, final_size + extra), GROWING if old_idle else None), [
        Target(census.matches + idle if idle else 0, STANDBY if at == standby and idle else RETIRING)
        for at, (census, idle) in enumerate(zip(old, kept, strict=True))
    ]


def ready_floor(spec: FleetSpec, idle_target: int) -> int:
    # A share of the idle servers, not of the whole Fleet: a quarter of a busy Fleet is more than all that are Ready.
    return idle_target - _bound(spec, "maxUnavailable", idle_target, round_up=False)


def progress_deadline(fleet: Fleet) -> int:
    text = annotations_of(fleet).get(names.PROGRESS_DEADLINE_ANNOTATION, "")
    return int(text) if text.isdecimal() and len(text) < 10 else _DEFAULT_DEADLINE_SECONDS


def _bound(spec: FleetSpec, name: str, whole: int, *, round_up: bool) -> int:
    value: int | str = dig(spec, "strategy", "rollingUpdate", name) or _DEFAULT_BOUND
    if isinstance(value, int):
        return value
    return (int(value.rstrip("%")) * whole + (99 if round_up else 0)) // 100
