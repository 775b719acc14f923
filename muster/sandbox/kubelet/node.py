"""One node. It enters its network and cgroups, then starts again as PID 1 of new namespaces.

Usage: python -m muster.sandbox.kubelet.node SANDBOX BINARIES NUMBER COUNT IP_FAMILY
"""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._host.processes import tail
from muster.sandbox.errors import SandboxError
from muster.sandbox.ip_family import IpFamily
from muster.sandbox.kubelet import cgroups, network
from muster.sandbox.kubelet.configuration import CONTAINERD_SOCKET, Node
from muster.sandbox.kubelet.host import run

_NAMESPACES = ("--pid", "--fork", "--kill-child", "--mount", "--mount-proc", "--uts", "--ipc")
# The kubelet insists on these values, which hold for the whole host. A node shows it stand-in files instead.
_WANTED_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def _enter(node: Node, count: int) -> None:
    node.folder.mkdir(parents=True, exist_ok=True)
    network.join(node.number, count, node.family)
    cgroups.enter(f"muster-{os.getpid()}-{node.name}", node.folder / "cgroups")
    os.execvp("unshare", ["unshare", *_NAMESPACES, *sys.orig_argv])


def _shield_host(node: Node) -> None:
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    for name in ("lib", "log"):
        (node.folder / name).mkdir(exist_ok=True)
        run("mount", "--bind", node.folder / name, f"/var/{name}")
    run("mount", "--bind", os.devnull, "/dev/kmsg")
    run("umount", "--lazy", "/sys")
    run("mount", "-t", "sysfs", "-o", "ro", "sysfs", "/sys")
    cgroups.mount_own()
    for group in ("vm", "kernel", "fs"):
        run("mount", "--bind", "-o", "ro", f"/proc/sys/{group}", f"/proc/sys/{group}")
    for name, value in _WANTED_SYSCTLS.items():
        stand_in = Path("/run", name.replace("/", "."))
        stand_in.write_text(f"{value}\n")
        run("mount", "--bind", stand_in, f"/proc/sys/{name}")
    # Volumes need shared mounts. `unshare` has already cut these mounts off from the host's.
    run("mount", "--make-rshared", "/")


def _serve(node: Node) -> None:
    """Run the node's programs. When one of them ends, the whole node does."""
    socket.sethostname(node.name)
    _shield_host(node)
    node.write_configuration()
    logs = {}
    for name, argv in node.commands().items():
        log = Path.cwd() / f"{node.name}-{name}.log"
        with log.open("ab") as output:
            program = subprocess.Popen(argv, stdout=output, stderr=output)
        logs[program.pid] = name, log
        # The kubelet gives up if it finds no runtime.
        while name == "containerd" and not Path(CONTAINERD_SOCKET).exists() and not _has_ended(program.pid):
            time.sleep(0.05)
    while (ended := os.wait()[0]) not in logs:
        pass
    name, log = logs[ended]
    raise SandboxError(f"{tail(log)[-1500:]}\n{name} has stopped")


def _has_ended(pid: int) -> bool:
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def _main(sandbox: str, binaries: str, number: str, count: str, family: str) -> None:
    folder = Path(sandbox, "nodes", f"node-{number}")
    node = Node(int(number), folder, Path(sandbox, "credentials"), Path(binaries), IpFamily(family))
    try:
        if os.getpid() == 1:
            _serve(node)
        else:
            _enter(node, int(count))
    except (SandboxError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _main(*sys.argv[1:])
