"""Private. Creates, updates, scales or removes Fleets. The fleet module and its action plugin both start here."""

from __future__ import annotations

from ..._kube.client import Client
from ..._rules.errors import InvalidError, MusterError
from ..._rules.kube.objects import key_of, name_of
from ..._rules.kube.resources import FLEET_AUTOSCALERS, FLEETS
from ..._rules.kube.shapes import Fleet, Unstructured
from ..._rules.servers.summaries import listed
from ..autoscaling.autoscaled_fleets import AutoscaledReport, AutoscaledUpdate
from ..manifests.present_absent import StateOptions, apply_all, deletion_diff
from ..manifests.reading import read_manifests
from ..results import Result
from ..runner import Module, reporting, require_range
from ..servers.shutdown import Retirement, RetirementReport
from ..waiting import deadline_from, wait_for_fleet
from .removal import FleetRemoval
from .rollback import roll_back_all


class FleetOptions(StateOptions):
    replicas: int | None
    template: dict[str, object] | None
    scheduling: str | None
    strategy: dict[str, object] | None
    priorities: list[dict[str, object]] | None
    allocation_overflow: dict[str, object] | None
    force: bool
    rollback: bool


class PresentFleets(Result, AutoscaledReport):
    fleet: Fleet
    fleets: list[Fleet]


class AbsentFleets(Result, RetirementReport):
    deleted: bool
    removed_autoscalers: list[str]


def manage_fleets(module: Module[FleetOptions], client: Client) -> Result:
    params = module.params
    require_range(params, "replicas", 0, 2**31 - 1)
    if params["rollback"] and not params["wait"]:
        raise InvalidError("rollback", "needs wait=true, since it acts when the wait times out")
    deadline = deadline_from(params, client)
    spec = {
        "replicas": params["replicas"],
        "template": params["template"],
        "scheduling": params["scheduling"],
        "strategy": params["strategy"],
        "priorities": params["priorities"],
        "allocationOverflow": params["allocation_overflow"],
    }
    manifests = read_manifests(params, FLEETS, client.default_namespace, module.warn, spec)
    if params["state"] == "absent":
        return _absent(module, client, manifests, deadline)
    return _present(module, client, manifests, deadline)


def _present(
    module: Module[FleetOptions], client: Client, manifests: list[Unstructured], deadline: float | None
) -> PresentFleets:
    update = AutoscaledUpdate(client, module.warn)
    applied = apply_all(module, client, FLEETS, manifests, update)

    def report() -> PresentFleets:
        shown = applied.shown
        return {**applied.result, **update.report(), "fleet": shown[0], "fleets": shown}

    with reporting(report):
        try:
            if deadline:
                applied.objects = [wait_for_fleet(client, fleet, deadline) for fleet in applied.objects]
        except MusterError as error:
            # Only a wait that timed out names blockers. Any other failure says nothing about the new template.
            if module.params["rollback"] and "blockers" in error.result:
                restored, outcome = roll_back_all(client, applied)
                raise MusterError(f"{error}. {outcome}", **error.result, rolled_back=restored) from None
            raise
    return report()


def _absent(
    module: Module[FleetOptions], client: Client, manifests: list[Unstructured], deadline: float | None
) -> AbsentFleets:
    retirement = Retirement(client, module.params["force"])
    removals = [FleetRemoval(retirement, key_of(manifest)) for manifest in manifests]

    def report() -> AbsentFleets:
        autoscalers = [each for removal in removals for each in removal.removed_autoscalers]
        fleets = [removal.diff for removal in removals if removal.wrote]
        return {
            **retirement.report([server for removal in removals for server in removal.spared]),
            "changed": bool(autoscalers or fleets or retirement.retired),
            "deleted": all(removal.deleted for removal in removals),
            "removed_autoscalers": list(map(name_of, autoscalers)),
            "diff": [*(deletion_diff(FLEET_AUTOSCALERS, each) for each in autoscalers), *fleets, *retirement.diff],
        }

    with reporting(report):
        for removal in removals:
            removal.start()
        for removal in removals:
            if deadline:
                removal.wait(deadline)
            elif not removal.deleted:
                module.warn(
                    f"{removal.title} stays at 0 replicas, because deleting it would end the matches on "
                    f"{listed(removal.spared)}. Run again when they have ended, or set wait."
                )
    return report()
