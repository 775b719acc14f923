"""What a FleetAutoscaler's status says about its last pass, and when that deserves an Event."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ..kube.conditions import Condition, with_conditions
from ..kube.objects import dig, name_of
from ..kube.shapes import Fleet, FleetAutoscaler, FleetAutoscalerStatus, GameServer
from ..servers import states
from .autoscalers import ABLE_TO_SCALE, fleet_name_of
from .policies import Decision

CONFLICT = "Conflict"
FALLBACK = "Fallback"
FLEET_NOT_FOUND = "FleetNotFound"

_MAX_MESSAGE_LENGTH = 1024


@dataclass(frozen=True)
class Outcome:
    condition: Condition
    fields: FleetAutoscalerStatus
    holds_fleet: bool = True


def cannot_scale(reason: str, message: str, *, holds_fleet: bool = True) -> Outcome:
    condition = Condition(ABLE_TO_SCALE, False, reason, message[:_MAX_MESSAGE_LENGTH])
    fields: FleetAutoscalerStatus = {
        "currentReplicas": 0,
        "desiredReplicas": 0,
        "scalingLimited": False,
        "lastAppliedPolicy": "",
    }
    return Outcome(condition, fields, holds_fleet)


def held_by_another(holder: FleetAutoscaler) -> Outcome:
    advice = "delete one, or join their policies in a Chain"
    message = f"FleetAutoscaler {name_of(holder)} holds Fleet {fleet_name_of(holder)}; {advice}"
    return cannot_scale(CONFLICT, message, holds_fleet=False)


def without_fleet(autoscaler: FleetAutoscaler, fleet: Fleet | None) -> Outcome:
    state = "is being deleted" if fleet else "does not exist in this namespace"
    return cannot_scale(FLEET_NOT_FOUND, f"Fleet {fleet_name_of(autoscaler)} {state}")


def scaled(decision: Decision, servers: Iterable[GameServer], desired: int) -> Outcome:
    """`desired` is above the decision's size while `scaleDownDelaySeconds` holds the Fleet back."""
    reason, message = "PolicyApplied", ""
    if decision.failures:
        reason, message = FALLBACK, "; ".join(decision.failures)[:_MAX_MESSAGE_LENGTH]
    elif not decision.policy:
        reason, message = "ScheduleInactive", "no schedule is active, so the Fleet stays as it is"
    elif decision.size and desired > decision.size.replicas:
        reason, message = "ScaleDownDelayed", "the Fleet shrinks after scaleDownDelaySeconds"
    fields: FleetAutoscalerStatus = {
        "currentReplicas": sum(not states.is_leaving(server) for server in servers),
        "desiredReplicas": desired,
        "scalingLimited": bool(decision.size and decision.size.limited),
        "lastAppliedPolicy": decision.policy,
        "rate": decision.rate,
    }
    return Outcome(Condition(ABLE_TO_SCALE, True, reason, message), fields)


def autoscaler_status(
    autoscaler: FleetAutoscaler, outcome: Outcome, last_scale_time: str | None, now: float
) -> FleetAutoscalerStatus:
    status = outcome.fields | {
        "fleetName": fleet_name_of(autoscaler) if outcome.holds_fleet else None,
        "observedGeneration": autoscaler["metadata"]["generation"],
        "ableToScale": outcome.condition.holds,
        "conditions": with_conditions(autoscaler, [outcome.condition], now),
    }
    return status | {"lastScaleTime": last_scale_time} if last_scale_time else status


def is_new_problem(autoscaler: FleetAutoscaler, outcome: Outcome) -> bool:
    condition = outcome.condition
    reported = [each.get("reason") for each in dig(autoscaler, "status", "conditions") or ()]
    return condition.reason not in reported and (not condition.holds or condition.reason == FALLBACK)
