"""Private. Brings objects to what their manifests say. Every manifest is judged before the first is written."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..._kube.client import Client
from ..._kube.errors import ModuleError
from ..._kube.writes import write_conditionally
from ..._rules import names
from ..._rules.errors import InvalidError
from ..._rules.kube.equivalence import equivalent
from ..._rules.kube.objects import Json, annotations_of, dig, is_deleting, key_of
from ..._rules.kube.patches import conditional, difference
from ..._rules.kube.resources import Resource
from ..._rules.manifests.merging import applied, content_of, with_record
from ..._rules.manifests.schema import plain
from ..._rules.servers import states
from .validation import Validator

Reconcile = Callable[[Json, Json], Json]
"""From the stored object and the merged content to the content to store, by the rules of one kind."""

# The fields of `spec` that a new object needs. A manifest without them speaks of only a part of an object.
_REQUIRED = {
    "Fleet": ("template",),
    "GameServer": ("template",),
    "FleetAutoscaler": ("fleetName", "policy"),
    "GameServerAllocationPolicy": ("connectionInfo",),
}


@dataclass(frozen=True)
class Change:
    manifest: Json
    before: Json | None
    after: Json
    write: Json | None
    """The new object, or a merge patch of `before`. None if there is nothing to do."""

    @property
    def diff(self) -> Json:
        header = "/".join(key_of(self.after))
        before = content_of(self.before) if self.before else {}
        return {"before": before, "after": content_of(self.after), "before_header": header, "after_header": header}


class Applier:
    def __init__(
        self, client: Client, resource: Resource, reconcile: Reconcile, warn: Callable[[str], None], *, whole: bool
    ) -> None:
        """`whole`: the manifests come from documents, so what they leave out was removed, not just unmentioned."""
        self._client = client
        self._resource = resource
        self._reconcile = reconcile
        self._validator = Validator(client, resource, warn)
        self._whole = whole

    def apply(self, manifests: list[Json]) -> list[Change]:
        planned = []
        for manifest in manifests:
            try:
                planned.append(self._plan(manifest, self._read(manifest)))
            except (InvalidError, ModuleError) as error:
                if len(manifests) == 1:
                    raise
                raise ModuleError(f"{self._title(manifest)}: {error}") from None
        if self._client.dry_run:
            return planned
        done: list[Change] = []
        for change in planned:
            try:
                done.append(self._store(change) if change.write else change)
            except ModuleError as error:
                error.result["changed"] = any(earlier.write for earlier in done)
                raise
        return done

    def _title(self, manifest: Json) -> str:
        return f"{self._resource.kind} {'/'.join(key_of(manifest))}"

    def _read(self, manifest: Json) -> Json | None:
        return self._client.get(self._resource, *key_of(manifest))

    def _plan(self, manifest: Json, stored: Json | None) -> Change:
        if stored is None:
            return self._plan_creation(manifest)
        if states.is_leaving(stored):
            advice = "Wait for it to go, with state=absent and wait=true, or use another name."
            raise ModuleError(f"{self._title(stored)} is being deleted. {advice}")
        unchanged = Change(manifest, stored, stored, None)
        current = content_of(stored)
        partial = not (self._whole and all(map(manifest["spec"].get, _REQUIRED[self._resource.kind])))
        # The usual case, decided without fetching any schema.
        if equivalent(applied(stored, plain(manifest), partial=partial)[0], current):
            return unchanged
        content, record = applied(stored, self._validator.conformed(manifest), partial=partial)
        content = self._reconcile(stored, content)
        if equivalent(content, current):
            return unchanged
        patch = _patch(current, with_record(content, record))
        judged = self._client.patch(self._resource, *key_of(stored), patch, dry_run=True, strict=True)
        if equivalent(content_of(judged), current):
            return unchanged
        if not equivalent(dig(judged, "spec", "template"), dig(stored, "spec", "template")):
            self._validator.check_pod(judged)
        return Change(manifest, stored, judged, patch)

    def _plan_creation(self, manifest: Json) -> Change:
        wanted = self._validator.conformed(manifest)
        for field in _REQUIRED[self._resource.kind]:
            if not wanted["spec"].get(field):
                raise InvalidError(f"spec.{field}", f"is required, because {self._title(manifest)} does not exist yet")
        content = with_record(*applied(None, wanted))
        identity = {key: value for key, value in wanted["metadata"].items() if key not in ("labels", "annotations")}
        body = wanted | content | {"metadata": identity | content["metadata"]}
        judged = self._client.create(self._resource, key_of(body)[0], body, dry_run=True)
        if names.DEV_ADDRESS_ANNOTATION not in annotations_of(body):
            self._validator.check_pod(judged)
        return Change(manifest, None, judged, body)

    def _store(self, planned: Change) -> Change:
        change, manifest = planned, planned.manifest

        def attempt(stored: Json | None, maybe_written: bool) -> Change:
            nonlocal change
            # On a busy fleet it is mostly the status that has moved, and then the plan still holds.
            if _basis(stored) != _basis(change.before):
                change = self._plan(manifest, stored)
            if change.write is None:
                return Change(manifest, planned.before, change.after, planned.write) if maybe_written else change
            return Change(manifest, stored, self._write(stored, change.write), change.write)

        return write_conditionally(planned.before, lambda: self._read(manifest), attempt)

    def _write(self, stored: Json | None, write: Json) -> Json:
        if stored is None:
            return self._client.create(self._resource, key_of(write)[0], write)
        return self._client.patch(self._resource, *key_of(stored), conditional(stored, write), strict=True)


def _basis(stored: Json | None) -> object:
    return stored and (stored["metadata"]["uid"], is_deleting(stored), content_of(stored))


def _patch(current: Json, content: Json) -> Json:
    # Labels are removed one by one: a null for the whole map would say more than is meant.
    return difference(current, content | {"metadata": {"labels": {}} | content["metadata"]})
