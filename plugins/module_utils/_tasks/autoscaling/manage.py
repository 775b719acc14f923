"""Private. Creates, updates or removes FleetAutoscalers."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..._kube.client import Client
from ..._kube.missing import find_missing, warn_of_missing
from ..._kube.polling import polls
from ..._kube.progress import show_progress
from ..._rules.autoscaling.autoscalers import autoscaler_update, fleet_key_of, obstacle_of
from ..._rules.errors import MusterError
from ..._rules.kube.api_errors import ForbiddenError
from ..._rules.kube.objects import key_of
from ..._rules.kube.resources import FLEET_AUTOSCALERS, FLEETS
from ..._rules.kube.shapes import FleetAutoscaler, Object, Unstructured
from ..._rules.manifests.for_agones import DELAY_FIELD, for_agones, has_muster_fields
from ..._rules.servers.summaries import listed
from ..manifests.apply import Change
from ..manifests.present_absent import StateOptions, apply_all, delete_all
from ..manifests.reading import read_manifests
from ..manifests.validation import Validator
from ..results import Result
from ..runner import Module, reporting, require_range
from ..waiting import deadline_from
from .autoscaled_fleets import autoscalers_of


class AutoscalerOptions(StateOptions):
    fleet: str | None
    policy: dict[str, object] | None
    sync_interval: int | None
    scale_down_delay: int | None


class PresentAutoscalers(Result):
    fleet_autoscaler: FleetAutoscaler
    fleet_autoscalers: list[FleetAutoscaler]


def manage_autoscalers(module: Module[AutoscalerOptions], client: Client) -> Result:
    params = module.params
    require_range(params, "sync_interval", 1, 2**31 - 1)
    require_range(params, "scale_down_delay", 0, 86400)
    deadline = deadline_from(params, client)
    spec: dict[str, object] = {
        "fleetName": params["fleet"],
        "policy": params["policy"],
        "scaleDownDelaySeconds": params["scale_down_delay"],
    }
    if params["sync_interval"]:
        spec["sync"] = {"type": "FixedInterval", "fixedInterval": {"seconds": params["sync_interval"]}}
    manifests = read_manifests(params, FLEET_AUTOSCALERS, client.default_namespace, module.warn, spec)
    if params["state"] == "absent":
        return delete_all(client, FLEET_AUTOSCALERS, manifests, deadline, module.warn)
    return _present(module, client, fitted_to_the_cluster(client, manifests, module.warn), deadline)


def fitted_to_the_cluster(
    client: Client, manifests: list[Unstructured], warn: Callable[[str], None]
) -> list[Unstructured]:
    if any(map(has_muster_fields, manifests)) and Validator(client, FLEET_AUTOSCALERS, warn).lacks(DELAY_FIELD):
        return [for_agones(manifest) for manifest in manifests]
    return manifests


def _present(
    module: Module[AutoscalerOptions], client: Client, manifests: list[Unstructured], deadline: float | None
) -> PresentAutoscalers:
    applied = apply_all(module, client, FLEET_AUTOSCALERS, manifests, autoscaler_update)

    def report() -> PresentAutoscalers:
        shown = applied.shown
        return {**applied.result, "fleet_autoscaler": shown[0], "fleet_autoscalers": shown}

    with reporting(report):
        warn_of_missing(module.warn, (find_missing(client, FLEETS, *fleet_key_of(each)) for each in applied.objects))
        warn_of_rivals(client, applied.changes, module.warn)
        if deadline:
            applied.objects = [wait_until_able(client, autoscaler, deadline) for autoscaler in applied.objects]
    return report()


def warn_of_rivals(
    client: Client, changes: list[Change[FleetAutoscaler]], warn: Callable[[str], None], going: Sequence[Object] = ()
) -> None:
    gone = set(map(key_of, going))
    for change in changes:
        if change.write and (others := [each for each in _rivals(client, change.after) if key_of(each) not in gone]):
            fleet = "/".join(fleet_key_of(change.after))
            warn(f"Fleet {fleet} is also named by FleetAutoscaler {listed(others)}. Keep only one.")


def _rivals(client: Client, autoscaler: FleetAutoscaler) -> list[FleetAutoscaler]:
    try:
        return [each for each in autoscalers_of(client, fleet_key_of(autoscaler)) if key_of(each) != key_of(autoscaler)]
    except ForbiddenError:
        return []  # Only a warning depends on this list.


def wait_until_able(client: Client, autoscaler: FleetAutoscaler, deadline: float) -> FleetAutoscaler:
    title = f"FleetAutoscaler {'/'.join(key_of(autoscaler))}"
    for _poll in polls(deadline):
        if (current := client.get(FLEET_AUTOSCALERS, *key_of(autoscaler))) is None:
            raise MusterError(f"{title} was deleted during the wait.")
        if (obstacle := obstacle_of(current)) is None:
            return current
        show_progress(f"{title} cannot scale yet: {obstacle}")
    raise MusterError(f"{title} cannot scale after wait_timeout: {obstacle}")
