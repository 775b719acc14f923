"""Figures of Fleets and their autoscalers, read from the objects at each scrape, so none outlives its object."""

from collections.abc import Iterable, Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.autoscalers import fleet_name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet, FleetAutoscaler

_FLEET = ("namespace", "name")
_AUTOSCALER = (*_FLEET, "fleet_name")
_REPLICAS = {
    "total": ("status", "replicas"),
    "desired": ("spec", "replicas"),
    "ready": ("status", "readyReplicas"),
    "reserved": ("status", "reservedReplicas"),
    "allocated": ("status", "allocatedReplicas"),
}
_ROLLOUT = {"current_replicas": ("status", "updatedReplicas"), "desired_replicas": ("spec", "replicas")}
_TOTALS = {
    "allocated_count": "allocatedCount",
    "allocated_capacity": "allocatedCapacity",
    "total_count": "count",
    "total_capacity": "capacity",
}
_CONDITIONS = ("Available", "Progressing", "Stalled", "ReplicaFailure")
_AUTOSCALER_STATUS = {
    "able_to_scale": ("ableToScale", "Whether the autoscaler can size its Fleet."),
    "limited": ("scalingLimited", "Whether a bound of the policy applies."),
    "current_replicas_count": ("currentReplicas", "The servers that the autoscaler last saw."),
    "desired_replicas_count": ("desiredReplicas", "The servers that the autoscaler wants."),
}


def fleet_families(fleets: Iterable[Fleet]) -> Iterator[Metric]:
    replicas = GaugeMetricFamily("agones_fleets_replicas_count", "A Fleet's servers.", labels=[*_FLEET, "type"])
    rollout = GaugeMetricFamily(
        "agones_fleet_rollout_percent", "Servers of the newest build, and servers wanted.", labels=[*_FLEET, "type"]
    )
    totals = {
        f"{kind}s": GaugeMetricFamily(f"agones_fleet_{kind}s", f"Sums of a {kind}.", labels=[*_FLEET, kind, "type"])
        for kind in ("counter", "list")
    }
    conditions = GaugeMetricFamily("muster_fleet_condition", "Whether a condition holds.", labels=[*_FLEET, "type"])
    for fleet in fleets:
        key = key_of(fleet)
        for family, paths in ((replicas, _REPLICAS), (rollout, _ROLLOUT)):
            for kind, path in paths.items():
                family.add_metric([*key, kind], dig(fleet, *path) or 0)
        for section, family in totals.items():
            # A server's status could hold any key, so only the template's become labels.
            for name in dig(fleet, "spec", "template", "spec", section) or ():
                for kind, field in _TOTALS.items():
                    family.add_metric([*key, name, kind], dig(fleet, "status", section, name, field) or 0)
        for condition in dig(fleet, "status", "conditions") or ():
            if condition["type"] in _CONDITIONS:
                conditions.add_metric([*key, condition["type"]], condition["status"] == "True")
    yield from (replicas, rollout, *totals.values(), conditions)


def autoscaler_families(autoscalers: Iterable[FleetAutoscaler]) -> Iterator[Metric]:
    def family(name: str, meaning: str, *more: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"agones_fleet_autoscalers_{name}", meaning, labels=[*_AUTOSCALER, *more])

    by_field = {field: family(name, meaning) for name, (field, meaning) in _AUTOSCALER_STATUS.items()}
    limits = family("buffer_limits", "The bounds of a Buffer or Rate policy.", "type")
    sizes = family("buffer_size", "The buffer of a Buffer or Rate policy.", "type")
    for autoscaler in autoscalers:
        labels, policy = [*key_of(autoscaler), fleet_name_of(autoscaler)], autoscaler["spec"]["policy"]
        for field, gauge in by_field.items():
            gauge.add_metric(labels, dig(autoscaler, "status", field) or 0)
        if policy["type"] in ("Buffer", "Rate") and (settings := dig(policy, policy["type"].lower())):
            for bound in ("min", "max"):
                limits.add_metric([*labels, bound], settings.get(f"{bound}Replicas") or 0)
            size = str(settings.get("bufferSize") or dig(autoscaler, "status", "rate", "bufferSize") or 0)
            if (number := size.removesuffix("%")).isdecimal():
                sizes.add_metric([*labels, "count" if number == size else "percentage"], int(number))
    yield from (*by_field.values(), limits, sizes)
