"""Why servers are not Ready, in words, from their Pods and Events."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from .. import names
from ..kube.objects import annotations_of, dig, is_deleting, name_of
from ..kube.shapes import Event, GameServer, Pod
from . import states

_BLOCKERS_SHOWN = 5
_REASON_LENGTH = 400


def server_blockers(servers: list[GameServer], pods: list[Pod] | None, events: list[Event]) -> list[str]:
    """One line for each cause, the commonest first. `pods` is None where they may not be read."""
    pod_named = {name_of(pod): pod for pod in pods or ()}
    in_order = sorted(events, key=lambda event: event.get("lastTimestamp") or "")
    warnings = {dig(event, "involvedObject", "name"): event.get("message") for event in in_order}
    by_cause = defaultdict(list)
    for server in servers:
        name, state = name_of(server), states.state_of(server)
        pod = pod_named.get(name)
        cause = annotations_of(server).get(names.REASON_ANNOTATION)
        # Agones' Events do not tell a lost Pod from a crash.
        if not cause and pods is not None and _has_lost_its_pod(server, pod):
            cause = states.POD_GONE
        cause = cause or next(_pod_problems(pod or {}), None)
        cause = cause or warnings.get(name) or _usual_cause(state, pod, pods is not None)
        by_cause[state or "new", cause.replace(name, "<name>")[:_REASON_LENGTH]].append(name)
    commonest = sorted(by_cause.items(), key=lambda entry: (-len(entry[1]), entry[0]))[:_BLOCKERS_SHOWN]
    return [f"{len(members)} {state} (such as {min(members)}): {cause}" for (state, cause), members in commonest]


def _has_lost_its_pod(server: GameServer, pod: Pod | None) -> bool:
    return states.state_of(server) == states.UNHEALTHY and not is_deleting(server) and (not pod or is_deleting(pod))


def _pod_problems(pod: Pod) -> Iterator[str]:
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


def _usual_cause(state: str, pod: Pod | None, pods_are_known: bool) -> str:
    may_turn_ready = state == states.REQUEST_READY and dig(pod, "status", "phase") != "Pending"
    if may_turn_ready or state in ("", states.PORT_ALLOCATION, states.CREATING):
        return "it waits for the controller; is that running?"
    if not pods_are_known:
        return "its Pod may say why, but these credentials cannot list Pods"
    if pod is None:
        return "it has no Pod"
    phase = dig(pod, "status", "phase")
    if phase == "Running" and state == states.SCHEDULED:
        return "its Pod runs, but the game has not called Ready"
    return f"its Pod is {phase}"
