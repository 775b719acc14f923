"""A Pod whose node has IPv6 switched off. A network namespace stands for it, which needs root."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.cluster

SWITCH_OFF = 'echo 1 > /proc/sys/net/ipv6/conf/all/disable_ipv6 && ip link set lo up && exec "$@"'
CALL = """
import pathlib, socket, sys
from tests.support.games.sidecar import running_sidecar

assert not pathlib.Path("/proc/net/if_inet6").read_text()
with running_sidecar(pathlib.Path(sys.argv[1]), "--local", "--address=localhost", "--health-address=::") as sidecar:
    socket.create_connection(("127.0.0.1", sidecar.grpc_port)).close()
    assert sidecar.call("GET", "/healthz", port=sidecar.health_port)[0] == 200
"""


def test_ports_for_both_families_answer_over_ipv4(tmp_path):
    argv = ["unshare", "--net", "sh", "-c", SWITCH_OFF, "sh", sys.executable, "-c", CALL, tmp_path]
    assert subprocess.run(argv, cwd=Path(__file__).parents[3], check=False).returncode == 0
