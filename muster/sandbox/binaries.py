"""Finds etcd and the Kubernetes programs: in a folder that the user names, or in a cached download from conda-forge."""

import asyncio
import re
import shutil
import subprocess
import sys
from pathlib import Path

from muster.downloads import DownloadError, cache_folder, cached, cached_names, install_from_conda, versions_on_conda
from muster.sandbox import versions
from muster.sandbox.errors import SandboxError

ETCD_VERSION = "3.4.16"
PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager")


def checked(folder: Path, *also: str) -> Path:
    missing = [name for name in (*PROGRAMS, *also) if not shutil.which(folder.absolute() / name)]
    if missing:
        raise SandboxError(
            f"--binaries: {folder} has no executable {', '.join(missing)}. "
            "Put them there, or leave the option out to download them."
        )
    return folder.absolute()


def require_version(folder: Path, wanted: str) -> None:
    """Raise unless the user's own programs are of the version that the user asked for."""
    if flaw := versions.flaw(wanted):
        raise SandboxError(f"--kubernetes-version: {flaw}.")
    argv = [str(folder / "kube-apiserver"), "--version"]
    said = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False).stdout
    found = re.findall(r"v([0-9]+\.[0-9]+\.[0-9]+)", said)[:1]
    if not versions.newest_match(wanted, found):
        raise SandboxError(
            f"--kubernetes-version: you asked for {wanted}, but --binaries {folder} holds "
            f"{''.join(found) or 'an unknown version'}. Leave out one of the two options."
        )


def exact_version(wanted: str) -> str:
    """The release that `wanted` stands for. One that is in the cache comes first, since it needs no network."""
    in_cache = [name.split("-")[1] for name in cached_names(_cache_name("*"))]
    if version := versions.newest_match(wanted, [*in_cache, versions.NEWEST]):
        return version
    flaw = versions.flaw(wanted)
    try:
        offered = asyncio.run(versions_on_conda("kubernetes-server", cache_folder() / "packages"))
    except DownloadError as error:
        raise SandboxError(
            f"--kubernetes-version: {flaw or f'{wanted} is not in the cache'}. "
            f"The cache has: {_listed(in_cache)}.\n{error}"
        ) from error
    if version := versions.newest_match(wanted, offered):
        return version
    raise SandboxError(
        f"--kubernetes-version: {flaw or f'conda-forge has no Kubernetes {wanted} for this machine'}. "
        f"Available: {_listed([*offered, *in_cache])}."
    )


def _listed(found: list[str]) -> str:
    return ", ".join(versions.supported(found)) or "none"


def _cache_name(version: str) -> str:
    return f"kubernetes-{version}-etcd-{ETCD_VERSION}"


def downloaded(version: str = versions.NEWEST) -> Path:
    """The folder of programs for an exact version."""

    def fill(prefix: Path) -> None:
        print(f"Downloading Kubernetes {version} and etcd into {prefix.parent}", file=sys.stderr)
        asyncio.run(_install(version, prefix, prefix.parent / "packages"))

    return cached(_cache_name(version), fill) / "bin"


async def _install(version: str, prefix: Path, packages: Path) -> None:
    specs = [f"kubernetes-server=={version}", f"etcd=={ETCD_VERSION}"]
    try:
        await install_from_conda(specs, prefix, packages)
    except DownloadError as error:
        raise SandboxError(
            f"{error}\nCheck the network, or give --binaries a folder that holds {', '.join(PROGRAMS)}."
        ) from error
