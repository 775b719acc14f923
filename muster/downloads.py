"""The user's cache folder, and conda-forge as a source of programs for it."""

import fcntl
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path


class DownloadError(Exception):
    pass


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "muster"


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder in the cache, which `fill` creates once. Others wait meanwhile, and nobody gets a half-filled one."""
    folder = cache_folder() / name
    complete = folder / ".complete"
    if not complete.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_name(f"{folder.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                shutil.rmtree(folder, ignore_errors=True)
                fill(folder)
                complete.touch()
    return folder


def cached_names(pattern: str) -> list[str]:
    """The names of the filled folders that match a glob pattern."""
    return [complete.parent.name for complete in cache_folder().glob(f"{pattern}/.complete")]


async def versions_on_conda(name: str, packages: Path) -> set[str]:
    """The versions of a package that are built for this machine."""
    import rattler  # Slow to load, and needed once.

    try:
        gateway = rattler.Gateway(cache_dir=packages / "index")
        found = await gateway.query(["conda-forge"], [rattler.Platform.current()], [name], recursive=False)
    except Exception as error:  # rattler's errors share no narrower base.
        raise DownloadError(f"cannot list the versions of {name} on conda-forge: {error}") from error
    return {str(record.version) for records in found for record in records}


async def install_from_conda(specs: Sequence[str], prefix: Path, packages: Path) -> None:
    import rattler  # Slow to load, and needed once.

    try:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=packages / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=packages, show_progress=sys.stderr.isatty())
    except Exception as error:  # rattler's errors share no narrower base.
        raise DownloadError(f"cannot get {' and '.join(specs)} from conda-forge: {error}") from error
