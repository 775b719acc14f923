"""Private. Server-side apply of the control_plane role's objects, with an account of what changed."""

from __future__ import annotations

import itertools
from functools import partial

from .._kube.client import Client
from .._kube.errors import ApiError, ModuleError, NotFoundError, NotInstalledError
from .._kube.polling import wait_until_clear
from .._rules.install.dropped_fields import lost_fields
from .._rules.kube.objects import Json, dig, is_deleting, key_of, name_of
from .._rules.kube.patches import merged
from .._rules.kube.resources import SECRETS, Resource
from .._rules.kube.shapes import Object
from . import deployments
from .objects import API_TLS_SECRET, CRDS, PART_LABEL, SERVICE_KINDS, condition, locate, marked, title

_FIELD_MANAGER = "muster-install"
_BOOKKEEPING = ("managedFields", "resourceVersion", "generation", "uid", "creationTimestamp")


class Installer:
    def __init__(self, client: Client, part: str, seconds: int) -> None:
        self._client = client
        self._part = part
        self._seconds = seconds
        self.changes: dict[str, tuple[Json, Json]] = {}
        """By title, an object's settings before and after."""

    def install(self, objects: list[Json]) -> None:
        """In order. Each run of CRDs, Deployments or APIServices works before the next object is written."""
        for crd in objects:
            if crd["kind"] == CRDS.kind:
                self._refuse_losses(crd)
        for kind, group in itertools.groupby(objects, lambda obj: obj["kind"]):
            batch = list(group)
            for obj in batch:
                self._apply(obj)
            if self._client.dry_run:
                continue
            if kind == "Deployment":
                self._roll_out(batch)
            elif state := {CRDS.kind: "Established", "APIService": "Available"}.get(kind):
                for obj in batch:
                    wait_until_clear(partial(self._lacks, obj, state), self._seconds)

    def prune(self, kept: list[Json]) -> None:
        titles = set(map(title, kept))
        for obj in marked(self._client, SERVICE_KINDS, self._part):
            if title(obj) not in titles and self._client.delete(*locate(obj)):
                self.changes[title(obj)] = _settings(obj), {}

    def _apply(self, manifest: Json) -> None:
        obj = self._completed(manifest)
        resource, namespace, name = locate(obj)
        before = None
        try:
            before = self._client.get(resource, namespace, name)
            if before and is_deleting(before):
                raise ModuleError(f"{title(obj)} is being deleted. Run again once it has gone.")
            after = self._client.request(
                "PATCH",
                resource.path(namespace, name),
                obj,
                query={"fieldManager": _FIELD_MANAGER, "force": "true", "fieldValidation": "Strict"},
                content_type="application/apply-patch+yaml",
            )
        except ApiError as error:
            # A dry run did not create the namespace or the CRD that this object needs.
            if not (self._client.dry_run and isinstance(error, NotFoundError | NotInstalledError)):
                raise ModuleError(f"{title(obj)}: {error}") from None
            after = obj
        if _settings(before) != _settings(after):
            self.changes[title(obj)] = _settings(before), _settings(after)

    def _completed(self, obj: Object) -> Json:
        if obj["kind"] == "APIService":
            secret = self._client.get(SECRETS, obj["spec"]["service"]["namespace"], API_TLS_SECRET)
            obj = merged(obj, {"spec": {"caBundle": dig(secret, "data", "ca.crt")}})
        return obj if obj["kind"] == "Namespace" else merged(obj, {"metadata": {"labels": {PART_LABEL: self._part}}})

    def _lacks(self, obj: Object, state: str) -> str:
        found = condition(self._client.get(*locate(obj)), state)
        return "" if found.get("status") == "True" else f"{title(obj)} is not {state}. {found.get('message', '')}"

    def _roll_out(self, batch: list[Json]) -> None:
        try:
            deployments.wait_until_healthy(self._client, batch, self._seconds)
        except ModuleError as error:
            earlier = [found for each in batch if (found := deployments.last_healthy(self._client, each))]
            if not earlier:
                raise
            for manifest in earlier:
                self._apply(manifest)
            try:
                deployments.wait_until_healthy(self._client, earlier, self._seconds)
            except ModuleError as second:
                raise ModuleError(f"{error}\nThe release was rolled back, and that did not help. {second}") from None
            raise ModuleError(f"{error}\nThe services were rolled back to their last healthy release.") from None
        for manifest in batch:
            deployments.remember(self._client, manifest)

    def _refuse_losses(self, crd: Json) -> None:
        stored = self._client.get(CRDS, None, name_of(crd))
        before = {each["name"]: each.get("schema") for each in dig(stored, "spec", "versions") or ()}
        group, names = crd["spec"]["group"], crd["spec"]["names"]
        for version in crd["spec"]["versions"]:
            if before.get(version["name"]) in (None, version["schema"]):
                continue
            resource = Resource(f"{group}/{version['name']}", names["kind"], names["plural"])
            for obj in itertools.chain.from_iterable(self._client.pages(resource, None)):
                if lost := lost_fields(obj, version["schema"]["openAPIV3Schema"]):
                    raise ModuleError(
                        f"This release's CRD would drop {', '.join(sorted(lost))} from {names['kind']} "
                        f"{'/'.join(key_of(obj))}, so nothing was written. "
                        "Remove those fields, or use a release that knows them."
                    )


def _settings(obj: Object | None) -> Json:
    """The part of an object that an apply can change."""
    if obj is None:
        return {}
    return {key: value for key, value in obj.items() if key != "status"} | {
        "metadata": {key: value for key, value in obj["metadata"].items() if key not in _BOOKKEEPING}
    }
