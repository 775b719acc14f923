"""A renewal of the certificates; then an upgrade, a drain and the removal, each while a player is in a match."""

import json
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import urllib3

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    ALLOCATIONS,
    FLEETS,
    GAMESERVERS,
    PODS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import SYSTEM_NAMESPACE
from tests.support.fleets import servers_of, wait_ready
from tests.support.games.players import playing, repeating, tell
from tests.support.install.playbooks import installed
from tests.support.waiting import eventually

testinfra_hosts = ["local://"]
pytestmark = pytest.mark.timeout(600)

ROOT = Path(__file__).parents[4]
NEXT_IMAGE = "example.com/muster:next"


@contextmanager
def background(argv, log):
    with log.open("w") as output, subprocess.Popen(argv, cwd=ROOT, stdout=output, stderr=output) as process:
        try:
            yield process
        finally:
            process.kill()
            print(log.read_text()[-6000:])


def locust(allocator, report):
    audit = ["--fleet=arena", "--namespace=games", "--ready-grace=10", f"--audit-report={report}"]
    tls = [f"--allocator-ca={allocator.ca}", f"--client-cert={allocator.cert}", f"--client-key={allocator.key}"]
    load = ["--headless", "--only-summary", "--users=4", "--spawn-rate=4", "--pause=0.2", "--run-time=600s"]
    return [
        sys.executable,
        "-m",
        "locust",
        "-f",
        "loadtest/allocate.py",
        f"--host={allocator.url}",
        *audit,
        *tls,
        *load,
    ]


def sidecar_of(api, server):
    return api.get(PODS, "games", name_of(server))["status"]["initContainerStatuses"][0]


def end_match(server):
    # The game may be gone before its answer is out, so the caller checks the effect.
    tell(server, "END", tries=3)


def test_running_pods_take_a_new_authority_and_fail_no_call(api, operator, allocator):
    matchmaker = ssl.create_default_context(cafile=allocator.ca)
    matchmaker.load_cert_chain(allocator.cert, allocator.key)
    url = urllib3.util.parse_url(allocator.url)

    def served_certificates():
        """The Service picks a Pod for each connection."""
        served = set()
        for _ in range(20):
            with matchmaker.wrap_socket(
                socket.create_connection((url.host, url.port)), server_hostname=url.host
            ) as tls:
                served.add(tls.getpeercert(binary_form=True))
        return served

    def ask_for_a_fleet_that_is_not_there():
        selectors = [{"matchLabels": {"no": "such"}}]
        with urllib3.PoolManager(ssl_context=matchmaker, retries=False, timeout=60) as client:
            request = {"namespace": "games", "gameServerSelectors": selectors}
            assert client.request("POST", f"{allocator.url}/gameserverallocation", json=request).status == 429
        assert api.create(ALLOCATIONS, "games", {"spec": {"selectors": selectors}})["status"]["state"] == "UnAllocated"

    def containers():
        return {pod["status"]["containerStatuses"][0]["containerID"] for pod in api.list(PODS, SYSTEM_NAMESPACE)}

    old, running = served_certificates(), containers()
    operator.variables["certificate_generation"] = operator.variables.get("certificate_generation", 1) + 1
    with repeating(ask_for_a_fleet_that_is_not_there, pause=0.2):
        assert operator.succeeds("install")
        # A kubelet copies a changed Secret within two minutes, or at once if its Pod changes.
        for pod in api.list(PODS, SYSTEM_NAMESPACE):
            api.patch(PODS, SYSTEM_NAMESPACE, name_of(pod), {"metadata": {"annotations": {"example.com/look": "now"}}})
        eventually(lambda: not served_certificates() & old, timeout=180, interval=1)
    assert containers() == running


@pytest.fixture(scope="session")
def next_image(tmp_path_factory):
    """Not in Molecule's `prepare`, which it would skip from the second run on, since nothing is ever destroyed."""
    muster, archive = [sys.executable, "-m", "muster"], tmp_path_factory.mktemp("image") / "next.tar"
    subprocess.run(
        [*muster, "image", "build", f"--tag={NEXT_IMAGE}", "--label=release=next", "-o", archive], check=True
    )
    subprocess.run([*muster, "sandbox", "load", archive], check=True)
    archive.unlink()


