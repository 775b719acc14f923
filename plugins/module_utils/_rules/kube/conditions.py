"""The conditions in the status of a set, a Fleet or an autoscaler."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from .objects import dig
from .shapes import Object, StoredCondition
from .timestamps import timestamp


@dataclass(frozen=True)
class Condition:
    type: str
    holds: bool
    reason: str
    message: str = ""


def with_conditions(owner: Object, conditions: Iterable[Condition], now: float) -> list[StoredCondition]:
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
