"""Builds the image from three layers: Python, the libraries and Muster. The first two are cached."""

import hashlib
import platform
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._rules.names import VERSION
from muster.downloads import DownloadError, cached
from muster.image import contents, toolchain
from muster.image.errors import ImageError
from muster.image.oci import Layer, RunSettings, write_archive

# Raise this number when the contents of a cached layer change, so that old caches are not used.
_RECIPE = 1
_LABELS = {
    "org.opencontainers.image.title": "muster",
    "org.opencontainers.image.version": VERSION,
    "org.opencontainers.image.licenses": "GPL-3.0-or-later",
}

Fill = Callable[[Path], None]


def build(name: str, output: Path, labels: Mapping[str, str]) -> str:
    """Write the image to `output`, and return its digest."""
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise ImageError("this builder runs on x86-64 Linux only. Elsewhere, build the Containerfile.")
    try:
        tools = toolchain.toolchain()
    except DownloadError as error:
        raise ImageError(f"{error}\nCheck the network, or build the Containerfile.") from error
    pins = contents.installed_dependencies()
    python = _cached_layer("python", [], lambda root: contents.add_python(root, tools))
    libraries = _cached_layer("libraries", pins, lambda root: contents.add_dependencies(root, tools, pins))
    settings: RunSettings = {
        "Entrypoint": ["muster"],
        "User": f"{contents.USER_ID}:{contents.USER_ID}",
        "Env": ["PATH=/usr/local/bin", "LANG=C.UTF-8", f"SSL_CERT_FILE={contents.AUTHORITIES}"],
        "Labels": _LABELS | dict(labels),
    }
    with tempfile.TemporaryDirectory(prefix="muster-layer-") as folder:
        _pack(Path(folder), lambda root: contents.add_muster(root, tools))
        return write_archive(output, name, [python, libraries, Layer(Path(folder))], settings)


def _cached_layer(name: str, inputs: list[str], fill: Fill) -> Layer:
    def make(folder: Path) -> None:
        print(f"Building the image's {name} layer", file=sys.stderr)
        _pack(folder, fill)

    key = hashlib.sha256(repr((_RECIPE, toolchain.NAME, inputs)).encode()).hexdigest()[:12]
    return Layer(cached(f"image/layer-{name}-{key}", make))


def _pack(folder: Path, fill: Fill) -> None:
    with tempfile.TemporaryDirectory(prefix="muster-root-") as root:
        fill(Path(root))
        Layer(folder).pack(Path(root))
