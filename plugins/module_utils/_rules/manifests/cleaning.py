"""Picks the manifests of one kind out of parsed documents, and removes what a cluster added to an exported one."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import cast

from .. import names
from ..errors import InvalidError
from ..fields import shown
from ..kube.objects import Json
from ..kube.resources import Resource
from ..kube.shapes import Metadata, Object, Unstructured
from .kinds import APPLIED_KINDS
from .schema import did_you_mean, text
from .updates import without_assigned_ports

_TOP_FIELDS = ("apiVersion", "kind", "metadata", "spec", "status")
_USER_METADATA = ("name", "namespace", "labels", "annotations", "finalizers", "ownerReferences")
_SERVER_METADATA = (
    *("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink", "generateName"),
    *("deletionTimestamp", "deletionGracePeriodSeconds", "musterUnreadable"),
)
# kubectl, a module, a control plane, a game or an allocation writes these. A copy of the object must not inherit them.
_RUNTIME_KEYS = (
    *("kubectl.kubernetes.io/last-applied-configuration", names.SDK_KEY_PREFIX, "agones.dev/ready-container-id"),
    *(names.FLEET_LABEL, names.SET_LABEL, names.LAST_ALLOCATED_ANNOTATION, names.ERRORED_AT_ANNOTATION),
    *(names.REQUEST_LABEL_PREFIX, names.REASON_ANNOTATION, names.ALLOCATIONS_ANNOTATION),
    *(names.POD_METADATA_ANNOTATION, names.APPLIED_FIELDS_ANNOTATION, names.DRAIN_DEADLINE_ANNOTATION),
    *(names.COUNTED_ANNOTATION, names.REQUESTED_AT_ANNOTATION, names.WRITES_ANNOTATION, names.SDK_WRITE_ANNOTATION),
    *(names.MANIFESTS_LABEL, names.MATCH_ANNOTATION, names.CLAIMED_ANNOTATION, names.CLEARED_ANNOTATION),
    *(names.MATCH_DEADLINE_ANNOTATION, names.IDLE_SINCE_ANNOTATION, names.ENDED_ANNOTATION, names.UNDELIVERED_LABEL),
)


def _flattened(documents: Sequence[object], field: str) -> Iterator[Json]:
    for document in documents:
        if isinstance(document, list):
            yield from _flattened(document, field)
        elif isinstance(document, dict) and _is_list(document):
            # The items of a FleetList need not repeat their kind.
            kind = document["kind"].removesuffix("List")
            implied = {key: document[key] for key in document.keys() & {"apiVersion"}} | {"kind": kind} if kind else {}
            items = _flattened(document["items"] or [], field)
            yield from (item if "kind" in item or not item else implied | item for item in items)
        elif isinstance(document, dict):
            yield document
        elif document is not None:
            advice = "; to give a file's path, use src" if field == "definition" else ""
            raise InvalidError(field, f"each document must be a manifest, with kind, metadata and spec{advice}")


def _is_list(document: Json) -> bool:
    return str(document.get("kind")).endswith("List") and isinstance(document.get("items", ""), list | None)


def objects_in(documents: Sequence[object], field: str) -> list[Json]:
    """Without the empty documents, and with the items of each list."""
    return [document for document in _flattened(documents, field) if document]


def of_kind(
    documents: Sequence[object], resource: Resource[Object], field: str, warn: Callable[[str], None]
) -> list[Json]:
    found = objects_in(documents, field)
    wanted = [document for document in found if document.get("kind", resource.kind) == resource.kind]
    kinds = {shown(document.get("kind", resource.kind)) for document in found}
    others = ", ".join(sorted(kinds - {shown(resource.kind)}))
    if not wanted:
        raise InvalidError(field, f"holds no manifest with kind: {resource.kind}; it holds {others or 'nothing'}")
    if others:
        applies_more = kinds & {shown(kind) for kind in APPLIED_KINDS if kind != resource.kind}
        advice = " To apply all of Agones' kinds in one task, use muster.agones.manifests." if applies_more else ""
        warn(f"{field}: only kind {resource.kind} is read here; skipped {others}.{advice}")
    return wanted


def cleaned(document: Json, resource: Resource[Object]) -> Unstructured:
    _require_known(document, _TOP_FIELDS, "")
    if document.get("apiVersion", resource.api_version) != resource.api_version:
        raise InvalidError("apiVersion", f"must be {resource.api_version}")
    given = _mapping(document.get("metadata"), "metadata")
    _require_known(given, _USER_METADATA + _SERVER_METADATA, "metadata.")
    metadata = {key: given[key] for key in _USER_METADATA if given.get(key) is not None}
    if "name" not in metadata and given.get("generateName"):
        metadata["name"] = _stable_name(text(given["generateName"], "metadata.generateName"))
    spec = _mapping(document.get("spec"), "spec")
    exported = given.get("uid") or given.get("resourceVersion")
    for key in ("labels", "annotations"):
        entries = _mapping(metadata.get(key), f"metadata.{key}").items()
        metadata[key] = {name: value for name, value in entries if not (exported and name.startswith(_RUNTIME_KEYS))}
    if exported:
        metadata = {key: value for key, value in metadata.items() if key not in ("finalizers", "ownerReferences")}
        spec = without_assigned_ports(spec)
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": cast(Metadata, metadata),
        "spec": spec,
    }


def _stable_name(prefix: str) -> str:
    """A random suffix would make a new object on every run. Objects keep these names, so the formula must stay."""
    return prefix[:58] + hashlib.sha256(prefix.encode(errors="replace")).hexdigest()[:5]


def _mapping(value: object, path: str) -> Json:
    if value is not None and not isinstance(value, dict):
        raise InvalidError(path, "must be a mapping; check its indentation")
    return value or {}


def _require_known(mapping: Mapping[str, object], known: tuple[str, ...], prefix: str) -> None:
    for key in mapping:
        if key not in known:
            raise InvalidError(f"{prefix}{key}", f"unknown field; {did_you_mean(key, known)}")
