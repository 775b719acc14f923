"""Whether a Fleet is ready, and what blocks it. Uses only what every control plane stores."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from . import names, states
from .counting import allocation_count
from .equivalence import equivalent
from .objects import Json, annotations_of, controller_of, dig, is_controlled_by, is_deleting, name_of
from .rollout import ready_floor

_BLOCKERS_SHOWN = 5
_REASON_LENGTH = 400


@dataclass(frozen=True)
class Readiness:
    replicas: int
    has_current_set: bool
    in_use: list[Json]
    """Allocated or Reserved, of any template. They count toward `replicas`."""
    ready: list[Json]
    not_ready: list[Json]
    outdated: list[Json]
    """Idle servers of an earlier template."""
    enough: int
    """How many must be Ready: see `ready_enough`."""

    @property
    def wanted(self) -> int:
        return max(0, self.replicas - len(self.in_use))

    @property
    def reached(self) -> bool:
        return not self.outdated and self.enough <= len(self.ready) <= self.wanted - len(self.not_ready)


def available_floor(fleet: Json, idle_target: int) -> int:
    return max(ready_floor(fleet["spec"], idle_target), min(idle_target, 1))


def ready_enough(fleet: Json, idle_target: int, servers: Iterable[Json]) -> int:
    """All that are wanted; but while matches keep ending some replacement is always starting, so then the floor."""
    just_ended = (each for each in servers if states.is_leaving(each) or states.state_of(each) in states.PENDING)
    return available_floor(fleet, idle_target) if any(map(allocation_count, just_ended)) else idle_target


def may_be_reached(fleet: Json, sets: list[Json]) -> bool:
    """From the sets' status alone, which costs much less than listing the servers."""
    ready = sum(dig(each, "status", "readyReplicas") or 0 for each in sets)
    in_use = sum(map(counted_as_serving, sets)) - ready
    idle_target = max((fleet["spec"].get("replicas") or 0) - in_use, 0)
    return ready >= (available_floor(fleet, idle_target) if in_use else idle_target)


def sets_of(fleet: Json, sets: Iterable[Json]) -> list[Json]:
    return [server_set for server_set in sets if is_controlled_by(server_set, fleet)]


def servers_of(sets: Iterable[Json], servers: Iterable[Json]) -> list[Json]:
    uids = {server_set["metadata"]["uid"] for server_set in sets}
    return [server for server in servers if dig(controller_of(server), "uid") in uids]


def assess(fleet: Json, sets: list[Json], servers: list[Json]) -> Readiness:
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


def counted_as_serving(obj: Json) -> int:
    """Ready, Reserved and Allocated servers according to the status of a Fleet or set, which may lag."""
    return sum(dig(obj, "status", f"{state}Replicas") or 0 for state in ("ready", "reserved", "allocated"))


def fleet_blockers(fleet: Json, readiness: Readiness, pods: list[Json] | None, events: list[Json]) -> list[str]:
    found = [
        f"{condition.get('reason')}: {condition.get('message')}"
        for condition in dig(fleet, "status", "conditions") or ()
        if condition.get("type") == "ReplicaFailure" and condition.get("status") == "True"
    ]
    found += server_blockers(readiness.not_ready, pods, events)
    if not readiness.has_current_set and readiness.wanted:
        found.append("no GameServerSet has the current template; is the controller running?")
    if readiness.outdated:
        found.append(f"{len(readiness.outdated)} idle servers still run an earlier template")
    if len(readiness.ready) > readiness.wanted:
        found.append(f"{len(readiness.ready) - readiness.wanted} surplus servers are not retired yet")
    return found or ["the missing servers have not been created; is the controller running?"]


def server_blockers(servers: list[Json], pods: list[Json] | None, events: list[Json]) -> list[str]:
    """One line for each cause, the commonest first. `pods` is None where they may not be read."""
    pod_named = {name_of(pod): pod for pod in pods or ()}
    in_order = sorted(events, key=lambda event: event.get("lastTimestamp") or "")
    warnings = {dig(event, "involvedObject", "name"): event.get("message") for event in in_order}
    by_cause = defaultdict(list)
    for server in servers:
        name, state = name_of(server), states.state_of(server)
        pod = pod_named.get(name)
        cause = annotations_of(server).get(names.REASON_ANNOTATION) or next(_pod_problems(pod or {}), None)
        cause = cause or warnings.get(name) or _usual_cause(state, pod, pods is not None)
        by_cause[state or "new", cause.replace(name, "<name>")[:_REASON_LENGTH]].append(name)
    commonest = sorted(by_cause.items(), key=lambda entry: (-len(entry[1]), entry[0]))[:_BLOCKERS_SHOWN]
    return [f"{len(members)} {state} (such as {min(members)}): {cause}" for (state, cause), members in commonest]


def _pod_problems(pod: Json) -> Iterator[str]:
    status = pod.get("status") or {}
    for condition in status.get("conditions") or ():
        if condition.get("type") == "PodScheduled" and condition.get("status") == "False":
            yield f"its Pod is not scheduled: {condition.get('message') or condition.get('reason')}"
    for container in (*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())):
        waiting, ended = dig(container, "state", "waiting"), dig(container, "state", "terminated")
        if waiting and waiting.get("reason") != "PodInitializing":
            yield f"container {container['name']}: {waiting.get('reason')} {waiting.get('message', '')}".strip()
        elif ended and ended.get("exitCode"):
            yield f"container {container['name']} exited with code {ended['exitCode']} ({ended.get('reason')})"
    if status.get("phase") == "Failed":
        yield f"its Pod failed: {status.get('message') or status.get('reason')}"


def _usual_cause(state: str, pod: Json | None, pods_are_known: bool) -> str:
    if state in ("", states.PORT_ALLOCATION, states.CREATING, states.REQUEST_READY):
        return "it waits for the controller; is that running?"
    if not pods_are_known:
        return "its Pod may say why, but these credentials cannot list Pods"
    if pod is None:
        return "it has no Pod"
    phase = dig(pod, "status", "phase")
    if phase == "Running" and state == states.SCHEDULED:
        return "its Pod runs, but the game has not called Ready"
    return f"its Pod is {phase}"
