"""A real systemd, as PID 1 of its own namespaces. It shares the network, and cannot write this machine's files."""

import json
import os
import secrets
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.package.commands import call
from tests.support.manual import ROOT
from tests.support.waiting import eventually

HOME = Path("/run/home")
USER_ID = 54321

# These are all the units that it can see. The targets are empty, so none of this machine's services starts.
TARGETS = ("test", "sysinit", "basic", "shutdown", "multi-user", "network-online")
UNITS = {
    "systemd-journald.socket": (
        "[Socket]\nListenStream=/run/systemd/journal/stdout\nListenDatagram=/run/systemd/journal/socket\n"
        "SocketMode=0666\nPassCredentials=yes"
    ),
    "systemd-journald.service": "[Service]\nType=notify\nExecStart=/lib/systemd/systemd-journald\nStandardOutput=null",
    "dbus.socket": "[Socket]\nListenStream=/run/dbus/system_bus_socket",
    "dbus.service": "[Service]\nExecStart=/usr/bin/dbus-daemon --system --address=systemd: --nofork --nopidfile",
    "systemd-logind.service": "[Service]\nBusName=org.freedesktop.login1\nExecStart=/lib/systemd/systemd-logind",
    "user@.service": (
        "[Service]\nType=notify\nUser=%i\nDelegate=yes\nSlice=user-%i.slice\nRuntimeDirectory=user/%i\n"
        "Environment=XDG_RUNTIME_DIR=/run/user/%i SYSTEMD_UNIT_PATH=/run/home/.config/systemd/user:/etc/systemd/user\n"
        "ExecStart=/lib/systemd/systemd --user"
    ),
}
BOOT_ORDER = (
    "systemd-journald.socket",
    "systemd-journald",
    "dbus.socket",
    "dbus",
    "systemd-logind",
    "multi-user.target",
)


@dataclass
class Host:
    pid: int

    def run(self, *argv, user=0):
        enter = ["nsenter", f"--target={self.pid}", "--all", f"--setuid={user}", f"--setgid={user}"]
        variables = [f"HOME={HOME}", f"TMPDIR={HOME}", f"XDG_RUNTIME_DIR=/run/user/{user}", "LC_ALL=C.UTF-8"]
        argv = [*enter, "env", "-i", f"--chdir={HOME}", f"PATH={os.defpath}", *variables, *map(str, argv)]
        return subprocess.run(argv, input="", capture_output=True, text=True)

    def succeeds(self, *argv, user=0):
        done = self.run(*argv, user=user)
        assert done.returncode == 0, done.stdout[-6000:] + done.stderr
        return done.stdout.strip()


def prepare(disk):
    """Fills the folder that outlasts a reboot."""
    for folder in ("home", "state", "etc/system", "etc/user"):
        (disk / folder).mkdir(parents=True)
    for name, text in (UNITS | {f"{target}.target": "" for target in TARGETS}).items():
        (disk / "etc/system" / name).write_text(f"[Unit]\nDefaultDependencies=no\n{text}\n")
    for target in ("default", "basic", "shutdown"):
        (disk / f"etc/user/{target}.target").write_text("[Unit]\nDefaultDependencies=no\n")
    (disk / "etc/journald.conf").write_text("[Journal]\nStorage=persistent\nReadKMsg=no\nAudit=\n")
    (disk / "passwd").write_text(f"{Path('/etc/passwd').read_text()}tester:x:{USER_ID}:{USER_ID}::{HOME}:/bin/sh\n")
    (disk / "machine-id").write_text(f"{secrets.token_hex(16)}\n")


@contextmanager
def booted(disk):
    """Leaving the block is like a power cut."""
    with _cgroup() as cgroup:
        join = ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', cgroup]
        argv = [
            *join,
            "bwrap",
            "--info-fd",
            "1",
            *_isolation(disk, cgroup),
            "/lib/systemd/systemd",
            "--unit=test.target",
        ]
        with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
            host = Host(json.load(process.stdout)["child-pid"])
            try:
                eventually(lambda: host.run("test", "-S", "/run/systemd/private").returncode == 0)
                for unit in BOOT_ORDER:
                    host.succeeds("systemctl", "start", unit)
                # A user can read their own journal only once it is in /var/log.
                host.succeeds("journalctl", "--flush")
                yield host
            finally:
                os.kill(host.pid, signal.SIGKILL)


def _isolation(disk, cgroup):
    options = [
        ("--unshare-pid", "--as-pid-1", "--unshare-cgroup", "--unshare-ipc", "--unshare-uts", "--die-with-parent"),
        *(("--cap-drop", f"CAP_{name}") for name in ("NET_ADMIN", "SYS_BOOT", "SYS_MODULE", "SYS_RAWIO", "SYS_TIME")),
        ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys"),
        *(("--tmpfs", folder) for folder in ("/run", "/var/log", Path.home())),
        # Python or the checkout may be in root's home, which another user cannot enter.
        *(("--dir", folder, "--ro-bind", folder, folder) for folder in (sys.base_prefix, ROOT)),
        ("--bind", cgroup, "/sys/fs/cgroup"),
        ("--bind", disk / "etc", "/etc/systemd", "--bind", disk / "state", "/var/lib/systemd"),
        ("--bind", disk / "home", HOME),
        *(("--ro-bind", disk / name, f"/etc/{name}") for name in ("passwd", "machine-id")),
        ("--clearenv", "--setenv", "container", "bwrap"),
        ("--setenv", "SYSTEMD_UNIT_PATH", "/etc/systemd/system", "--setenv", "SYSTEMD_GENERATOR_PATH", "/run/none"),
    ]
    return [word for option in options for word in option]


@contextmanager
def _cgroup():
    """A new cgroup below this process's own."""
    mount = call("findmnt", "--noheadings", "--first-only", "--types=cgroup2", "--output=TARGET").strip()
    own = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
    cgroup = Path(mount, own, f"muster-test-{secrets.token_hex(4)}")
    cgroup.mkdir()
    try:
        yield cgroup
    finally:
        eventually(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
        for folder, _, _ in os.walk(cgroup, topdown=False):
            Path(folder).rmdir()
