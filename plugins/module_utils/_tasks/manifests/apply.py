"""Private. Brings objects to what their manifests say. Every manifest is judged before the first is written."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..._kube.client import Client
from ..._kube.missing import find_missing
from ..._kube.writes import write_conditionally
from ..._rules import names
from ..._rules.errors import InvalidError, MusterError
from ..._rules.kube.equivalence import equivalent
from ..._rules.kube.objects import Json, annotations_of, dig, is_deleting, key_of
from ..._rules.kube.patches import conditional
from ..._rules.kube.resources import Resource
from ..._rules.kube.shapes import Object, Unstructured
from ..._rules.manifests.merging import applied, content_of, content_patch, first_version, with_record
from ..._rules.manifests.schema import plain
from ..._rules.servers import states
from ..results import Diff, titled_diff
from .validation import Validator

_Shape = TypeVar("_Shape", bound=Object)

Reconcile = Callable[[_Shape, Unstructured], Unstructured]
"""The rule of one kind for updates. It gets the stored object and the merged content, and returns what to store."""

Adjust = Callable[[Unstructured], Unstructured]
"""Changes single fields of the merged content. Unlike a manifest, it takes over no field and removes none."""

# The fields of `spec` that a new object needs. A manifest without them describes only a part of an object.
_REQUIRED = {
    "Fleet": ("template",),
    "GameServer": ("template",),
    "FleetAutoscaler": ("fleetName", "policy"),
    "GameServerAllocationPolicy": ("connectionInfo",),
}


@dataclass(frozen=True)
class Change(Generic[_Shape]):
    manifest: Unstructured
    before: _Shape | None
    after: _Shape
    write: Json | None
    """The new object, or a merge patch of `before`. None if there is nothing to do."""

    @property
    def diff(self) -> Diff:
        before = content_of(self.before) if self.before else {}
        return titled_diff("/".join(key_of(self.after)), before, content_of(self.after))


class Applier(Generic[_Shape]):
    def __init__(
        self,
        client: Client,
        resource: Resource[_Shape],
        reconcile: Reconcile[_Shape],
        warn: Callable[[str], None],
        *,
        whole: bool,
        adjust: Adjust | None = None,
    ) -> None:
        """With `whole`, the manifests describe whole objects, so a field that they leave out is to be removed."""
        self._client = client
        self._resource = resource
        self._reconcile = reconcile
        self._validator = Validator(client, resource, warn)
        self._whole = whole
        self._adjust: Adjust = adjust or (lambda content: content)

    def apply(
        self, manifests: list[Unstructured], prepare: Callable[[Change[_Shape]], None] | None = None
    ) -> list[Change[_Shape]]:
        """`prepare` gets every change before the first is stored, and may refuse it."""
        planned = []
        for manifest in manifests:
            try:
                planned.append(self.plan(manifest))
            except (InvalidError, MusterError) as error:
                if len(manifests) == 1:
                    raise
                raise MusterError(f"{self._title(manifest)}: {error}") from None
        if prepare:
            for change in planned:
                prepare(change)
        done: list[Change[_Shape]] = []
        for change in planned:
            try:
                done.append(self.store(change))
            except MusterError as error:
                error.result["changed"] = any(earlier.write for earlier in done)
                raise
        return done

    def plan(self, manifest: Unstructured) -> Change[_Shape]:
        """Has the cluster judge the manifest, and writes nothing."""
        return self._plan(manifest, self._read(manifest))

    def store(self, planned: Change[_Shape]) -> Change[_Shape]:
        return self._store(planned) if planned.write and not self._client.dry_run else planned

    def _title(self, manifest: Object) -> str:
        return f"{self._resource.kind} {'/'.join(key_of(manifest))}"

    def _read(self, manifest: Unstructured) -> _Shape | None:
        return self._client.get(self._resource, *key_of(manifest))

    def _plan(self, manifest: Unstructured, stored: _Shape | None) -> Change[_Shape]:
        if stored is None:
            return self._plan_creation(manifest)
        if is_deleting(stored) or dig(stored, "status", "state") == states.SHUTDOWN:
            advice = "Wait for it to go, with state=absent and wait=true, or use another name."
            raise MusterError(f"{self._title(stored)} is being deleted. {advice}")
        unchanged = Change(manifest, stored, stored, None)
        current = content_of(stored)
        partial = not (self._whole and all(map(manifest["spec"].get, _REQUIRED[self._resource.kind])))
        # Usually nothing has changed, and that is known without fetching a schema.
        if equivalent(self._adjust(applied(stored, plain(manifest), partial=partial)[0]), current):
            return unchanged
        content, record = applied(stored, self._validator.conformed(manifest), partial=partial)
        content = self._reconcile(stored, self._adjust(content))
        if equivalent(content, current):
            return unchanged
        patch = content_patch(current, with_record(content, record))
        judged = self._client.patch(self._resource, *key_of(stored), patch, dry_run=True, strict=True)
        if equivalent(content_of(judged), current):
            return unchanged
        if not equivalent(dig(judged, "spec", "template"), dig(stored, "spec", "template")):
            self._validator.check_pod(judged)
        return Change(manifest, stored, judged, patch)

    def _plan_creation(self, manifest: Unstructured) -> Change[_Shape]:
        wanted = self._validator.conformed(manifest)
        for field in _REQUIRED[self._resource.kind]:
            if not wanted["spec"].get(field):
                problem = f"is required, because {self._title(manifest)} does not exist yet"
                missing = find_missing(self._client, self._resource, *key_of(manifest))
                raise InvalidError(f"spec.{field}", f"{problem}. {missing}" if missing and missing.hint else problem)
        body = first_version(self._adjust(wanted))
        judged = self._client.create(self._resource, key_of(body)[0], body, dry_run=True)
        if names.DEV_ADDRESS_ANNOTATION not in annotations_of(body):
            self._validator.check_pod(judged)
        return Change(manifest, None, judged, dict(body))

    def _store(self, planned: Change[_Shape]) -> Change[_Shape]:
        change, manifest = planned, planned.manifest

        def attempt(stored: _Shape | None, maybe_written: bool) -> Change[_Shape]:
            nonlocal change
            # On a busy fleet it is mostly the status that has moved, and then the plan still holds.
            if _basis(stored) != _basis(change.before):
                change = self._plan(manifest, stored)
            if change.write is None:
                return Change(manifest, planned.before, change.after, planned.write) if maybe_written else change
            return Change(manifest, stored, self._write(stored, change.write), change.write)

        return write_conditionally(planned.before, lambda: self._read(manifest), attempt)

    def _write(self, stored: _Shape | None, write: Json) -> _Shape:
        if stored is None:
            return self._client.create(self._resource, write["metadata"]["namespace"], write)
        return self._client.patch(self._resource, *key_of(stored), conditional(stored, write), strict=True)


def _basis(stored: Object | None) -> object:
    """The parts of an object that a plan depends on."""
    return stored and (stored["metadata"]["uid"], is_deleting(stored), content_of(stored))
