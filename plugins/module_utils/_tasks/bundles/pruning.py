"""Private. Removes the Fleets and FleetAutoscalers that have left a bundle, without ending a match."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from typing import TypedDict, TypeVar

from ..._kube.client import Client
from ..._rules import names
from ..._rules.errors import InvalidError
from ..._rules.kube.objects import key_of, labels_of
from ..._rules.kube.resources import FLEET_AUTOSCALERS, FLEETS, Resource
from ..._rules.kube.shapes import FleetAutoscaler, Object
from ..._rules.manifests.pruning import PrunePlan, plan_prune
from ..._rules.servers.summaries import listed
from ..fleets.removal import FleetRemoval
from ..manifests.present_absent import delete_object
from ..results import Diff, titled_diff
from ..servers.shutdown import Retirement
from .reading import Bundle

_Shape = TypeVar("_Shape", bound=Object)


class Pruned(TypedDict):
    kind: str
    namespace: str
    name: str
    deleted: bool


class PruneReport(TypedDict):
    pruned: list[Pruned]
    spared: list[dict[str, str]]


def checked_prune_plan(client: Client, bundle: Bundle, label: str) -> PrunePlan:
    """Looks only in the bundle's own namespaces. Another one may have the same label, as staging and production do."""
    namespaces = sorted({key_of(each)[0] for each in bundle.manifests})

    def labelled(resource: Resource[_Shape]) -> list[_Shape]:
        selector = f"{names.MANIFESTS_LABEL}={label}"
        return [obj for namespace in namespaces for obj in client.list(resource, namespace, labels=selector)]

    plan = plan_prune(bundle.manifests, labelled(FLEETS), labelled(FLEET_AUTOSCALERS))
    doubts = list(bundle.doubts)
    if plan.fleets and not bundle.of_kind(FLEETS):
        doubts.append("src has no Fleet at all; to remove the last one, use muster.agones.fleet with state=absent")
    if plan.objects and doubts:
        raise InvalidError("prune", f"would remove {listed(plan.objects)}, but {doubts[0]}")
    if not client.dry_run:
        # Missing rights show here, before the first write.
        rehearsing = copy(client)
        rehearsing.dry_run = True
        rehearsal = Pruning(rehearsing, plan)
        rehearsal.before_the_writes()
        rehearsal.after_the_wait(lambda _warning: None)
    return plan


class Pruning:
    def __init__(self, client: Client, plan: PrunePlan) -> None:
        self._client = client
        self._plan = plan
        self._retirement = Retirement(client, force=False)
        self._autoscalers: list[FleetAutoscaler] = []
        self._removals: list[tuple[Object, FleetRemoval]] = []

    def before_the_writes(self) -> None:
        self._delete(self._plan.early_autoscalers)

    def after_the_wait(self, warn: Callable[[str], None]) -> None:
        self._delete(self._plan.late_autoscalers)
        for fleet in self._plan.fleets:
            if self._is_still_ours(FLEETS, fleet):
                removal = FleetRemoval(self._retirement, key_of(fleet))
                self._removals.append((fleet, removal))
                removal.start()
                if not removal.deleted:
                    warn(
                        f"{removal.title} stays at 0 replicas, because deleting it would end the matches on "
                        f"{listed(removal.spared)}. Run again when they have ended."
                    )

    def _delete(self, autoscalers: Sequence[FleetAutoscaler]) -> None:
        self._autoscalers.extend(
            each
            for each in autoscalers
            if self._is_still_ours(FLEET_AUTOSCALERS, each) and delete_object(self._client, FLEET_AUTOSCALERS, each)
        )

    def _is_still_ours(self, resource: Resource[Object], seen: Object) -> bool:
        """During a long wait, another task may have taken the object over."""
        current = self._client.get(resource, *key_of(seen))
        return current is not None and _claim(current) == _claim(seen)

    @property
    def _removed_autoscalers(self) -> list[FleetAutoscaler]:
        # In check mode nothing goes, so the removal of a Fleet may find an autoscaler once more.
        found = [*self._autoscalers, *(each for _fleet, one in self._removals for each in one.removed_autoscalers)]
        return list({key_of(each): each for each in found}.values())

    @property
    def diff(self) -> list[Diff]:
        """It shows no content, because the file that an object came from may have been vaulted."""
        outcomes = [(each, True) for each in self._removed_autoscalers] + [
            (fleet, removal.deleted) for fleet, removal in self._removals if removal.wrote
        ]
        return [
            titled_diff(f"{obj['kind']} {'/'.join(key_of(obj))}", "present\n", "pruned\n" if gone else "scaled to 0\n")
            for obj, gone in outcomes
        ] + self._retirement.diff

    def report(self) -> PruneReport:
        pruned = [_pruned(each, deleted=True) for each in self._removed_autoscalers]
        pruned += [_pruned(fleet, deleted=removal.deleted) for fleet, removal in self._removals]
        spared = [server for _fleet, removal in self._removals for server in removal.spared]
        return {"pruned": pruned, "spared": self._retirement.report(spared)["spared"]}


def _claim(obj: Object) -> object:
    return obj["metadata"]["uid"], labels_of(obj).get(names.MANIFESTS_LABEL)


def _pruned(obj: Object, *, deleted: bool) -> Pruned:
    namespace, name = key_of(obj)
    return {"kind": obj["kind"], "namespace": namespace, "name": name, "deleted": deleted}
