"""What each layer of the image holds. Paths are those of the Containerfile's image."""

import importlib.metadata
import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

import muster
from ansible_collections.muster.agones.plugins.module_utils import _rules
from muster.image.toolchain import PYTHON, Toolchain

USER_ID = 1000
AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"

_STANDARD_LIBRARY = f"lib/python{PYTHON}"
_PACKAGES = f"usr/local/{_STANDARD_LIBRARY}/site-packages"
_GLIBC = ("ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1")
_GLIBC_EXTRAS = ("libutil.so.1", "libresolv.so.2")
_LIBRARIES = ("bz2", "crypto", "expat", "ffi", "gcc_s", "lzma", "ssl", "uuid", "z")
_UNUSED = shutil.ignore_patterns(
    *("__pycache__", "site-packages", "config-3*", "*.orig", "ensurepip", "venv", "lib2to3", "pydoc_data", "test"),
    *("idlelib", "tkinter", "turtle*", "_tkinter*", "curses", "_curses*", "readline*", "sqlite3", "_sqlite3*"),
    *("_test*", "_ctypes_test*", "xx*", "_xx*", "nis.*", "_crypt.*"),
)
_ENTRY_POINT = "#!/usr/local/bin/python\nfrom muster.cli import main\n\nmain()\n"


def add_python(root: Path, tools: Toolchain) -> None:
    local = root / "usr/local"
    shutil.copytree(tools.prefix / _STANDARD_LIBRARY, local / _STANDARD_LIBRARY, ignore=_UNUSED)
    _copy(tools.prefix / "bin/python", local / "bin/python")
    (local / "bin/python3").symlink_to("python")
    tools.strip([local / "bin/python", *local.rglob("*.so")])
    tools.compile(root)
    for name in (*_GLIBC, *_GLIBC_EXTRAS):
        _copy(tools.glibc / name, root / "lib64" / name)
    # The dynamic loader always searches /lib64, so every extension module finds these there.
    for name in _LIBRARIES:
        for library in tools.prefix.glob(f"lib/lib{name}.so.*"):
            copy = root / "lib64" / library.name
            if library.is_symlink():
                copy.symlink_to(library.readlink())
            else:
                _copy(library, copy)
    _copy(tools.prefix / "ssl/cacert.pem", root / AUTHORITIES.lstrip("/"))
    (root / "etc/passwd").write_text(f"root:x:0:0::/:/nonexistent\nmuster:x:{USER_ID}:{USER_ID}::/:/nonexistent\n")
    (root / "etc/group").write_text(f"root:x:0:\nmuster:x:{USER_ID}:\n")
    for record in tools.prefix.glob("conda-meta/*.json"):
        with suppress(FileNotFoundError):
            package = Path(json.loads(record.read_text())["extracted_package_dir"])
            shutil.copytree(package / "info/licenses", root / "usr/share/licenses" / record.stem)


def add_dependencies(root: Path, tools: Toolchain, pins: list[str]) -> None:
    tools.install_wheels(pins, root / _PACKAGES)
    # The libraries' scripts name the toolchain's interpreter, which is not in the image.
    shutil.rmtree(root / _PACKAGES / "bin", ignore_errors=True)
    tools.compile(root)


def add_muster(root: Path, tools: Toolchain) -> None:
    sources = {
        "muster": Path(muster.__path__[0]),
        _rules.__name__.rpartition(".")[0]: Path(_rules.__path__[0]).parent,
    }
    for package, source in sources.items():
        target = root / _PACKAGES / package.replace(".", "/")
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__", "*.pyi"))
    tools.compile(root)
    entry_point = root / "usr/local/bin/muster"
    entry_point.parent.mkdir()
    entry_point.write_text(_ENTRY_POINT)
    entry_point.chmod(0o755)


def installed_dependencies() -> list[str]:
    """The services' libraries, direct or not, pinned to the versions that this Muster runs with."""
    pins: set[str] = set()
    waiting = [importlib.metadata.distribution("muster-agones")]
    while waiting:
        for requirement in waiting.pop().requires or ():
            if "extra" in requirement.partition(";")[2]:
                continue
            # A requirement that is not installed is for another platform or Python. If the image needs it, pip adds it.
            with suppress(importlib.metadata.PackageNotFoundError):
                found = importlib.metadata.distribution(re.split(r"[^\w.-]", requirement)[0])
                if (pin := f"{found.name}=={found.version}") not in pins:
                    pins.add(pin)
                    waiting.append(found)
    return sorted(pins)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
