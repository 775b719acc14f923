"""A cgroup for each node, which the node then sees as the root of all cgroups."""

import errno
import os
import time
from pathlib import Path

from muster.sandbox.errors import SandboxError
from muster.sandbox.kubelet.host import run, unshare

_ROOT = Path("/sys/fs/cgroup")
_EMPTY_SECONDS = 30
_CLONE_NEWCGROUP = 0x02000000


def _legacy_hierarchies() -> dict[str, str]:
    """Our cgroup in each version 1 hierarchy, keyed by that hierarchy's controllers. Version 2 has none."""
    rows = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    return {controllers: path for _, controllers, path in rows if controllers}


def _mount_point(controllers: str) -> Path:
    return _ROOT / controllers.removeprefix("name=")


def enter(name: str, record: Path) -> None:
    """Move this process into new cgroups, which `remove` finds through `record`, and make them its root."""
    own = [_mount_point(controllers) / path.lstrip("/") for controllers, path in _legacy_hierarchies().items()]
    # Under version 2, only the root can both hold processes and pass its controllers on.
    groups = [parent / name for parent in own or [_ROOT]]
    record.write_text("".join(f"{group}\n" for group in groups))
    for group in groups:
        group.mkdir()
        for setting in ("cpuset.cpus", "cpuset.mems"):
            if own and (group / setting).exists():
                (group / setting).write_text((group.parent / setting).read_text())
        (group / "cgroup.procs").write_text(str(os.getpid()))
    unshare(_CLONE_NEWCGROUP)
    if not own:
        (groups[0] / "node").mkdir()
        (groups[0] / "node/cgroup.procs").write_text(str(os.getpid()))


def mount_own() -> None:
    """Mount the node's view of the cgroups. Call this inside its mount and cgroup namespaces."""
    if hierarchies := _legacy_hierarchies():
        run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", _ROOT)
        for controllers in hierarchies:
            _mount_point(controllers).mkdir()
            options = f"none,{controllers}" if controllers.startswith("name=") else controllers
            run("mount", "-t", "cgroup", "-o", options, "cgroup", _mount_point(controllers))
        return
    run("mount", "-t", "cgroup2", "cgroup2", _ROOT)
    available = (_ROOT / "cgroup.controllers").read_text().split()
    (_ROOT / "cgroup.subtree_control").write_text(" ".join(f"+{controller}" for controller in available))


def remove(record: Path) -> None:
    """Remove a node's cgroups. Call this once its processes have been killed."""
    deadline = time.monotonic() + _EMPTY_SECONDS
    for top in map(Path, record.read_text().splitlines()):
        while top.exists():
            try:
                for group, _, _ in os.walk(top, topdown=False):
                    Path(group).rmdir()
            except OSError as error:
                if error.errno not in (errno.EBUSY, errno.ENOENT) or time.monotonic() > deadline:
                    raise SandboxError(f"cannot remove the cgroup {top}: {error}") from error
                time.sleep(0.05)
