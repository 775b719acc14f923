"""The Python and C library that go into the image, from conda-forge, so that nothing of this machine's does."""

import asyncio
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from muster.downloads import cached, install_from_conda
from muster.image.errors import ImageError

PYTHON = "3.12"
GLIBC_MINOR = 34
NAME = f"python-{PYTHON}-glibc-2.{GLIBC_MINOR}"

_SPECS = (f"python={PYTHON}", "pip", f"sysroot_linux-64=2.{GLIBC_MINOR}", "binutils_impl_linux-64")
_TARGET = "x86_64-conda-linux-gnu"


@dataclass(frozen=True)
class Toolchain:
    prefix: Path

    @property
    def glibc(self) -> Path:
        return self.prefix / _TARGET / "sysroot/lib64"

    def strip(self, programs: list[Path]) -> None:
        _run("strip", self.prefix / f"bin/{_TARGET}-strip", "--strip-debug", *programs)

    def install_wheels(self, pins: list[str], target: Path) -> None:
        platforms = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(5, GLIBC_MINOR + 1))]
        flags = ["--quiet", "--no-compile", "--only-binary=:all:", *(f"--platform={tag}_x86_64" for tag in platforms)]
        self._module("pip", "install", *flags, f"--target={target}", *pins)

    def compile(self, root: Path) -> None:
        """Write bytecode now. A container cannot, and would otherwise compile every module at every start."""
        self._module("compileall", "-q", "--invalidation-mode=unchecked-hash", "-s", root, "-p", "/", root)

    def _module(self, name: str, *arguments: str | Path) -> None:
        _run(name, self.prefix / "bin/python", "-P", "-s", "-m", name, *arguments)


def toolchain() -> Toolchain:
    def fill(prefix: Path) -> None:
        print(f"Downloading Python {PYTHON} into {prefix}", file=sys.stderr)
        asyncio.run(install_from_conda(_SPECS, prefix, prefix.parent.parent / "packages"))

    return Toolchain(cached(f"image/{NAME}", fill))


def _run(step: str, *argv: str | Path) -> None:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    done = subprocess.run(argv, env=environment | {"PYTHONHASHSEED": "0"}, capture_output=True, text=True)
    if done.returncode:
        raise ImageError(f"{step} failed:\n{(done.stdout + done.stderr)[-2000:].strip()}")
