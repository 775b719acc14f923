"""Checks that this machine can run real nodes, and runs its programs for them."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

from muster.sandbox.errors import SandboxError

# Each node mounts folders of its own over these.
PRIVATE_FOLDERS = ("/run", "/var/lib", "/var/log")
CNI_FOLDER = "/usr/lib/cni"

_DEBIAN_PACKAGES = {
    "catatonit": ("catatonit",),
    "containerd": ("containerd", "ctr"),
    "containernetworking-plugins": tuple(f"{CNI_FOLDER}/{name}" for name in ("bridge", "host-local", "portmap")),
    "iproute2": ("ip",),
    "iptables": ("iptables",),
    "mount": ("mount",),
    "runc": ("runc",),
    "util-linux": ("nsenter", "unshare"),
}


def require(*paths: Path) -> None:
    """Raise unless this machine can run real nodes that see `paths` and this program."""
    if os.geteuid() != 0:
        raise SandboxError("--nodes kubelet needs root. Use sudo, or --nodes process, which needs none.")
    if missing := [name for name, programs in _DEBIAN_PACKAGES.items() if not all(map(shutil.which, programs))]:
        raise SandboxError(f"--nodes kubelet needs more programs: apt-get install {' '.join(missing)}")
    for path in (*paths, Path(sys.executable), Path(__file__)):
        if hidden := next(filter(path.resolve().is_relative_to, PRIVATE_FOLDERS), None):
            raise SandboxError(f"--nodes kubelet: a node has its own {hidden} and would not see {path}. Move that.")


def run(*argv: str | Path) -> None:
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise SandboxError(f"`{' '.join(map(str, argv))}` failed: {done.stderr.strip()[-2000:]}")


def unshare(flags: int) -> None:
    """Move this process into new namespaces (see unshare(2))."""
    if ctypes.CDLL(None, use_errno=True).unshare(flags):
        raise SandboxError(
            f"--nodes kubelet: cannot make a namespace: {os.strerror(ctypes.get_errno())}. "
            "Use a virtual machine or a privileged container."
        )
