"""Whether a Fleet is ready, and what blocks it. The answer holds under Muster's control plane and Agones'."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ..kube.equivalence import equivalent
from ..kube.objects import controller_of, dig, is_controlled_by, is_deleting
from ..kube.shapes import Event, Fleet, GameServer, GameServerSet, Object, Pod
from ..servers import states
from ..servers.allocation_count import allocation_count
from ..servers.blockers import server_blockers
from .pulls import reported_progress
from .rollout import ready_floor


@dataclass(frozen=True)
class Readiness:
    replicas: int
    has_current_set: bool
    in_use: list[GameServer]
    """Allocated or Reserved, of any template. They count toward `replicas`."""
    ready: list[GameServer]
    not_ready: list[GameServer]
    outdated: list[GameServer]
    """Idle servers of an earlier template."""
    enough: int
    """How many must be Ready: see `ready_enough`."""

    @property
    def wanted(self) -> int:
        return max(0, self.replicas - len(self.in_use))

    @property
    def has_failures(self) -> bool:
        return any(states.state_of(server) in states.BROKEN for server in self.not_ready)

    @property
    def reached(self) -> bool:
        return not self.outdated and self.enough <= len(self.ready) <= self.wanted - len(self.not_ready)


def available_floor(fleet: Fleet, idle_target: int) -> int:
    return max(ready_floor(fleet["spec"], idle_target), min(idle_target, 1))


def ready_enough(fleet: Fleet, idle_target: int, servers: Iterable[GameServer]) -> int:
    """How many servers must be Ready. Normally that is all the idle ones.

    While matches keep ending, some replacement is always starting. Then the rollout's minimum is enough.
    """
    just_ended = (each for each in servers if states.is_leaving(each) or states.state_of(each) in states.PENDING)
    return available_floor(fleet, idle_target) if any(map(allocation_count, just_ended)) else idle_target


def may_be_reached(fleet: Fleet, sets: list[GameServerSet]) -> bool:
    """A first check that reads only the sets' status, which costs much less than listing the servers."""
    ready = sum(dig(each, "status", "readyReplicas") or 0 for each in sets)
    in_use = sum(map(counted_as_serving, sets)) - ready
    idle_target = max((fleet["spec"].get("replicas") or 0) - in_use, 0)
    return ready >= (available_floor(fleet, idle_target) if in_use else idle_target)


def progress(fleet: Fleet, current: GameServerSet | None, sets: list[GameServerSet]) -> str:
    ready = dig(current, "status", "readyReplicas") or 0
    idle = sum(dig(each, "status", "readyReplicas") or 0 for each in sets)
    in_use = sum(map(counted_as_serving, sets)) - idle
    wanted = max((fleet["spec"].get("replicas") or 0) - in_use, 0)
    older = f", and {idle - ready} of an earlier template still are" if idle > ready else ""
    return f"{ready} of {wanted} servers are Ready{older}"


def sets_of(fleet: Fleet, sets: Iterable[GameServerSet]) -> list[GameServerSet]:
    return [server_set for server_set in sets if is_controlled_by(server_set, fleet)]


def servers_of(sets: Iterable[GameServerSet], servers: Iterable[GameServer]) -> list[GameServer]:
    uids = {server_set["metadata"]["uid"] for server_set in sets}
    return [server for server in servers if dig(controller_of(server), "uid") in uids]


def assess(fleet: Fleet, sets: list[GameServerSet], servers: list[GameServer]) -> Readiness:
    sets = sets_of(fleet, sets)
    template = fleet["spec"]["template"]
    current = [one for one in sets if not is_deleting(one) and equivalent(one["spec"]["template"], template)]
    former = [one for one in sets if one not in current]
    members, replicas = servers_of(sets, servers), fleet["spec"].get("replicas") or 0
    live = [server for server in members if not states.is_leaving(server)]
    idle = [server for server in live if not states.is_in_use(server)]
    up_to_date = servers_of(current, idle)
    return Readiness(
        replicas=replicas,
        has_current_set=bool(current),
        in_use=[server for server in live if states.is_in_use(server)],
        ready=[server for server in up_to_date if states.state_of(server) == states.READY],
        not_ready=[server for server in up_to_date if states.state_of(server) != states.READY],
        outdated=servers_of(former, idle),
        enough=ready_enough(fleet, max(replicas - len(live) + len(idle), 0), members),
    )


def counted_as_serving(obj: Object) -> int:
    """Ready, Reserved and Allocated servers according to the status of a Fleet or set, which may lag."""
    return sum(dig(obj, "status", f"{state}Replicas") or 0 for state in ("ready", "reserved", "allocated"))


def stall_of(fleet: Fleet) -> str | None:
    """Why Muster's controller says that the Fleet is stalled, if it does."""
    for each in dig(fleet, "status", "conditions") or ():
        if (each.get("type"), each.get("status")) == ("Stalled", "True"):
            return str(each.get("message") or "")
    return None


def fleet_blockers(fleet: Fleet, readiness: Readiness, pods: list[Pod] | None, events: list[Event]) -> list[str]:
    if pulling := reported_progress(fleet):
        return [f"the rollout waits for its images: {stall_of(fleet) or pulling}"]
    found = [
        f"{condition.get('reason')}: {condition.get('message')}"
        for condition in dig(fleet, "status", "conditions") or ()
        if condition.get("type") == "ReplicaFailure" and condition.get("status") == "True"
    ]
    found += server_blockers(readiness.not_ready, pods, events)
    if not readiness.has_current_set and readiness.replicas:
        found.append("no GameServerSet has the current template; is the controller running?")
    if readiness.outdated:
        found.append(f"{len(readiness.outdated)} idle servers still run an earlier template")
    if len(readiness.ready) > readiness.wanted:
        found.append(f"{len(readiness.ready) - readiness.wanted} surplus servers are not retired yet")
    return found or ["the missing servers have not been created; is the controller running?"]
