"""Private. Applies a bundle: checks all of it, stores it kind by kind, waits once, and prunes."""

from __future__ import annotations

from typing import Any, Generic, TypedDict, TypeVar

from ..._kube.client import Client
from ..._kube.missing import find_missing, warn_of_missing
from ..._rules import names
from ..._rules.autoscaling.autoscalers import autoscaler_update, fleet_key_of
from ..._rules.errors import InvalidError, MusterError
from ..._rules.kube.objects import key_of, labels_of
from ..._rules.kube.resources import ALLOCATION_POLICIES, FLEET_AUTOSCALERS, FLEETS, GAMESERVERS, Resource
from ..._rules.kube.shapes import Fleet, Object, Unstructured
from ..._rules.manifests.pruning import PrunePlan
from ..._rules.manifests.updates import server_update
from ..allocation_policies import store_policies
from ..autoscaling.autoscaled_fleets import AutoscaledReport, AutoscaledUpdate
from ..autoscaling.manage import fitted_to_the_cluster, wait_until_able, warn_of_rivals
from ..fleets.manage import warn_of_lost_fields
from ..fleets.pre_pull import pull_first
from ..fleets.rollback import roll_back_all
from ..fleets.rollout_wait import wait_for_fleets
from ..manifests.apply import Applier, Change, Reconcile
from ..manifests.present_absent import Applied
from ..results import Diff, Result, titled_diff
from ..runner import Module, reporting, require_not_empty
from ..servers.manage import warn_of_broken
from ..waiting import WaitOptions, deadline_from, wait_for_server
from .pruning import PruneReport, Pruning, checked_prune_plan
from .reading import Bundle, SourceOptions, naming, read_bundle

_NAMES_SHOWN = 10

_Shape = TypeVar("_Shape", bound=Object)


class BundleOptions(SourceOptions, WaitOptions):
    rollback: bool


class AppliedObject(TypedDict):
    kind: str
    namespace: str
    name: str
    file: str
    changed: bool


class AppliedBundle(Result, AutoscaledReport, PruneReport):
    objects: list[AppliedObject]
    left_alone: list[dict[str, str]]
    unread: list[str]


def manage_bundle(module: Module[BundleOptions], client: Client) -> Result:
    params = module.params
    require_not_empty(params, "src", "label")
    if params["prune"] and params["label"] is None:
        raise InvalidError("prune", "needs a label, which marks the objects that belong to these files")
    if params["rollback"] and not params["wait"]:
        raise InvalidError("rollback", "needs wait=true, since it acts when the wait fails")
    deadline = deadline_from(params, client)
    bundle = read_bundle(params, client.default_namespace, module.warn)
    _name_the_rest(module, bundle)
    prune_plan = checked_prune_plan(client, bundle, str(params["label"])) if params["prune"] else PrunePlan()
    run = _Run(module, client, bundle, prune_plan)
    run.check()
    run.pull_images()
    with reporting(run.report):
        run.pruning.before_the_writes()
        run.store()
        if deadline:
            run.wait(deadline)
        run.pruning.after_the_wait(module.warn)
    return run.report()


def _name_the_rest(module: Module[BundleOptions], bundle: Bundle) -> None:
    if titles := [f"{each['kind']} {each['name']}".strip() for each in bundle.left_alone]:
        more = f" and {len(titles) - _NAMES_SHOWN} more" if len(titles) > _NAMES_SHOWN else ""
        module.warn(f"This module does not apply these, and left them alone: {', '.join(titles[:_NAMES_SHOWN])}{more}.")


class _Kind(Generic[_Shape]):
    """A bundle's objects of one kind."""

    def __init__(
        self,
        module: Module[BundleOptions],
        client: Client,
        bundle: Bundle,
        resource: Resource[_Shape],
        reconcile: Reconcile[_Shape],
    ) -> None:
        self._applier = Applier(client, resource, reconcile, module.warn, whole=True)
        self._bundle = bundle
        self.manifests: list[Unstructured] = bundle.of_kind(resource)
        self.planned: list[Change[_Shape]] = []
        self.stored: list[Change[_Shape]] = []

    def check(self) -> None:
        for manifest in self.manifests:
            with naming(_place(self._bundle, manifest)):
                self.planned.append(self._applier.plan(manifest))

    @property
    def applied(self) -> Applied[_Shape]:
        return Applied(self.stored, [change.after for change in self.stored])

    def store(self) -> Applied[_Shape]:
        for change in self.planned:
            with naming(_place(self._bundle, change.manifest)):
                self.stored.append(self._applier.store(change))
        return self.applied


def _place(bundle: Bundle, obj: Object) -> str:
    return f"{bundle.file_of(obj).path}, {obj['kind']} {'/'.join(key_of(obj))}"


