"""How a set backs off when its servers fail to start. The back-off ends as soon as one of them turns Ready."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..kube.conditions import Condition
from ..kube.objects import annotations_of
from ..kube.shapes import GameServer
from ..names import REASON_ANNOTATION
from ..servers import states

REPLICA_FAILURE = "ReplicaFailure"
MAX_DELAY_SECONDS = 30
# After a second failed round, this many servers at a time try the build instead of the whole set.
PROBES = 4


@dataclass(frozen=True)
class Backoff:
    rounds: int = 0
    retry_at: float = 0.0
    reason: str = ""

    def after_failure(self, reason: str, now: float) -> Backoff:
        """Servers that fail while we already wait belong to the same round."""
        if now < self.retry_at:
            return replace(self, reason=reason)
        return Backoff(self.rounds + 1, now + min(2 ** min(self.rounds, 16), MAX_DELAY_SECONDS), reason)

    def allowance(self, pending: int, now: float) -> int:
        """How many servers the set may create now, while `pending` of them are still starting."""
        if now < self.retry_at:
            return 0
        return PROBES - pending if self.rounds > 1 else sys.maxsize


def has_started(old: GameServer, new: GameServer) -> bool:
    state = states.state_of(new)
    return states.state_of(old) in states.PENDING and (state == states.READY or state in states.IN_USE)


def has_failed_to_start(old: GameServer, new: GameServer) -> bool:
    """A server whose Pod was taken away, for example by a drain, says nothing about its build."""
    state = states.state_of(new)
    ended = states.state_of(old) in states.PENDING and (state == states.SHUTDOWN or state in states.BROKEN)
    return ended and annotations_of(new).get(REASON_ANNOTATION) not in (states.POD_DELETED, states.POD_GONE)


def replica_failure(servers: Sequence[GameServer], backoff: Backoff, *, short: bool) -> Condition:
    """Why a set that is `short` of started servers cannot start them, if that is known."""
    present = (server for server in servers if not states.is_leaving(server))
    if short and (refused := next((each for each in present if states.state_of(each) == states.ERROR), None)):
        return Condition(REPLICA_FAILURE, True, "PodRefused", failure_reason(refused))
    if short and backoff.rounds:
        return Condition(REPLICA_FAILURE, True, "StartFailed", backoff.reason)
    return Condition(REPLICA_FAILURE, False, "NoFailure")


def failure_reason(server: GameServer) -> str:
    reason = annotations_of(server).get(REASON_ANNOTATION) or f"it turned {states.state_of(server)}"
    # Without the name, the next server's failure changes nothing in the status.
    return "a server could not start: " + reason.replace(server["metadata"]["name"], "<name>")
