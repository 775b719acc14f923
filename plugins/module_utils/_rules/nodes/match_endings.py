"""Why a match ended, as far as its server, Pod and node tell. A match lasts while its server is Allocated."""

from __future__ import annotations

from enum import StrEnum

from .. import names
from ..kube.nodes import is_healthy
from ..kube.objects import annotations_of, controller_of, dig, is_deleting
from ..kube.shapes import GameServer, Node, Pod
from ..servers import states
from ..servers.allocation_count import last_was_in_match
from ..servers.pods.health import is_silent

# Kubernetes gives a Pod this condition before it evicts, preempts or collects it.
DISRUPTION = "DisruptionTarget"
# What a kubelet says of a Pod that it stopped because its node shut down.
_NODE_SHUTDOWN = ("Terminated", "NodeShutdown")


class Ending(StrEnum):
    """The values are those of a metric's label: add, never rename."""

    SHUTDOWN = "shutdown"
    REUSED = "reused"
    CRASHED = "crashed"
    OUT_OF_MEMORY = "out_of_memory"
    HEALTH_CHECK_FAILED = "health_check_failed"
    NODE_LOST = "node_lost"
    EVICTED = "evicted"
    POD_DELETED = "pod_deleted"
    SERVER_DELETED = "server_deleted"
    FORCED = "forced"
    UNCLAIMED = "unclaimed"
    EMPTY = "empty"
    TIME_LIMIT = "time_limit"
    OTHER = "other"


_MARKED = (Ending.FORCED, Ending.UNCLAIMED, Ending.EMPTY, Ending.TIME_LIMIT)


def is_in_match(server: GameServer | None) -> bool:
    return server is not None and states.state_of(server) == states.ALLOCATED and not is_deleting(server)


def has_just_ended(server: GameServer, pod: Pod | None) -> bool:
    """Whether its match has ended, and no controller has acted on that yet. A new leader counts these."""
    state = states.state_of(server)
    if is_deleting(server):
        return state == states.ALLOCATED and pod is not None and not is_deleting(pod)
    # Outside a set, an Unhealthy server stays for good.
    is_due = state == states.SHUTDOWN or (state == states.UNHEALTHY and controller_of(server) is not None)
    return is_due and last_was_in_match(server)


def ending_of(server: GameServer | None, pod: Pod | None, node: Node | None) -> Ending:
    """`server` is as it was just after the match, and `pod` as it was last seen, even if it is gone now."""
    if server is None:
        return Ending.OTHER
    state, reason = states.state_of(server), annotations_of(server).get(names.REASON_ANNOTATION, "")
    if state == states.ALLOCATED:
        return Ending.SERVER_DELETED
    if (mark := states.end_mark(server)) and mark[0] in _MARKED:
        return Ending(mark[0])
    if state != states.SHUTDOWN and state not in states.BROKEN:
        return Ending.REUSED
    if reason == states.FORCED:
        return Ending.FORCED
    if is_silent(server):
        return Ending.HEALTH_CHECK_FAILED
    # A game that is told to stop may well call Shutdown or exit, but its match was still cut short.
    if reason == states.POD_GONE or (pod is not None and is_deleting(pod) and not is_deleting(server)):
        return _disruption(pod, node) or Ending.POD_DELETED
    if reason.startswith(states.POD_FAILED):
        return _disruption(pod, node) or _failure(server, pod)
    if state != states.SHUTDOWN:
        return Ending.OTHER
    return (_disruption(pod, node) if dig(pod, "status", "reason") else None) or Ending.SHUTDOWN


def _disruption(pod: Pod | None, node: Node | None) -> Ending | None:
    reason = dig(pod, "status", "reason")
    if node is None or not is_healthy(node) or reason in _NODE_SHUTDOWN:
        return Ending.NODE_LOST
    conditions = dig(pod, "status", "conditions") or ()
    is_target = any(each["type"] == DISRUPTION and each["status"] == "True" for each in conditions)
    return Ending.EVICTED if is_target or reason == "Evicted" else None


def _failure(server: GameServer, pod: Pod | None) -> Ending:
    for container in dig(pod, "status", "containerStatuses") or ():
        is_game = container["name"] == server["spec"].get("container")
        if is_game and dig(container, "state", "terminated", "reason") == "OOMKilled":
            return Ending.OUT_OF_MEMORY
    return Ending.CRASHED