@pytest.mark.usefixtures("next_image")
def test_an_upgrade_under_load_fails_no_allocation_and_drops_no_match(api, operator, allocator, match, tmp_path):
    played = []

    def end_short_matches():
        """A few real Pods can serve many calls only if they are reused."""
        for server in servers_of(api, "games", "arena", "Allocated"):
            if name_of(server) != name_of(match) and tell(server, "AGAIN", tries=1) == "ok":
                played.append(name_of(server))

    def wait_for_more_matches():
        goal = len(played) + 4
        eventually(lambda: len(played) >= goal, timeout=120)

    def service_images():
        return [pod["spec"]["containers"][0]["image"] for pod in api.list(PODS, SYSTEM_NAMESPACE)]

    def ready_sidecars():
        ready = {name_of(server) for server in servers_of(api, "games", "arena", "Ready")}
        return [pod["spec"]["initContainers"][0]["image"] for pod in api.list(PODS, "games") if name_of(pod) in ready]

    eventually(lambda: tell(match, "HELLO").endswith("Allocated"))
    sidecar = sidecar_of(api, match)
    report = tmp_path / "audit.json"
    with playing(match), repeating(end_short_matches, pause=0.5):
        with background(locust(allocator, report), tmp_path / "locust.log") as load:
            wait_for_more_matches()
            assert operator.succeeds("upgrade", image=NEXT_IMAGE, upgrade_fleets=True, upgrade_fleet_timeout=240)
            eventually(lambda: service_images() == [NEXT_IMAGE] * 4, timeout=90)
            wait_for_more_matches()
            assert load.poll() is None
            load.terminate()
            assert load.wait(90) == 0
        # An old server that is offered again is Ready for a moment before it goes.
        eventually(lambda: ready_sidecars() == [NEXT_IMAGE] * 2, timeout=120)

    audit = json.loads(report.read_text())
    assert (audit["verdict"], audit["calls"]["failed"], audit["calls"]["abandoned"]) == ("passed", 0, 0)
    assert sidecar["image"] != NEXT_IMAGE
    assert sidecar_of(api, match) == sidecar
    end_match(match)
    eventually(lambda: not api.get(GAMESERVERS, "games", name_of(match)), timeout=90)


def test_kubectl_drain_waits_for_the_match(host, api, match, tmp_path):
    node, log = match["status"]["nodeName"], tmp_path / "drain.log"
    eventually(lambda: tell(match, "HELLO").endswith("Allocated"))

    def only_the_match_is_left():
        return [name_of(pod) for pod in api.list(PODS, None, fields=f"spec.nodeName={node}")] == [name_of(match)]

    with background(["kubectl", "drain", node, "--delete-emptydir-data", "--timeout=300s"], log) as drain:
        with playing(match):
            eventually(lambda: f'error when evicting pods/"{name_of(match)}"' in log.read_text(), timeout=60)
            eventually(only_the_match_is_left, timeout=180)
            assert drain.poll() is None
        end_match(match)
        assert drain.wait(120) == 0
    assert node not in {server["status"]["nodeName"] for server in wait_ready(api, "games", "arena", 3, timeout=120)}
    host.check_output("kubectl uncordon %s", node)


def test_uninstall_refuses_during_a_match_and_then_leaves_nothing(api, operator, match):
    eventually(lambda: tell(match, "HELLO").endswith("Allocated"))
    with playing(match):
        assert "Matches are running" in operator.fails("uninstall")
    assert installed(api)

    end_match(match)
    assert operator.succeeds("uninstall", uninstall_matches="wait", uninstall_matches_timeout=90)
    assert (api.list(PODS, None), api.list(FLEETS, None), api.list(GAMESERVERS, None)) == ([], [], [])
    eventually(lambda: not installed(api))
