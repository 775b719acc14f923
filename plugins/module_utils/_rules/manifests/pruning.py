"""Which Fleets and FleetAutoscalers have left a set of manifests, and when each may go."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import InvalidError
from ..kube.objects import Key, dig, is_deleting, key_of
from ..kube.shapes import Fleet, FleetAutoscaler, Object


@dataclass(frozen=True)
class PrunePlan:
    early_autoscalers: Sequence[FleetAutoscaler] = ()
    """Their Fleets stay, and they would overrule the size that the manifests give those."""
    late_autoscalers: Sequence[FleetAutoscaler] = ()
    fleets: Sequence[Fleet] = ()
    """These, with their autoscalers, serve players until whatever replaces them is ready."""

    @property
    def objects(self) -> list[Object]:
        return [*self.early_autoscalers, *self.late_autoscalers, *self.fleets]


def plan_prune(
    manifests: Sequence[Object], fleets: Sequence[Fleet], autoscalers: Sequence[FleetAutoscaler]
) -> PrunePlan:
    """`fleets` and `autoscalers` are the stored ones that have the set's label."""
    described = {(each["kind"], key_of(each)) for each in manifests}
    scaled = {scaled_by(each): key_of(each)[1] for each in manifests if each["kind"] == "FleetAutoscaler"}

    def has_left(obj: Object) -> bool:
        return (obj["kind"], key_of(obj)) not in described and not is_deleting(obj)

    def has_a_fleet_that_stays(autoscaler: FleetAutoscaler) -> bool:
        return ("Fleet", scaled_by(autoscaler)) in described or scaled_by(autoscaler) in scaled

    for key in map(key_of, filter(has_left, fleets)):
        if key in scaled:
            problem = f"Fleet {'/'.join(key)} has left src, but its FleetAutoscaler {scaled[key]} has not"
            raise InvalidError("prune", f"{problem}; remove that too, or put the Fleet back")
    left = list(filter(has_left, autoscalers))
    return PrunePlan(
        [each for each in left if has_a_fleet_that_stays(each)],
        [each for each in left if not has_a_fleet_that_stays(each)],
        list(filter(has_left, fleets)),
    )


def scaled_by(autoscaler: Object) -> Key:
    """The key of an autoscaler's Fleet. It may be a manifest that has not been checked yet."""
    return key_of(autoscaler)[0], str(dig(autoscaler, "spec", "fleetName"))
