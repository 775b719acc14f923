"""Which FleetAutoscaler holds a Fleet, and what an autoscaler's spec and status say."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..kube.objects import Json, dig, is_deleting, key_of, name_of
from ..kube.shapes import FleetAutoscaler, Policy, Unstructured

ABLE_TO_SCALE = "AbleToScale"
POLICY_BLOCKS = ("buffer", "counter", "list", "rate", "webhook", "wasm", "schedule", "chain")


def fleet_name_of(autoscaler: FleetAutoscaler) -> str:
    return autoscaler["spec"]["fleetName"]


def fleet_key_of(autoscaler: FleetAutoscaler) -> tuple[str, str]:
    return key_of(autoscaler)[0], fleet_name_of(autoscaler)


def holder_among(autoscalers: Iterable[FleetAutoscaler]) -> FleetAutoscaler | None:
    """Picks among the autoscalers that name one Fleet: the one that already holds it, or else the oldest."""

    def rank(autoscaler: FleetAutoscaler) -> tuple[bool, str, str]:
        holds = dig(autoscaler, "status", "fleetName") == fleet_name_of(autoscaler)
        return not holds, autoscaler["metadata"]["creationTimestamp"], name_of(autoscaler)

    return min((each for each in autoscalers if not is_deleting(each)), key=rank, default=None)


def policies_in(policy: object, path: str = "spec.policy") -> Iterator[tuple[str, Json]]:
    """A policy and those inside it, each with its path. It may be unchecked input."""
    if not isinstance(policy, dict):
        return
    yield path, policy
    yield from policies_in(dig(policy, "schedule", "policy"), f"{path}.schedule.policy")
    for at, entry in enumerate(policy["chain"] if isinstance(policy.get("chain"), list) else ()):
        yield from policies_in(entry, f"{path}.chain[{at}]")


def applied_policy(autoscaler: FleetAutoscaler) -> Policy:
    """The policy that the status names as the last to decide, without its chain or schedule. Empty if there is none."""
    policy, applied = autoscaler["spec"]["policy"], dig(autoscaler, "status", "lastAppliedPolicy") or ""
    if policy.get("type") == "Chain":
        chain = {entry.get("id") or str(at): entry for at, entry in enumerate(policy.get("chain") or ())}
        policy = chain.get(applied.removeprefix("Chain:").rpartition(":")[0], {})
    if policy.get("type") == "Schedule":
        return policy.get("schedule", {}).get("policy", {})
    return policy


def muster_only_fields(spec: Json) -> list[str]:
    """The paths of the fields in an autoscaler's spec that only Muster understands."""
    found = [f"{path}.type" for path, policy in policies_in(spec.get("policy")) if policy.get("type") == "Rate"]
    return found + ["spec.scaleDownDelaySeconds"] * bool(spec.get("scaleDownDelaySeconds"))


def autoscaler_update(stored: FleetAutoscaler, content: Unstructured) -> Unstructured:
    """What an update may store. A new type of policy leaves nothing of the old one behind."""
    policy = content["spec"].get("policy") or {}
    if policy.get("type") == dig(stored, "spec", "policy", "type"):
        return content
    others = set(POLICY_BLOCKS) - {str(policy.get("type")).lower()}
    kept = {name: value for name, value in policy.items() if name not in others}
    return {**content, "spec": {**content["spec"], "policy": kept}}


def obstacle_of(autoscaler: FleetAutoscaler) -> str | None:
    """Why an autoscaler is not known to work as its spec says, under either control plane."""
    status = autoscaler.get("status") or {}
    if not status or status.get("observedGeneration") not in (None, autoscaler["metadata"]["generation"]):
        return "no controller has reported on it; is one running? If so, its Events say why"
    if status.get("ableToScale"):
        return None
    for condition in status.get("conditions") or ():
        if condition["type"] == ABLE_TO_SCALE:
            return f"{condition.get('reason')}: {condition.get('message')}"
    return "its status says ableToScale: false, and its Events say why"
