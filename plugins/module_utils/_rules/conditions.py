"""The conditions in a set's or Fleet's status."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from . import states
from .backoff import Backoff
from .names import REASON_ANNOTATION
from .objects import Json, annotations_of, dig, timestamp

REPLICA_FAILURE = "ReplicaFailure"


@dataclass(frozen=True)
class Condition:
    type: str
    holds: bool
    reason: str
    message: str = ""


def replica_failure(servers: Sequence[Json], backoff: Backoff, *, short: bool) -> Condition:
    """Why a set that is `short` of started servers cannot start them, if that is known."""
    present = (server for server in servers if not states.is_leaving(server))
    if short and (refused := next((each for each in present if states.state_of(each) == states.ERROR), None)):
        return Condition(REPLICA_FAILURE, True, "PodRefused", failure_reason(refused))
    if short and backoff.rounds:
        return Condition(REPLICA_FAILURE, True, "StartFailed", backoff.reason)
    return Condition(REPLICA_FAILURE, False, "NoFailure")


def failure_reason(server: Json) -> str:
    reason = annotations_of(server).get(REASON_ANNOTATION) or f"it turned {states.state_of(server)}"
    # Without the name, the next server's failure changes nothing in the status.
    return "a server could not start: " + reason.replace(server["metadata"]["name"], "<name>")


def with_conditions(owner: Json, conditions: Iterable[Condition], now: float) -> list[Json]:
    """The whole list, as a merge patch needs it. Other writers' conditions and fields are kept."""
    by_type = {entry["type"]: entry for entry in dig(owner, "status", "conditions") or ()}
    for condition in conditions:
        old, status = by_type.get(condition.type, {}), str(condition.holds)
        by_type[condition.type] = old | {
            "type": condition.type,
            "status": status,
            "reason": condition.reason,
            "message": condition.message,
            "observedGeneration": owner["metadata"]["generation"],
            "lastTransitionTime": old.get("lastTransitionTime") if old.get("status") == status else timestamp(now),
        }
    return list(by_type.values())
