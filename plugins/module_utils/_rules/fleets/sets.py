"""What a Fleet wants of its sets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .. import names
from ..kube.objects import Json, annotations_of, dig, finalizers_of, is_deleting, name_of
from ..kube.patches import conditional, difference, merged
from ..kube.shapes import Fleet, GameServer, GameServerSet, Pod
from ..servers import states
from .rollout import Census, Target, plan_rollout
from .templates import active_set, age_rank, new_set, with_inherited


class FleetView:
    """A Fleet with its sets and their servers, at one moment."""

    def __init__(
        self,
        fleet: Fleet,
        sets: Sequence[tuple[GameServerSet, list[GameServer]]],
        pod_of: Callable[[GameServer], Pod | None],
        is_usable: Callable[[GameServer], bool] = lambda _server: True,
    ) -> None:
        self.fleet = fleet
        self.pod_of = pod_of
        self._is_usable = is_usable
        self.active = active_set(fleet, (each for each, _servers in sets))
        self.old = sorted((each for each, _servers in sets if each is not self.active), key=age_rank, reverse=True)
        self.servers = [server for _set, servers in sets for server in servers]
        self._servers_by_set = {name_of(each): servers for each, servers in sets}

    def servers_of(self, server_set: GameServerSet | None) -> list[GameServer]:
        return self._servers_by_set[name_of(server_set)] if server_set else []

    def census(self, server_set: GameServerSet | None) -> Census:
        matches, ready, unready, unusable, lacks_room = 0, 0, 0, 0, False
        for server in self.servers_of(server_set):
            state = states.state_of(server)
            if states.is_leaving(server) or state == states.UNHEALTHY:
                continue
            if state in states.IN_USE:
                matches += 1
            elif state == states.READY:
                ready += 1
                # Only a rollout needs to know, and asking is costly in a large Fleet.
                unusable += bool(self.old) and not self._is_usable(server)
            else:
                unready += 1
                lacks_room = lacks_room or self._lacks_room(server)
        if server_set and is_deleting(server_set):
            return Census(matches, 0, ready + unready)  # its Ready servers are about to go
        has_started = bool(matches or ready or dig(server_set, "status", "hasStarted"))
        return Census(matches, ready, unready, has_started, lacks_room, unusable)

    def _lacks_room(self, server: GameServer) -> bool:
        conditions = dig(self.pod_of(server), "status", "conditions") or ()
        return any(each.get("reason") == "Unschedulable" for each in conditions) or (
            "exceeded quota" in annotations_of(server).get(names.REASON_ANNOTATION, "")
        )


@dataclass
class SetsPlan:
    create: GameServerSet | None = None
    update: list[tuple[GameServerSet, Json]] = field(default_factory=list)
    delete: list[GameServerSet] = field(default_factory=list)


def adoption_patch(fleet: Fleet) -> Json | None:
    """The controller's first write. It comes before any set, so no Fleet has servers without the finalizer."""
    if names.DRAIN_FINALIZER in finalizers_of(fleet):
        return None
    version = annotations_of(fleet).get(names.SDK_VERSION_ANNOTATION, names.AGONES_VERSION)
    metadata = {
        "finalizers": [*finalizers_of(fleet), names.DRAIN_FINALIZER],
        "annotations": {names.SDK_VERSION_ANNOTATION: version},
    }
    return conditional(fleet, {"metadata": metadata})


def plan_sets(view: FleetView) -> SetsPlan:
    spec = view.fleet["spec"]
    # Only a rollout needs the count, and a busy Fleet is planned many times a second.
    active = view.census(view.active) if view.old else Census()
    target, old_targets = plan_rollout(spec, active, [view.census(each) for each in view.old])
    plan = SetsPlan()
    sized = [
        (each, old_target) for each, old_target in zip(view.old, old_targets, strict=True) if not is_deleting(each)
    ]
    if view.active:
        sized.append((view.active, target))
    else:
        plan.create = _sized(new_set(view.fleet, 0), view.fleet, target)
    for server_set, size in sized:
        if patch := difference(server_set, _sized(server_set, view.fleet, size)):
            plan.update.append((server_set, conditional(server_set, patch)))
        elif server_set is not view.active and not size.replicas and not view.servers_of(server_set):
            plan.delete.append(server_set)
    return plan


def _sized(server_set: GameServerSet, fleet: Fleet, target: Target) -> GameServerSet:
    spec = with_inherited(server_set["spec"] | {"replicas": target.replicas}, fleet)
    metadata: Json = {"finalizers": list(dict.fromkeys([*finalizers_of(server_set), names.DRAIN_FINALIZER]))}
    if target.part != annotations_of(server_set).get(names.ROLLOUT_ANNOTATION):
        metadata["annotations"] = {names.ROLLOUT_ANNOTATION: target.part}
    return merged(server_set, {"metadata": metadata}) | {"spec": spec}