class _Run:
    def __init__(self, module: Module[BundleOptions], client: Client, bundle: Bundle, prune_plan: PrunePlan) -> None:
        self._module, self._client, self._bundle = module, client, bundle
        self._update = AutoscaledUpdate(
            client, module.warn, coming=bundle.of_kind(FLEET_AUTOSCALERS), going=prune_plan.early_autoscalers
        )
        self._fleets = _Kind(module, client, bundle, FLEETS, self._update)
        self._autoscalers = _Kind(module, client, bundle, FLEET_AUTOSCALERS, autoscaler_update)
        self._servers = _Kind(module, client, bundle, GAMESERVERS, server_update)
        self._policies = _Kind(module, client, bundle, ALLOCATION_POLICIES, lambda _stored, content: content)
        self._kinds: list[_Kind[Any]] = [self._fleets, self._autoscalers, self._servers, self._policies]
        self._going = prune_plan.early_autoscalers
        self._rights: list[Diff] = []
        self.pruning = Pruning(client, prune_plan)

    def check(self) -> None:
        self._autoscalers.manifests = fitted_to_the_cluster(
            self._client, self._autoscalers.manifests, self._module.warn
        )
        for kind in self._kinds:
            kind.check()

    def pull_images(self) -> None:
        for change in self._fleets.planned:
            pull_first(self._client, self._module.params["wait_timeout"], change)

    def store(self) -> None:
        """An autoscaler needs its Fleet, and a policy sends players to servers, so each comes after those."""
        warn = self._module.warn
        self._fleets.store()
        warn_of_lost_fields(self._fleets.stored, warn)
        scaled = set(map(fleet_key_of, self._autoscalers.store().objects))
        others = sorted(scaled - set(map(key_of, self._fleets.manifests)))
        warn_of_missing(warn, (find_missing(self._client, FLEETS, *key) for key in others))
        warn_of_rivals(self._client, self._autoscalers.stored, warn, going=self._going)
        warn_of_broken(self._servers.store().objects, warn)
        self._rights = store_policies(self._client, self._policies.manifests, self._policies.store, warn)[1]
        for change in self._changes:
            earlier = change.before and labels_of(change.before).get(names.MANIFESTS_LABEL)
            if earlier and earlier != labels_of(change.after).get(names.MANIFESTS_LABEL):
                warn(f"{_place(self._bundle, change.after)}: it no longer belongs to the label {earlier}.")

    def wait(self, deadline: float) -> None:
        fleets = self._fleets.applied
        self._wait_for_fleets(fleets, deadline)
        for autoscaler in self._autoscalers.stored:
            wait_until_able(self._client, autoscaler.after, deadline)
        # An autoscaler that has just begun may have given its Fleet more servers.
        if self._autoscalers.stored:
            self._wait_for_fleets(fleets, deadline)
        for server in self._servers.stored:
            wait_for_server(self._client, server.after, deadline)

    def _wait_for_fleets(self, fleets: Applied[Fleet], deadline: float) -> None:
        try:
            wait_for_fleets(self._client, fleets.objects, deadline, self._module.warn)
        except MusterError as error:
            # Any other failure says nothing about the new templates.
            if "blockers" not in error.result or not self._module.params["rollback"]:
                raise
            rolled_back, outcome = roll_back_all(self._client, fleets)
            raise MusterError(f"{error}\n{outcome}", **error.result, rolled_back=rolled_back) from None

    @property
    def _changes(self) -> list[Change[Any]]:
        return [change for kind in self._kinds for change in kind.stored]

    def report(self) -> AppliedBundle:
        diff = [*(self._diff_of(change) for change in self._changes if change.write), *self._rights, *self.pruning.diff]
        return {
            **self._update.report(),
            **self.pruning.report(),
            "changed": bool(diff),
            "diff": diff,
            "objects": list(map(self._summary_of, self._changes)),
            "left_alone": self._bundle.left_alone,
            "unread": self._bundle.unread,
        }

    def _diff_of(self, change: Change[Any]) -> Diff:
        title = f"{change.after['kind']} {'/'.join(key_of(change.after))}"
        if self._bundle.file_of(change.after).is_vaulted:
            return titled_diff(title, "", "The changes are not shown, because its file is vaulted.\n")
        return titled_diff(title, change.diff["before"], change.diff["after"])

    def _summary_of(self, change: Change[Any]) -> AppliedObject:
        namespace, name = key_of(change.after)
        file, kind = self._bundle.file_of(change.after).path, change.after["kind"]
        return {"kind": kind, "namespace": namespace, "name": name, "file": file, "changed": bool(change.write)}
