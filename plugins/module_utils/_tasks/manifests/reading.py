"""Private. Turns the options `src` and `definition`, and those that override them, into manifests of one kind."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypedDict

from ... import _documents
from ..._rules.errors import InvalidError
from ..._rules.kube import syntax
from ..._rules.kube.objects import Json, dig
from ..._rules.kube.resources import Resource
from ..._rules.kube.shapes import Object, Unstructured
from ..._rules.manifests.cleaning import cleaned, of_kind
from ..._rules.manifests.schema import did_you_mean, text
from ..controller_files import bytes_of, sent_file

MAX_MANIFESTS = 100

MANIFEST_OPTIONS: Json = {
    "name": {"type": "str"},
    "namespace": {"type": "str"},
    "definition": {"type": "raw", "aliases": ["resource_definition"]},
    "src": {"type": "path"},
    "labels": {"type": "dict"},
    "annotations": {"type": "dict"},
}


class ManifestOptions(TypedDict):
    name: str | None
    namespace: str | None
    definition: object
    src: str | None
    labels: dict[str, object] | None
    annotations: dict[str, object] | None


def read_manifests(
    params: ManifestOptions,
    resource: Resource[Object],
    default_namespace: str,
    warn: Callable[[str], None],
    spec: Mapping[str, object] | None = None,
) -> list[Unstructured]:
    """Returns manifests with a valid name and namespace. The options and `spec` override what the documents say."""
    field = _source_of(params)
    documents = of_kind(_load(params, warn), resource, field, warn) if has_documents(params) else [{}]
    if len(documents) > 1 and params["name"] is not None:
        found = [str(dig(document, "metadata", "name")) for document in documents]
        if params["name"] not in found:
            advice = did_you_mean(params["name"], found)
            raise InvalidError("name", f"{field} has no {resource.kind} named {params['name']!r}; {advice}")
        documents = [document for document, name in zip(documents, found, strict=True) if name == params["name"]]
    if len(documents) > MAX_MANIFESTS:
        raise InvalidError(field, f"holds more than {MAX_MANIFESTS} objects of kind {resource.kind}; split it")
    manifests: dict[str, Unstructured] = {}
    for document in documents:
        manifest = overridden(cleaned(document, resource), params, spec or {}, default_namespace)
        key = "{namespace}/{name}".format_map(manifest["metadata"])
        if manifests.setdefault(key, manifest) != manifest:
            raise InvalidError(field, f"describes {resource.kind} {key} twice, in different ways; remove one")
    return list(manifests.values())


def read_document(
    params: Mapping[str, object], resource: Resource[Object], warn: Callable[[str], None]
) -> Unstructured:
    """Reads a single manifest of a kind that is never stored, and so needs no name."""
    field = _source_of(params)
    first, *others = of_kind(_load(params, warn), resource, field, warn)
    if others:
        raise InvalidError(field, f"holds {1 + len(others)} objects of kind {resource.kind}; give each its own task")
    return cleaned(first, resource)


def has_documents(params: Mapping[str, object]) -> bool:
    return params["src"] is not None or params["definition"] is not None


def _source_of(params: Mapping[str, object]) -> str:
    return "src" if params["src"] is not None else "definition"


def _load(params: Mapping[str, object], warn: Callable[[str], None]) -> list[object]:
    field = _source_of(params)
    source = params[field]
    if field == "src":
        sent, path = sent_file(params), str(source)
        source = _documents.decode(_documents.read_bytes(path, field) if sent is None else bytes_of(sent), path, field)
    return _documents.parse(source, field, warn) if isinstance(source, str) else [_documents.bounded(source, field)]


def overridden(
    manifest: Unstructured, params: Mapping[str, Any], spec: Mapping[str, object], default_namespace: str
) -> Unstructured:
    metadata = manifest["metadata"]
    metadata["name"] = syntax.check_name(*_chosen("name", params.get("name"), metadata.get("name")))
    namespace = metadata.get("namespace", default_namespace)
    metadata["namespace"] = syntax.check_namespace(*_chosen("namespace", params["namespace"], namespace))
    metadata["labels"] |= _documents.bounded(params["labels"] or {}, "labels")
    metadata["annotations"] |= _documents.bounded(params.get("annotations") or {}, "annotations")
    given = {key: _documents.bounded(value, key) for key, value in spec.items() if value is not None}
    return manifest | {"spec": manifest["spec"] | given}


def _chosen(key: str, option: str | None, in_manifest: object) -> tuple[str, str]:
    """Returns the option's value or else the manifest's, and the field to name if that value is wrong."""
    value, field = (in_manifest, f"metadata.{key}") if option is None else (option, key)
    if value is None:
        raise InvalidError(field, "is required; add it to the manifest, or set the module's option name if it has one")
    return text(value, field), field
