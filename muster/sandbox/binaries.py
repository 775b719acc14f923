"""Where etcd and the Kubernetes programs come from: conda-forge, once, or a folder that the user names."""

import asyncio
import fcntl
import os
import shutil
import sys
from pathlib import Path

from muster.sandbox.errors import SandboxError

KUBERNETES_VERSION = "1.34.3"
ETCD_VERSION = "3.4.16"
PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager")


def checked(folder: Path) -> Path:
    missing = [name for name in PROGRAMS if not shutil.which(folder.absolute() / name)]
    if missing:
        raise SandboxError(
            f"--binaries: {folder} has no executable {', '.join(missing)}. "
            "Put them there, or leave the option out to download them."
        )
    return folder.absolute()


def downloaded() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "muster"
    prefix = cache / f"kubernetes-{KUBERNETES_VERSION}-etcd-{ETCD_VERSION}"
    complete = prefix / ".complete"
    if not complete.exists():
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / "download.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                print(f"Downloading Kubernetes {KUBERNETES_VERSION} and etcd into {cache}", file=sys.stderr)
                shutil.rmtree(prefix, ignore_errors=True)
                asyncio.run(_install(prefix, cache / "packages"))
                complete.touch()
    return prefix / "bin"


async def _install(prefix: Path, cache: Path) -> None:
    import rattler  # Slow to load, and needed once.

    specs = [f"kubernetes-server=={KUBERNETES_VERSION}", f"etcd=={ETCD_VERSION}"]
    try:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=cache / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=cache, show_progress=sys.stderr.isatty())
    except Exception as error:  # rattler's errors share no narrower base.
        raise SandboxError(
            f"cannot get {' and '.join(specs)} from conda-forge: {error}\n"
            f"Check the network, or give --binaries a folder that holds {', '.join(PROGRAMS)}."
        ) from error
