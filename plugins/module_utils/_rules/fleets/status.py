"""What the status of a set or a Fleet says about its servers and its rollout."""

from __future__ import annotations

import heapq
import re
from collections.abc import Sequence
from typing import cast

from ..kube.conditions import Condition, with_conditions
from ..kube.objects import dig, is_deleting
from ..kube.shapes import Fleet, FleetStatus, GameServer, GameServerSet, GameServerSetStatus
from ..kube.timestamps import parse_timestamp
from ..servers import states
from ..servers.blockers import server_blockers
from ..servers.pods.pending_pod import awaits_pod
from .pulls import PULLING, Pull
from .readiness import available_floor, ready_enough
from .replica_counts import tally
from .rollout import progress_deadline
from .scaling import desired_replicas
from .sets import FleetView
from .start_failures import REPLICA_FAILURE, Backoff, replica_failure
from .templates import age_rank

# Causes are sought among this many of the longest-waiting servers.
_SAMPLE = 20


def set_status(
    server_set: GameServerSet, servers: Sequence[GameServer], backoff: Backoff, now: float
) -> GameServerSetStatus:
    counts = tally(server_set, servers)
    started = counts["readyReplicas"] + counts["reservedReplicas"] + counts["allocatedReplicas"]
    failure = replica_failure(servers, backoff, short=started < desired_replicas(server_set))
    return {
        **counts,
        "shutdownReplicas": len(servers) - counts["replicas"],
        "observedGeneration": server_set["metadata"]["generation"],
        "hasStarted": bool(started or dig(server_set, "status", "hasStarted")),
        "conditions": with_conditions(server_set, [failure], now),
    }


def fleet_status(
    view: FleetView, now: float, set_refusal: str = "", pull: Pull | None = None
) -> tuple[FleetStatus, float | None]:
    """The status, and the seconds after which it will change by time alone.

    `set_refusal` is the API server's message, if it has just refused to write one of the Fleet's sets.
    """
    fleet = view.fleet
    status = cast("FleetStatus", tally(fleet, view.servers))
    updated = [server for server in view.servers_of(view.active) if not states.is_leaving(server)]
    not_started = (each for each in updated if states.state_of(each) != states.READY and not states.is_in_use(each))
    waiting = heapq.nsmallest(_SAMPLE, not_started, key=age_rank)
    idle_target = max(desired_replicas(fleet) - status["allocatedReplicas"] - status["reservedReplicas"], 0)

    failure = _set_refused(set_refusal) if set_refusal and not view.active else _replica_failure(view.active)
    progressing = _progressing(view, idle_target)
    stalled, deadline_in = _stalled(view, waiting, now)
    if progressing.holds and failure.holds:
        stalled = Condition("Stalled", True, failure.reason, failure.message)
    elif pull:
        progressing, stalled = Condition("Progressing", True, PULLING, pull.progress), pull.stall or stalled
    status["prePull"] = pull.record if pull else None
    conditions = [_available(fleet, status["readyReplicas"], idle_target), progressing, stalled, failure]
    status["observedGeneration"] = fleet["metadata"]["generation"]
    status["updatedReplicas"] = len(updated)
    status["conditions"] = with_conditions(fleet, conditions, now)
    return status, deadline_in


def _available(fleet: Fleet, ready: int, idle_target: int) -> Condition:
    needed = available_floor(fleet, idle_target)
    if ready >= needed:
        return Condition("Available", True, "EnoughReady")
    return Condition("Available", False, "TooFewReady", f"{ready} servers are Ready, and at least {needed} should be")


def _progressing(view: FleetView, idle_target: int) -> Condition:
    """False once the idle servers are of the newest build and enough are Ready. Older matches do not hold it up."""
    if is_deleting(view.fleet):
        return Condition("Progressing", True, "Deleting", "waiting for the remaining matches to end")
    active, outdated = view.census(view.active), sum(view.census(each).idle for each in view.old)
    enough = ready_enough(view.fleet, idle_target, view.servers)
    if view.active and not outdated and enough <= active.ready and active.idle <= idle_target:
        return Condition("Progressing", False, "Complete")
    message = f"{active.ready} of {idle_target} servers of the newest build are Ready; {outdated} older ones are idle"
    rolling = outdated or (view.old and not active.has_started)
    return Condition("Progressing", True, "RollingOut" if rolling else "Scaling", message)


def _stalled(view: FleetView, waiting: list[GameServer], now: float) -> tuple[Condition, float | None]:
    seconds = progress_deadline(view.fleet)
    starting = [server for server in waiting if states.state_of(server) in states.PENDING]
    # A reused server passes through RequestReady long after it was created.
    starting = [server for server in starting if states.state_of(server) != states.REQUEST_READY or awaits_pod(server)]
    left = [(parse_timestamp(each["metadata"]["creationTimestamp"]) or now) + seconds - now for each in starting]
    if not (late := [server for server, wait in zip(starting, left, strict=True) if wait <= 0]):
        return Condition("Stalled", False, "NotStalled"), min(left, default=None)
    causes = server_blockers(late, [pod for server in late if (pod := view.pod_of(server))], [])
    return Condition(
        "Stalled", True, "ProgressDeadlineExceeded", f"not Ready after {seconds} s: {'; '.join(causes)}"
    ), None


def _set_refused(message: str) -> Condition:
    # Each attempt has a new random name. With that in it, the status would change and cause the next attempt at once.
    cause = re.sub(r'"[^"]*" is (forbidden|invalid)', r"is \1", message, count=1)
    return Condition(REPLICA_FAILURE, True, "SetRefused", f"its GameServerSet was refused: {cause}")


def _replica_failure(server_set: GameServerSet | None) -> Condition:
    for each in dig(server_set, "status", "conditions") or ():
        if each["type"] == REPLICA_FAILURE and each["status"] == "True":
            return Condition(REPLICA_FAILURE, True, each["reason"], each["message"])
    return Condition(REPLICA_FAILURE, False, "NoFailure")
