"""Reads the manifest that a new repository starts from."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils import _documents
from ansible_collections.muster.agones.plugins.module_utils._folders import is_template
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEET_AUTOSCALERS, FLEETS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Unstructured
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.syntax import check_name, check_namespace
from ansible_collections.muster.agones.plugins.module_utils._rules.manifests.cleaning import cleaned, objects_in
from ansible_collections.muster.agones.plugins.module_utils._rules.manifests.kinds import resource_to_apply
from ansible_collections.muster.agones.plugins.module_utils._rules.manifests.schema import text

_FIELD = "--from"


@dataclass(frozen=True)
class Manifest:
    content: bytes
    """The file as it was saved, with its comments."""
    is_json: bool
    objects: list[Unstructured]
    """Those that the playbook applies. Each has a name and a namespace."""

    @property
    def fleets(self) -> list[Unstructured]:
        return [each for each in self.objects if each["kind"] == FLEETS.kind]

    @property
    def autoscalers(self) -> list[Unstructured]:
        return [each for each in self.objects if each["kind"] == FLEET_AUTOSCALERS.kind]


def read_manifest(source: Path | None, note: Callable[[str], None]) -> Manifest:
    if source and not source.is_file():
        raise InvalidError(_FIELD, f"no file is named {source}")
    if source and is_template(source):
        raise InvalidError(_FIELD, f"{source} is a template; render it first")
    example = files(__package__) / "templates/fleet.yml.in"
    content = _documents.read_bytes(str(source), _FIELD) if source else example.read_bytes()
    documents = _documents.parse(_documents.decode(content, str(source), _FIELD), _FIELD, note)
    objects, others = [], set()
    for document in objects_in(documents, _FIELD):
        if resource := resource_to_apply(document):
            objects.append(_named(cleaned(document, resource)))
        else:
            others.add(document["kind"])
    manifest = Manifest(content, bool(source and source.suffix.lower() == ".json"), objects)
    if not manifest.fleets:
        kinds = ", ".join(sorted(others | {each["kind"] for each in objects})) or "nothing"
        raise InvalidError(_FIELD, f"{source} holds no Fleet; it holds {kinds}")
    if others:
        note(f"deploy.yml applies only Agones' own kinds, and leaves these alone: {', '.join(sorted(others))}.")
    return manifest


def _named(manifest: Unstructured) -> Unstructured:
    metadata = manifest["metadata"]
    metadata["name"] = check_name(text(metadata.get("name"), "metadata.name"), "metadata.name")
    metadata["namespace"] = check_namespace(
        text(metadata.get("namespace", "default"), "metadata.namespace"), "metadata.namespace"
    )
    return manifest
