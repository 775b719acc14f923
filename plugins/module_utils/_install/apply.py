"""Private. Server-side apply of the control_plane role's objects, with an account of what changed."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from functools import partial
from typing import TypedDict, cast

from .._kube.client import Client
from .._kube.polling import wait_until_clear
from .._rules import names
from .._rules.errors import InvalidError, MusterError
from .._rules.install.admission import admission_problem, sample_pod
from .._rules.install.diffs import settings_of, without_secrets
from .._rules.install.dropped_fields import lost_fields
from .._rules.install.game_accounts import with_others_pull_secrets
from .._rules.install.objects import (
    ADD_ON_KINDS,
    API_TLS_SECRET,
    CRDS,
    NETWORK_POLICIES,
    PART_LABEL,
    PRIORITY_CLASSES,
    SERVICE_KINDS,
    condition,
    locate,
    resource_of,
    title,
)
from .._rules.kube.api_errors import ApiError, NotFoundError, NotInstalledError, RefusedError, RejectedError
from .._rules.kube.objects import annotations_of, dig, is_deleting, key_of, name_of
from .._rules.kube.patches import merged
from .._rules.kube.resources import PODS, SECRETS, Resource
from .._rules.kube.shapes import Object, Unstructured
from .._tasks.results import Result, titled_diff
from .._tasks.runner import Module, reporting
from .._yaml_limits import check_yaml
from . import deployments
from .objects import marked

_FIELD_MANAGER = "muster-install"
_CA_INJECTED = "muster/ca-injected"


class Probe(TypedDict):
    definition: Unstructured
    words: str


class ApplyOptions(TypedDict):
    manifests: list[str]
    part: str
    prune: bool
    until_refused: Probe | None
    wait_timeout: int


class ApplyResult(Result):
    applied: list[str]


def apply_objects(module: Module[ApplyOptions], client: Client) -> ApplyResult:
    params = module.params
    installer = Installer(client, params["part"], params["wait_timeout"])
    objects = parse_manifests(params["manifests"])

    def report() -> ApplyResult:
        return {"changed": bool(installer.changes), "applied": list(installer.changes)}

    with reporting(report):
        installer.check(objects)
        if params["prune"]:
            # A policy that was turned off might keep the services from becoming healthy.
            installer.prune([NETWORK_POLICIES], objects)
        installer.install(objects)
        if params["prune"]:
            installer.prune(SERVICE_KINDS, objects)
        if params["until_refused"] and not client.dry_run:
            wait_until_clear(partial(_unless_refused, client, params["until_refused"]), params["wait_timeout"])
    # Writing the CRDs out as YAML is slow, so it happens only if Ansible will show the diff.
    changes = installer.changes.items() if module.wants_diff else ()
    diff = [titled_diff(name, _as_text(before), _as_text(after)) for name, (before, after) in changes]
    return {**report(), "diff": diff}


class Installer:
    def __init__(self, client: Client, part: str, seconds: int) -> None:
        self._client = client
        self._part = part
        self._seconds = seconds
        self.changes: dict[str, tuple[dict[str, object], dict[str, object]]] = {}
        """The settings of each changed object before and after, by its title."""

    def check(self, objects: list[Unstructured]) -> None:
        """Only reads. Refuses a kind that the cluster lacks, and a CRD that would drop stored fields."""
        for obj in objects:
            if obj["kind"] == CRDS.kind:
                self._refuse_losses(obj)
            elif resource_of(obj) in ADD_ON_KINDS:
                self._require_crd(resource_of(obj))

    def install(self, objects: list[Unstructured]) -> None:
        """Applies the objects in order. After a run of CRDs, Deployments or APIServices, waits until they work."""
        for kind, group in itertools.groupby(objects, lambda obj: obj["kind"]):
            batch = list(group)
            for obj in batch:
                self._apply(obj)
                if self._client.dry_run and kind == "Deployment" and title(obj) in self.changes:
                    self._try_pod(obj)
            if self._client.dry_run:
                continue
            if kind == "Deployment":
                self._roll_out(batch)
            for obj in batch:
                if kind == CRDS.kind:
                    wait_until_clear(partial(self._lacks, obj, "Established"), self._seconds)
                elif kind == "APIService":
                    self._wait_or_withdraw(obj)

    def prune(self, kinds: Iterable[Resource[Object]], kept: list[Unstructured]) -> None:
        titles = set(map(title, kept))
        for obj in marked(self._client, kinds, self._part):
            if title(obj) not in titles and self._client.delete(*locate(obj)):
                self.changes[title(obj)] = settings_of(obj), {}

    def _apply(self, manifest: Unstructured) -> None:
        obj = self._completed(manifest)
        resource, namespace, name = locate(obj)
        before = None
        try:
            before = self._client.get(resource, namespace, name)
            if before and is_deleting(before):
                raise MusterError(f"{title(obj)} is being deleted. Run again once it has gone.")
            reply = self._client.request(
                "PATCH",
                resource.path(namespace, name),
                obj,
                query={"fieldManager": _FIELD_MANAGER, "force": "true", "fieldValidation": "Strict"},
                content_type="application/apply-patch+yaml",
            )
            after = cast("Unstructured", reply)
        except ApiError as error:
            # A dry run did not create the namespace or the CRD that this object needs.
            if not (self._client.dry_run and isinstance(error, NotFoundError | NotInstalledError)):
                unsure = {"changed": True} if error.maybe_written else {}
                raise MusterError(f"{title(obj)}: {error}", **unsure) from None
            after = obj
        if settings_of(before) != settings_of(after):
            self.changes[title(obj)] = settings_of(before), settings_of(after)

    def _completed(self, obj: Unstructured) -> Unstructured:
        if obj["kind"] == "APIService":
            obj = merged(obj, {"spec": {"caBundle": self._ca_bundle(obj)}})
        elif (obj["kind"], name_of(obj)) == ("ServiceAccount", names.SDK_SERVICE_ACCOUNT):
            obj = with_others_pull_secrets(obj, self._client.get(*locate(obj)))
        return obj if obj["kind"] == "Namespace" else merged(obj, {"metadata": {"labels": {PART_LABEL: self._part}}})

    def _ca_bundle(self, api: Unstructured) -> object:
        """What an injector has written stays, or each run would undo it."""
        is_injected = _CA_INJECTED in annotations_of(api)
        if is_injected and (stored := dig(self._client.get(*locate(api)), "spec", "caBundle")):
            return stored
        return dig(self._client.get(SECRETS, api["spec"]["service"]["namespace"], API_TLS_SECRET), "data", "ca.crt")

    def _lacks(self, obj: Object, state: str) -> str:
        found = condition(self._client.get(*locate(obj)), state)
        return "" if found.get("status") == "True" else f"{title(obj)} is not {state}. {found.get('message', '')}"

    def _wait_or_withdraw(self, api: Unstructured) -> None:
        try:
            wait_until_clear(partial(self._lacks, api, "Available"), self._seconds)
        except MusterError as error:
            # An APIService that does not answer keeps Kubernetes from deleting any namespace.
            if title(api) not in self.changes or dig(self.changes[title(api)][0], "metadata", "labels", PART_LABEL):
                raise
            self._client.delete(*locate(api))
            advice = "It was removed again. Set control_plane_allocation_api=false to do without it."
            raise MusterError(f"{error}\n{advice}") from None

    def _try_pod(self, deployment: Unstructured) -> None:
        """Admission judges Pods and not their Deployment, so a dry run of the Deployment alone proves little."""
        pod = sample_pod(deployment)
        priority = pod["spec"].get("priorityClassName")
        if priority and not self._client.get(PRIORITY_CLASSES, None, priority):
            del pod["spec"]["priorityClassName"]
        try:
            self._client.create(PODS, key_of(deployment)[0], pod, dry_run=True)
        except (RefusedError, NotFoundError) as error:
            if problem := admission_problem(deployment, str(error)):
                raise MusterError(problem) from None

    def _require_crd(self, resource: Resource[Unstructured]) -> None:
        name = f"{resource.plural}.{resource.api_version.partition('/')[0]}"
        if not self._client.get(CRDS, None, name):
            project, setting = ADD_ON_KINDS[resource]
            raise MusterError(f"{setting} needs the CRD {name}. Install {project}, or turn that setting off.")

    def _roll_out(self, batch: list[Unstructured]) -> None:
        try:
            deployments.wait_until_healthy(self._client, batch, self._seconds)
        except MusterError as error:
            earlier = [found for each in batch if (found := deployments.last_healthy(self._client, each))]
            if not earlier:
                raise
            for manifest in earlier:
                self._apply(manifest)
            try:
                deployments.wait_until_healthy(self._client, earlier, self._seconds)
            except MusterError as second:
                raise MusterError(f"{error}\nThe release was rolled back, and that did not help. {second}") from None
            raise MusterError(f"{error}\nThe services were rolled back to their last healthy release.") from None
        for manifest in batch:
            deployments.remember(self._client, manifest)

    def _refuse_losses(self, crd: Unstructured) -> None:
        stored = self._client.get(CRDS, None, name_of(crd))
        before = {each["name"]: each.get("schema") for each in dig(stored, "spec", "versions") or ()}
        group, called = crd["spec"]["group"], crd["spec"]["names"]
        for version in crd["spec"]["versions"]:
            if before.get(version["name"]) in (None, version["schema"]):
                continue
            resource: Resource[Object] = Resource(f"{group}/{version['name']}", called["kind"], called["plural"])
            for obj in itertools.chain.from_iterable(self._client.pages(resource, None)):
                if lost := lost_fields(obj, version["schema"]["openAPIV3Schema"]):
                    raise MusterError(
                        f"This release's CRD would drop {', '.join(sorted(lost))} from {called['kind']} "
                        f"{'/'.join(key_of(obj))}, so nothing was written. "
                        "Remove those fields, or use a release that knows them."
                    )


def parse_manifests(manifests: list[str]) -> list[Unstructured]:
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        for text in manifests:
            check_yaml(text, "manifests")
        return [document for text in manifests for document in yaml.load_all(text, loader) if document]
    except yaml.YAMLError as error:
        raise InvalidError("manifests", f"not valid YAML: {error}") from None


def _as_text(settings: dict[str, object]) -> str:
    import yaml

    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return yaml.dump(without_secrets(settings), Dumper=dumper) if settings else ""


def _unless_refused(client: Client, probe: Probe) -> str:
    resource, namespace, _name = locate(probe["definition"])
    try:
        client.create(resource, namespace, probe["definition"], dry_run=True)
    except RejectedError as error:
        if probe["words"] in str(error):
            return ""
    return "the admission policies are not in effect. Check the API server's log."
