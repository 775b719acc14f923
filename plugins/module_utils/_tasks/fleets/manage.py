"""Private. Creates, updates, scales or removes Fleets."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ..._kube.client import Client
from ..._kube.missing import warn_of_slips
from ..._rules.errors import InvalidError, MusterError
from ..._rules.kube.objects import key_of, name_of
from ..._rules.kube.resources import FLEET_AUTOSCALERS, FLEETS
from ..._rules.kube.shapes import Fleet, Unstructured
from ..._rules.manifests.images import removed_from_template, with_images
from ..._rules.manifests.updates import with_pre_pull
from ..._rules.servers.summaries import listed
from ..autoscaling.autoscaled_fleets import AutoscaledReport, AutoscaledUpdate
from ..manifests.apply import Change
from ..manifests.present_absent import StateOptions, apply_all, deletion_diff
from ..manifests.reading import read_manifests
from ..results import Result
from ..runner import Module, reporting, require_range
from ..servers.shutdown import Retirement, RetirementReport
from ..waiting import deadline_from
from .pre_pull import pull_first
from .removal import FleetRemoval
from .rollback import roll_back_all
from .rollout_wait import wait_for_fleets


class FleetOptions(StateOptions):
    replicas: int | None
    image: object
    template: dict[str, object] | None
    scheduling: str | None
    strategy: dict[str, object] | None
    priorities: list[dict[str, object]] | None
    allocation_overflow: dict[str, object] | None
    pre_pull: bool | None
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
        raise InvalidError("rollback", "needs wait=true, since it acts when the wait fails")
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
    pull = partial(pull_first, client, module.params["wait_timeout"])
    applied = apply_all(module, client, FLEETS, manifests, update, partial(_adjusted, module.params), pull)
    if module.params["replicas"] is not None and (ignored := update.report().get("msg")):
        module.warn(ignored)
    warn_of_lost_fields(applied.changes, module.warn)

    def report() -> PresentFleets:
        shown = applied.shown
        return {**applied.result, **update.report(), "fleet": shown[0], "fleets": shown}

    with reporting(report):
        try:
            if deadline:
                applied.objects = wait_for_fleets(client, applied.objects, deadline, module.warn)
        except MusterError as error:
            # Any other failure says nothing about the new template.
            if "blockers" not in error.result:
                raise
            message = str(error)
            if module.params["rollback"]:
                error.result["rolled_back"], outcome = roll_back_all(client, applied)
                message += f"\n{outcome}"
            # Ansible prints a failed task's whole result, in which the templates would bury the cause.
            fleets = list(map(_abridged, applied.objects))
            raise MusterError(message, **error.result, fleet=fleets[0], fleets=fleets) from None
    return report()


def _adjusted(params: FleetOptions, content: Unstructured) -> Unstructured:
    if params["image"] is not None:
        content = with_images(content, images=params["image"])
    return content if params["pre_pull"] is None else with_pre_pull(content, wanted=params["pre_pull"])


def warn_of_lost_fields(changes: list[Change[Fleet]], warn: Callable[[str], None]) -> None:
    for change in changes:
        if change.before and (removed := removed_from_template(change.before, change.after)):
            warn(
                f"The template of Fleet {name_of(change.after)} loses {', '.join(removed)}, which this task leaves out."
                " To change only an image, use the option image of muster.agones.fleet."
            )


def _abridged(fleet: Fleet) -> dict[str, object]:
    # The last applied manifest is an annotation, and holds the template too.
    metadata = {key: value for key, value in fleet["metadata"].items() if key not in ("annotations", "managedFields")}
    spec = {key: value for key, value in fleet["spec"].items() if key != "template"}
    return {**fleet, "metadata": metadata, "spec": spec}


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
        warn_of_slips(module.warn, client, FLEETS, (each.key for each in removals if not each.was_found))
        for removal in removals:
            if deadline:
                removal.wait(deadline)
            elif not removal.deleted:
                module.warn(
                    f"{removal.title} stays at 0 replicas, because deleting it would end the matches on "
                    f"{listed(removal.spared)}. Run again when they have ended, or set wait."
                )
    return report()
