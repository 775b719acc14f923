"""Writing an image as an OCI archive (the Image Layout in a tar file), which `docker load` reads too."""

import gzip
import hashlib
import io
import json
import os
import re
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from muster.image.errors import ImageError

_MEDIA = "application/vnd.oci.image"
_PLATFORM = {"architecture": "amd64", "os": "linux"}
_LONGEST_NAME = 255
_PORT = r"(:[0-9]{1,5})"
_HOST = rf"(localhost{_PORT}?|[a-z0-9-]+(\.[a-z0-9-]+)+{_PORT}?|[a-z0-9-]+{_PORT})"
_NAME = re.compile(rf"{_HOST}(/[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*)+:\w[\w.-]{{0,127}}", re.ASCII)


class RunSettings(TypedDict, total=False):
    """How a container of the image starts, under the field names of the OCI image configuration."""

    Entrypoint: list[str]
    User: str
    Env: list[str]
    Labels: dict[str, str]


def checked_name(name: str) -> str:
    """containerd stores an archive's name as written, and a kubelet looks only for names with a host."""
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name):
        raise ImageError(
            f"--tag: write {name[:80]!r} as HOST/PATH:TAG in at most {_LONGEST_NAME} characters, "
            "with HOST and PATH in lower case, such as example.com/muster:1."
        )
    return name


@dataclass(frozen=True)
class Layer:
    """A folder that holds a compressed tar file, and its digests before and after compression."""

    folder: Path

    @property
    def blob(self) -> Path:
        return self.folder / "layer.tar.gz"

    @property
    def digests(self) -> list[str]:
        return (self.folder / "digests").read_text().split()

    def pack(self, root: Path) -> None:
        """Pack `root` reproducibly: times, owners and the umask leave no trace."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with (
            self.blob.open("wb") as file,
            gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0) as compressed,
            tarfile.open(fileobj=compressed, mode="w") as tar,
        ):
            for path in sorted(root.rglob("*")):
                tar.add(path, str(path.relative_to(root)), recursive=False, filter=_anonymous)
        with gzip.open(self.blob) as plain, self.blob.open("rb") as packed:
            digests = [f"sha256:{hashlib.file_digest(stream, 'sha256').hexdigest()}" for stream in (plain, packed)]
        (self.folder / "digests").write_text("\n".join(digests))


def _anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.mode = 0o755 if entry.mode & 0o100 else 0o644
    entry.mtime = entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def write_archive(output: Path, name: str, layers: Sequence[Layer], settings: RunSettings) -> str:
    """Write the image, and return its digest."""
    rootfs = {"type": "layers", "diff_ids": [layer.digests[0] for layer in layers]}
    config = _encoded(_PLATFORM | {"config": settings, "rootfs": rootfs})
    described = [_descriptor("layer.v1.tar+gzip", layer.digests[1], layer.blob.stat().st_size) for layer in layers]
    manifest = _encoded(
        {
            "schemaVersion": 2,
            "mediaType": f"{_MEDIA}.manifest.v1+json",
            "config": _descriptor("config.v1+json", _digest(config), len(config)),
            "layers": described,
        }
    )
    names = {"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name}
    entry = _descriptor("manifest.v1+json", _digest(manifest), len(manifest)) | {"annotations": names}
    blobs = {_blob_path(layer.digests[1]): layer.blob for layer in layers}
    documents = {
        "oci-layout": _encoded({"imageLayoutVersion": "1.0.0"}),
        "index.json": _encoded({"schemaVersion": 2, "manifests": [entry | {"platform": _PLATFORM}]}),
        "manifest.json": _encoded([{"Config": _blob_path(_digest(config)), "RepoTags": [name], "Layers": [*blobs]}]),
        _blob_path(_digest(config)): config,
        _blob_path(_digest(manifest)): manifest,
    }
    _write_whole(output, documents, blobs)
    return _digest(manifest)


def _write_whole(output: Path, documents: Mapping[str, bytes], files: Mapping[str, Path]) -> None:
    draft = output.with_name(f".{output.name}.{os.getpid()}")
    try:
        with tarfile.open(draft, "w") as tar:
            for name, content in documents.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                tar.addfile(entry, io.BytesIO(content))
            for name, path in files.items():
                tar.add(path, name, filter=_anonymous)
        draft.replace(output)
    finally:
        draft.unlink(missing_ok=True)


def _descriptor(kind: str, digest: str, size: int) -> Json:
    return {"mediaType": f"{_MEDIA}.{kind}", "digest": digest, "size": size}


def _encoded(document: object) -> bytes:
    return json.dumps(document, sort_keys=True, separators=(",", ":")).encode()


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _blob_path(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"
