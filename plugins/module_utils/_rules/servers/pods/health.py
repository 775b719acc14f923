"""What a Pod needs when its game has stopped its pings, and how long its sidecar may be down."""

from __future__ import annotations

from ... import names
from ...kube.objects import Json, annotations_of, dig, is_deleting
from ...kube.patches import conditional
from ...kube.shapes import GameServer, Pod
from ...kube.timestamps import parse_timestamp
from .. import states

# Longer than the kubelet's first pause before a restart, so that a single crash replaces nothing.
SIDECAR_DOWN_SECONDS = 15
SIDECAR_DOWN = f"its sidecar has been down for {SIDECAR_DOWN_SECONDS} s"

_NO_PINGS = "the game sent no health ping"


def no_pings_reason(checks: int, period: int) -> str:
    return f"{_NO_PINGS} for {checks} checks, {period} s apart"


def is_silent(server: GameServer) -> bool:
    """Whether its sidecar has found that the game's health pings have stopped."""
    return annotations_of(server).get(names.REASON_ANNOTATION, "").startswith(_NO_PINGS)


def silent_game_patch(server: GameServer, pod: Pod) -> Json | None:
    """Has the kubelet stop a game that its sidecar found silent. Unlike a deletion, it leaves the Pod's logs."""
    has_ended = is_deleting(pod) or dig(pod, "status", "phase") in ("Succeeded", "Failed")
    if not is_silent(server) or has_ended or pod["spec"].get("activeDeadlineSeconds") == 1:
        return None
    return conditional(pod, {"spec": {"activeDeadlineSeconds": 1}})


def sidecar_deadline(server: GameServer, pod: Pod | None) -> float | None:
    """When to give up on an idle server whose sidecar has exited and does not run again. A match is never given up."""
    state = states.state_of(server)
    if state != states.READY and state not in states.PENDING:
        return None
    for container in dig(pod, "status", "initContainerStatuses") or ():
        if container["name"] == names.SIDECAR_CONTAINER and "running" not in container.get("state", {}):
            ended = dig(container, "state", "terminated") or dig(container, "lastState", "terminated")
            if ended_at := parse_timestamp(dig(ended, "finishedAt")):
                return ended_at + SIDECAR_DOWN_SECONDS
    return None
