"""Finds etcd and the Kubernetes programs: in a folder that the user names, or in a cached download from conda-forge."""

import asyncio
import shutil
import sys
from pathlib import Path

from muster.downloads import DownloadError, cached, install_from_conda
from muster.sandbox.errors import SandboxError

KUBERNETES_VERSION = "1.34.3"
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


def downloaded() -> Path:
    def fill(prefix: Path) -> None:
        print(f"Downloading Kubernetes {KUBERNETES_VERSION} and etcd into {prefix.parent}", file=sys.stderr)
        asyncio.run(_install(prefix, prefix.parent / "packages"))

    return cached(f"kubernetes-{KUBERNETES_VERSION}-etcd-{ETCD_VERSION}", fill) / "bin"


async def _install(prefix: Path, packages: Path) -> None:
    specs = [f"kubernetes-server=={KUBERNETES_VERSION}", f"etcd=={ETCD_VERSION}"]
    try:
        await install_from_conda(specs, prefix, packages)
    except DownloadError as error:
        raise SandboxError(
            f"{error}\nCheck the network, or give --binaries a folder that holds {', '.join(PROGRAMS)}."
        ) from error
