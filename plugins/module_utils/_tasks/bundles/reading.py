"""Private. Reads the files and folders in `src` into a bundle of manifests."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypedDict

from ... import _documents
from ..._folders import MAX_FILES, MAX_TOTAL_BYTES, is_manifest, is_template, names_in
from ..._rules import names
from ..._rules.errors import InvalidError, MusterError
from ..._rules.kube.objects import Json, Key, dig, key_of
from ..._rules.kube.resources import Resource
from ..._rules.kube.shapes import Object, Unstructured
from ..._rules.kube.syntax import check_label_value
from ..._rules.manifests.cleaning import cleaned, objects_in
from ..._rules.manifests.kinds import resource_to_apply
from ..controller_files import SentFile, bytes_of, sent_file, sent_folder
from ..manifests.reading import overridden

MAX_OBJECTS = 500


class SourceOptions(TypedDict):
    src: list[str]
    namespace: str | None
    label: str | None
    prune: bool


@dataclass(frozen=True)
class File:
    path: str
    sent: SentFile | None

    @property
    def is_vaulted(self) -> bool:
        return bool(self.sent and self.sent["is_vaulted"])


@dataclass(frozen=True)
class Entry:
    manifest: Unstructured
    file: File


@dataclass
class Bundle:
    entries: dict[tuple[str, Key], Entry] = field(default_factory=dict)
    """By kind and key."""
    left_alone: list[dict[str, str]] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """The subfolders, and the files that are not named like manifests."""
    doubts: list[str] = field(default_factory=list)
    """Why an object may be missing from the bundle by mistake. Nothing is pruned while there is one."""

    @property
    def manifests(self) -> list[Unstructured]:
        return [entry.manifest for entry in self.entries.values()]

    def of_kind(self, resource: Resource[Object]) -> list[Unstructured]:
        return [manifest for manifest in self.manifests if manifest["kind"] == resource.kind]

    def file_of(self, obj: Object) -> File:
        return self.entries[obj["kind"], key_of(obj)].file


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Says where a failure belongs."""
    try:
        yield
    except (InvalidError, MusterError) as error:
        raise MusterError(f"{place}: {error}", **getattr(error, "result", {})) from None


def read_bundle(params: SourceOptions, default_namespace: str, warn: Callable[[str], None]) -> Bundle:
    reader = _Reader(params, default_namespace, warn)
    for file in reader.files():
        with naming(file.path):
            reader.read(file)
    bundle = reader.bundle
    if not bundle.entries:
        others = ", ".join(sorted({each["kind"] for each in bundle.left_alone})) or "nothing"
        advice = " To remove the last fleet, use muster.agones.fleet with state=absent." * params["prune"]
        raise InvalidError("src", f"holds no Agones object to apply; it holds {others}.{advice}")
    return bundle


class _Reader:
    def __init__(self, params: SourceOptions, default_namespace: str, warn: Callable[[str], None]) -> None:
        self._params = params
        self._default_namespace = default_namespace
        self._warn = warn
        self._bytes = 0
        label = params["label"]
        self._labels = {} if label is None else {names.MANIFESTS_LABEL: check_label_value(label, "label")}
        self.bundle = Bundle()

    def files(self) -> list[File]:
        files = [file for position, path in enumerate(self._params["src"]) for file in self._files_at(position, path)]
        if len(files) > MAX_FILES:
            raise InvalidError("src", f"has more than {MAX_FILES} files; split it")
        return files

    def _files_at(self, position: int, path: str) -> list[File]:
        if not path:
            raise InvalidError("src", "has an empty path; is a variable unset?")
        listing, sent = sent_folder(self._params, position), sent_file(self._params, position)
        if listing is None:
            if sent or os.path.isfile(path):  # noqa: PTH113
                return [File(path, sent)]
            if not os.path.isdir(path):  # noqa: PTH112
                places = "on the host that runs this task, in the role or beside the playbook"
                raise InvalidError("src", f"no file or folder is named {path} {places}")
            listing = names_in(Path(path))
        if not (found := list(filter(is_manifest, listing))):
            raise InvalidError("src", f"the folder {path} has no .yml, .yaml or .json file; subfolders are not read")
        self._note_unread(Path(path), [name for name in listing if not is_manifest(name)])
        return [File(str(Path(path, name)), sent_file(self._params, position, name)) for name in found]

    def _note_unread(self, folder: Path, entries: list[str]) -> None:
        named = set(map(Path, self._params["src"]))
        for name in entries:
            if (path := folder / name) not in named:
                self.bundle.unread.append(str(path))
                if name.endswith("/"):
                    self.bundle.doubts.append(f"the subfolder {path} is not read; add it to src, or move it away")

    def read(self, file: File) -> None:
        template = is_template(Path(file.path))
        if template and not file.sent:
            raise InvalidError("", "is on the task's host, where no template is rendered; keep it on the controller")
        content = bytes_of(file.sent) if file.sent else _documents.read_bytes(file.path, "")
        self._bytes += len(content)
        if self._bytes > MAX_TOTAL_BYTES:
            raise InvalidError("", f"brings the files to more than {MAX_TOTAL_BYTES // 2**20} MiB; split the task")
        text = _documents.decode(content, "the file", "")
        documents = objects_in(_documents.parse(text, "", partial(self._doubt, file)), "")
        # A command that fails leaves such a file behind. A template may come to nothing on purpose.
        if not documents and not template:
            self.bundle.doubts.append(f"{file.path} holds no object; fill it or delete it")
        for document in documents:
            if resource := resource_to_apply(document):
                self._add(Entry(self._manifest_of(document, resource), file))
            else:
                name = str(dig(document, "metadata", "name") or "")
                self.bundle.left_alone.append({"kind": document["kind"], "name": name, "file": file.path})
                if not document.get("apiVersion"):
                    self._doubt(file, f"{document['kind']} has no apiVersion, and is no kind that this module applies")

    def _doubt(self, file: File, problem: str) -> None:
        self._warn(f"{file.path}: {problem}")
        self.bundle.doubts.append(f"{file.path} is ambiguous: {problem}")

    def _manifest_of(self, document: Json, resource: Resource[Object]) -> Unstructured:
        options = {"namespace": self._params["namespace"], "labels": self._labels}
        return overridden(cleaned(document, resource), options, {}, self._default_namespace)

    def _add(self, entry: Entry) -> None:
        kind, key = entry.manifest["kind"], key_of(entry.manifest)
        first = self.bundle.entries.setdefault((kind, key), entry)
        if first.manifest != entry.manifest:
            raise InvalidError("", f"{kind} {'/'.join(key)} is described in another way in {first.file.path}")
        if len(self.bundle.entries) > MAX_OBJECTS:
            raise InvalidError("", f"brings the objects to more than {MAX_OBJECTS}; split the task")
