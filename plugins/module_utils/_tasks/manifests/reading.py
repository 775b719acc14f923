"""Private. The one reader of manifests: from `src`, `definition` and options to objects of one kind."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from typing import Any

from ..._rules import names
from ..._rules.errors import InvalidError
from ..._rules.fields import shown
from ..._rules.kube import syntax
from ..._rules.kube.objects import Json, dig
from ..._rules.kube.resources import Resource
from ..._rules.manifests.schema import did_you_mean, text
from ..._rules.manifests.updates import without_assigned_ports
from . import documents as _documents

MAX_MANIFESTS = 100

MANIFEST_OPTIONS: Json = {
    "name": {"type": "str"},
    "namespace": {"type": "str"},
    "definition": {"type": "raw", "aliases": ["resource_definition"]},
    "src": {"type": "path"},
    "labels": {"type": "dict"},
    "annotations": {"type": "dict"},
}

_TOP_FIELDS = ("apiVersion", "kind", "metadata", "spec", "status")
_USER_METADATA = ("name", "namespace", "labels", "annotations", "finalizers", "ownerReferences")
_SERVER_METADATA = (
    *("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink", "generateName"),
    *("deletionTimestamp", "deletionGracePeriodSeconds"),
)
# Written by kubectl, a control plane, a game or an allocation. A copy of the object must not inherit them.
_RUNTIME_KEYS = (
    *("kubectl.kubernetes.io/last-applied-configuration", "agones.dev/sdk-", "agones.dev/ready-container-id"),
    *(names.FLEET_LABEL, names.SET_LABEL, names.LAST_ALLOCATED_ANNOTATION, names.ERRORED_AT_ANNOTATION),
    *(names.REQUEST_LABEL_PREFIX, names.REASON_ANNOTATION, names.ALLOCATIONS_ANNOTATION),
    *(names.POD_METADATA_ANNOTATION, names.APPLIED_FIELDS_ANNOTATION, names.DRAIN_DEADLINE_ANNOTATION),
    *(names.COUNTED_ANNOTATION, names.REQUESTED_AT_ANNOTATION, names.WRITES_ANNOTATION, names.SDK_WRITE_ANNOTATION),
)


def read_manifests(
    params: Json, resource: Resource, default_namespace: str, warn: Callable[[str], None], spec: Json | None = None
) -> list[Json]:
    """Each has a valid name and namespace. The options, with `spec`, override what the documents say."""
    field = "src" if params["src"] is not None else "definition"
    documents = [{}] if params[field] is None else _of_kind(_load(params[field], field), resource, field, warn)
    if len(documents) > 1 and params["name"] is not None:
        found = [str(dig(document, "metadata", "name")) for document in documents]
        if params["name"] not in found:
            advice = did_you_mean(params["name"], found)
            raise InvalidError("name", f"{field} has no {resource.kind} named {params['name']!r}; {advice}")
        documents = [document for document, name in zip(documents, found, strict=True) if name == params["name"]]
    if len(documents) > MAX_MANIFESTS:
        raise InvalidError(field, f"holds more than {MAX_MANIFESTS} objects of kind {resource.kind}; split it")
    manifests: dict[str, Json] = {}
    for document in documents:
        manifest = _overridden(_cleaned(document, resource), params, spec or {}, default_namespace)
        key = "{namespace}/{name}".format_map(manifest["metadata"])
        if manifests.setdefault(key, manifest) != manifest:
            raise InvalidError(field, f"describes {resource.kind} {key} twice, in different ways; remove one")
    return list(manifests.values())


def read_document(params: Json, resource: Resource, warn: Callable[[str], None]) -> Json:
    """The one manifest of a kind that is never stored, and so needs no name."""
    field = "src" if params["src"] is not None else "definition"
    first, *others = _of_kind(_load(params[field], field), resource, field, warn)
    if others:
        raise InvalidError(field, f"holds {1 + len(others)} objects of kind {resource.kind}; give each its own task")
    return _cleaned(first, resource)


def has_documents(params: Json) -> bool:
    return params["src"] is not None or params["definition"] is not None


def _load(source: Any, field: str) -> list[Any]:
    if field == "src":
        return _documents.parse(_documents.read_text(source, field), field)
    return _documents.parse(source, field) if isinstance(source, str) else [_documents.bounded(source, field)]


def _flattened(documents: list[Any], field: str) -> Iterator[Json]:
    for document in documents:
        if isinstance(document, list):
            yield from _flattened(document, field)
        elif isinstance(dig(document, "items"), list) and str(document.get("kind")).endswith("List"):
            yield from _flattened(document["items"], field)
        elif isinstance(document, dict):
            yield document
        elif document is not None:
            advice = "; to give a file's path, use src" if field == "definition" else ""
            raise InvalidError(field, f"each document must be a manifest, with kind, metadata and spec{advice}")


def _of_kind(documents: list[Any], resource: Resource, field: str, warn: Callable[[str], None]) -> list[Json]:
    found = [document for document in _flattened(documents, field) if document]
    wanted = [document for document in found if document.get("kind", resource.kind) == resource.kind]
    kinds = {shown(document.get("kind", resource.kind)) for document in found}
    others = ", ".join(sorted(kinds - {shown(resource.kind)}))
    if not wanted:
        raise InvalidError(field, f"holds no manifest with kind: {resource.kind}; it holds {others or 'nothing'}")
    if others:
        warn(f"{field}: only kind {resource.kind} is read here; skipped {others}.")
    return wanted


def _cleaned(document: Json, resource: Resource) -> Json:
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
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": spec}


def _stable_name(prefix: str) -> str:
    """A random suffix would make a new object on every run. Objects keep these names, so the formula must stay."""
    return prefix[:58] + hashlib.sha256(prefix.encode(errors="replace")).hexdigest()[:5]


def _overridden(manifest: Json, params: Json, spec: Json, default_namespace: str) -> Json:
    metadata = manifest["metadata"]
    metadata.setdefault("namespace", default_namespace)
    for key in ("name", "namespace"):
        field = key if params[key] is not None else f"metadata.{key}"
        value = params[key] if params[key] is not None else metadata.get(key)
        if value is None:
            raise InvalidError(field, "is required; add it to the manifest, or set the option name")
        metadata[key] = text(value, field)
        (syntax.check_name if key == "name" else syntax.check_namespace)(metadata[key], field)
    for key in ("labels", "annotations"):
        metadata[key] |= _documents.bounded(params[key] or {}, key)
    given = {key: _documents.bounded(value, key) for key, value in spec.items() if value is not None}
    return manifest | {"spec": manifest["spec"] | given}


def _mapping(value: Any, path: str) -> Json:
    if value is not None and not isinstance(value, dict):
        raise InvalidError(path, "must be a mapping; check its indentation")
    return value or {}


def _require_known(mapping: Json, known: tuple[str, ...], prefix: str) -> None:
    for key in mapping:
        if key not in known:
            raise InvalidError(f"{prefix}{key}", f"unknown field; {did_you_mean(key, known)}")
