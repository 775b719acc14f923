"""`--nodes kubelet`. What runs on such nodes is tested by the Molecule scenario `cluster`."""

import ipaddress
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.clusters.sandbox import SANDBOX
from tests.support.waiting import eventually

pytestmark = pytest.mark.cluster

SYSCTLS = ("vm/overcommit_memory", "kernel/panic", "kernel/panic_on_oops", "kernel/hostname", "net/ipv4/ip_forward")
LOOK_AROUND = """
import json, os, subprocess, sys
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import PODS
from tests.support.clusters.api import Api

pods = Api(os.environ["KUBECONFIG"]).list(PODS, None)
routes = json.loads(subprocess.check_output(["ip", "--json", "route"]))
print(json.dumps([
    os.environ["MUSTER_SANDBOX"],
    sorted((each["name"], each["ready"]) for pod in pods for each in pod["status"]["containerStatuses"]),
    [route["dst"] for route in routes],
]), flush=True)
sys.stdin.read()
"""


def host_settings():
    listings = [
        subprocess.check_output(argv) for argv in (["ip", "route"], ["ip", "-brief", "link"], ["iptables", "-S"])
    ]
    files = ["/proc/mounts", *(f"/proc/sys/{name}" for name in SYSCTLS)]
    return listings, [Path(file).read_text() for file in files]


def test_the_control_plane_runs_as_pods_with_no_route_out_and_a_kill_leaves_nothing():
    before = host_settings()
    argv = [*SANDBOX, "run", "--nodes=kubelet", "--", sys.executable, "-c", LOOK_AROUND]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=Path(__file__).parents[3]) as run:
        folder, containers, routes = json.loads(run.stdout.readline())
        assert containers == [["allocator", True], ["controller", True]]
        assert routes == ["10.77.0.0/24", "10.78.1.0/24", "10.78.2.0/24", "10.79.0.0/24"]
        assert host_settings() == before
        processes = psutil.Process(run.pid).children(recursive=True)
        cgroups = [line for each in Path(folder).glob("nodes/*/cgroups") for line in each.read_text().splitlines()]
        assert cgroups
        assert all(map(os.path.exists, cgroups))

        run.send_signal(signal.SIGKILL)
        eventually(lambda: not Path(folder).exists(), timeout=60)
    assert not list(filter(os.path.exists, cgroups))
    assert [each.name() for each in psutil.wait_procs(processes, timeout=10)[1] if each.status() != "zombie"] == []
    assert host_settings() == before


@pytest.mark.timeout(600)
def test_a_release_is_pulled_and_matches_are_played_on_a_cluster_that_has_only_ipv6():
    # The two share a sandbox, because it takes far longer to start than either takes to run.
    script = "from tests.support.games import release, tour; release.main(); tour.main()"
    settings = {"control_plane_allocator_security": "none", "control_plane_ping_replicas": 1}
    flags = ["--nodes=kubelet", "--ip-family=ipv6", "--allocators=2", f"-e{json.dumps(settings)}"]
    argv = [*SANDBOX, "run", *flags, "--", sys.executable, "-c", script]
    answered = json.loads(subprocess.check_output(argv, cwd=Path(__file__).parents[3]))
    versions = {part: [ipaddress.ip_address(each).version for each in found] for part, found in answered.items()}
    assert versions == {"allocators": [6, 6], "games": [6, 6, 6], "pings": [6]}
