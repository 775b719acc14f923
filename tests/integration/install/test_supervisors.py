import os
import shutil
import socket
import subprocess
import sys

import pytest

from ansible_collections.muster.agones.plugins.module_utils._host import services as host
from ansible_collections.muster.agones.plugins.module_utils._host.processes import ProcessError, Processes, Program
from ansible_collections.muster.agones.plugins.module_utils._host.systemd import Units, unit_text
from muster.sandbox.ports import claim_port

AWKWARD = Program([sys.executable, "-m", "muster", '--reply=100% "$HOME" \\'], {"NOTE": "a b\n%z"})
# Keeps what it is asked, and knows of one process once a unit has been started.
SYSTEMCTL = """#!/bin/sh
shift
case "$1" in
  show) if grep -qs ^restart "$0.calls"; then echo 42; else echo 0; fi ;;
  *) echo "$@" >> "$0.calls" ;;
esac
"""


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd-analyze is not installed")
@pytest.mark.parametrize("system", [True, False])
def test_systemd_finds_no_fault_in_a_unit(tmp_path, system):
    unit = tmp_path / "muster-ping-1.service"
    unit.write_text(unit_text("ping-1", AWKWARD, tmp_path / "50% done", system=system))
    done = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert unit.name not in done.stderr


def test_a_unit_is_enabled_once_and_removed_whole(tmp_path, monkeypatch):
    (tmp_path / "systemctl").write_text(SYSTEMCTL)
    (tmp_path / "systemctl").chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    units = Units(tmp_path / "services", tmp_path / "units")
    wanted, unit = [host.Service("ping-1", AWKWARD, "127.0.0.1", claim_port())], units.unit("ping-1")

    host.apply(units, host.plan(units, wanted), 1)
    assert (tmp_path / "units" / unit).stat().st_mode & 0o077 == 0
    assert not host.plan(units, wanted).changed
    host.apply(units, host.plan(units, []), 1)
    assert not [*units.names(), *(tmp_path / "units").iterdir()]
    calls = ["daemon-reload", f"enable {unit}", f"restart {unit}", f"disable --now {unit}", "daemon-reload"]
    assert (tmp_path / "systemctl.calls").read_text().splitlines() == calls


def serving(name, release, port):
    """Release `bad` exits at once."""
    code = (
        "import http.server as h, sys; sys.argv[1] == 'bad' and sys.exit('broken'); "
        "h.HTTPServer(('127.0.0.1', int(sys.argv[-1])), h.SimpleHTTPRequestHandler).serve_forever()"
    )
    argv = [sys.executable, "-c", code, release, "--address", "127.0.0.1", "--health-port", str(port)]
    return host.Service(name, Program(argv), "127.0.0.1", port)


def test_a_release_that_does_not_become_ready_is_rolled_back_everywhere(tmp_path):
    (tmp_path / "ready").touch()
    processes = Processes(tmp_path)
    old = [serving(name, "1", claim_port()) for name in "ab"]
    new = [serving("a", "2", claim_port()), serving("b", "bad", old[1].health_port)]
    try:
        host.apply(processes, host.plan(processes, old), 30)
        with pytest.raises(ProcessError, match=r"(?s)b has stopped.*broken.*rolled back to"):
            host.apply(processes, host.plan(processes, new), 30)
        assert not host.plan(processes, old).changed
        assert all(host.answers(each.address, each.health_port) for each in old)
    finally:
        host.apply(processes, host.plan(processes, []), 30)


def test_a_port_that_is_taken_is_not_mistaken_for_a_ready_service(tmp_path):
    processes = Processes(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(ProcessError, match="Choose another"):
        host.apply(processes, host.plan(processes, [serving("a", "1", taken.getsockname()[1])]), 1)
