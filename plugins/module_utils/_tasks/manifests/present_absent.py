"""Private. What `state: present` and `state: absent` do in every module that takes a manifest."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..._kube.client import Client
from ..._kube.missing import warn_of_slips
from ..._rules.errors import MusterError
from ..._rules.kube.api_errors import NotInstalledError
from ..._rules.kube.objects import Json, is_deleting, key_of
from ..._rules.kube.resources import Resource
from ..._rules.kube.shapes import Object, Unstructured
from ..._rules.manifests.merging import content_of
from ..._rules.servers.summaries import listed, presentable
from ..results import Diff, Result, titled_diff
from ..runner import Module, reporting
from ..waiting import WAIT_OPTIONS, WaitOptions, wait_until_gone
from .apply import Adjust, Applier, Change, Reconcile
from .reading import MANIFEST_OPTIONS, ManifestOptions, has_documents

STATE_OPTIONS: Json = {
    **MANIFEST_OPTIONS,
    **WAIT_OPTIONS,
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
}
STATE_CONSTRAINTS: Json = {
    "mutually_exclusive": [("definition", "src")],
    "required_one_of": [("name", "definition", "src")],
}

_Shape = TypeVar("_Shape", bound=Object)


class StateOptions(ManifestOptions, WaitOptions):
    state: str


@dataclass
class Applied(Generic[_Shape]):
    changes: list[Change[_Shape]]
    objects: list[_Shape]
    """The objects as they were last seen, in the order of the manifests. A task that waits updates them."""

    @property
    def result(self) -> Result:
        diff = [change.diff for change in self.changes if change.write]
        return {"changed": bool(diff), "diff": diff}

    @property
    def shown(self) -> list[_Shape]:
        return [presentable(obj) for obj in self.objects]


def apply_all(
    module: Module[StateOptions],
    client: Client,
    resource: Resource[_Shape],
    manifests: list[Unstructured],
    reconcile: Reconcile[_Shape],
    adjust: Adjust | None = None,
    prepare: Callable[[Change[_Shape]], None] | None = None,
) -> Applied[_Shape]:
    whole = has_documents(module.params)
    changes = Applier(client, resource, reconcile, module.warn, whole=whole, adjust=adjust).apply(manifests, prepare)
    return Applied(changes, [change.after for change in changes])


def delete_all(
    client: Client,
    resource: Resource[Object],
    manifests: list[Unstructured],
    deadline: float | None,
    warn: Callable[[str], None],
) -> Result:
    """Deletes outright, so it is not for Fleets and GameServers, where that could end a match."""
    found = find_stored(client, resource, manifests, warn)
    diff: list[Diff] = []

    def report() -> Result:
        return {"changed": bool(diff), "diff": diff}

    with reporting(report):
        diff.extend(deletion_diff(resource, obj) for obj in found if delete_object(client, resource, obj))
        if deadline and found and (left := wait_until_gone(client, resource, found, deadline)):
            raise MusterError(f"{resource.kind} {listed(left)} is still there after wait_timeout; see its finalizers.")
    return report()


def find_stored(
    client: Client, resource: Resource[_Shape], manifests: list[Unstructured], warn: Callable[[str], None]
) -> list[_Shape]:
    """A cluster without the CRD has nothing to remove, so that is not an error."""
    try:
        found = {key: client.get(resource, *key) for key in map(key_of, manifests)}
    except NotInstalledError:
        return []
    warn_of_slips(warn, client, resource, (key for key, stored in found.items() if not stored))
    return list(filter(None, found.values()))


def delete_object(client: Client, resource: Resource[Object], obj: Object) -> bool:
    """Returns whether that was a change. A newer object of the same name is never deleted."""
    same = {"uid": obj["metadata"]["uid"]}
    return not is_deleting(obj) and client.delete(resource, *key_of(obj), preconditions=same)


def deletion_diff(resource: Resource[Object], obj: Object) -> Diff:
    return titled_diff(f"{resource.kind} {'/'.join(key_of(obj))}", content_of(obj), {})
