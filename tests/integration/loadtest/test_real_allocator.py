"""The web UI and the command line, against Muster's allocator."""

import csv
import json
from contextlib import suppress

import pytest
import requests

from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ALLOCATED, READY
from muster.sandbox.ports import LOOPBACK, claim_port
from tests.support.fleets import servers_of


def test_web_ui_audits_each_run_and_exits_with_the_worst(api, namespace, make_fleet, locust):
    make_fleet("first", 3)
    make_fleet("second", 2)
    port = claim_port()
    run = locust("--web-port", str(port))
    web = requests.Session()
    web.trust_env = False
    url = f"http://{LOOPBACK}:{port}"

    # The form must not choose files on the machine that runs Locust.
    ignored = {"kubeconfig": "/nowhere", "client_cert": "/nowhere"}

    def page():
        with suppress(requests.ConnectionError):
            return web.get(url).text

    def swarm(fleet):
        return web.post(f"{url}/swarm", {"user_count": 2, "spawn_rate": 2, "fleet": fleet} | ignored).json()

    def requests_made():
        # Locust caches the JSON form for 2 s, which may be the last run's count.
        *_, total = csv.DictReader(web.get(f"{url}/stats/requests/csv").text.splitlines())
        return int(total["Request Count"])

    def audit_of(fleet, requests_wanted):
        web.post(f"{url}/stats/reset").raise_for_status()
        assert requests_made() == 0
        assert swarm(fleet)["success"]
        run.until(lambda: requests_made() >= requests_wanted)
        web.post(f"{url}/stop")
        report = web.get(f"{url}/audit").json()
        return report["target"]["fleet"], report["verdict"], report["calls"]["allocated"]

    assert "The fleet to allocate from" in run.until(page)
    assert swarm("")["message"].startswith("--fleet: name the fleet")
    assert not servers_of(api, namespace, "first", ALLOCATED)
    assert audit_of("first", 5) == ("first", "passed", 3)
    assert audit_of("first", 1) == ("first", "inconclusive", 0)
    assert audit_of("second", 4) == ("second", "passed", 2)
    assert "<h1>Passed</h1>" in web.get(f"{url}/audit.html").text
    run.press_ctrl_c()
    assert run.wait() == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((), "--fleet: name the fleet"), (("--fleet", "arnea"), "no fleet named arnea. Did you mean arena?")],
)
def test_nothing_is_allocated_unless_the_fleet_is_named(api, namespace, make_fleet, locust, arguments, message):
    make_fleet(replicas=1)
    run = locust("--headless", *arguments)

    assert run.wait() == 2
    assert message in run.output
    assert not run.report_path.exists()
    assert len(servers_of(api, namespace, "arena", READY)) == 1


def test_fault_is_refused_unless_cluster_and_allocator_are_the_named_sandbox(
    sandbox, make_fleet, faulty_allocator, locust, tmp_path
):
    make_fleet(replicas=1)
    stranger, url = faulty_allocator("behave")
    kubeconfig = json.loads(sandbox.kubeconfig.read_text())
    kubeconfig["clusters"][0]["cluster"]["server"] = url.replace("http:", "https:")
    (tmp_path / "other").write_text(json.dumps(kubeconfig))

    for arguments, variables, message in (
        (("--host", url), {}, "only allocators of the sandbox"),
        (("--kubeconfig", "other"), {}, "is another"),
        ((), {"MUSTER_SANDBOX": ""}, "name one in MUSTER_SANDBOX"),
    ):
        run = locust("--headless", "--fleet", "arena", "--fault", "game-crashes", *arguments, **variables)
        assert (run.wait(), message in run.output) == (2, True), run.output
    assert stranger.calls == 0
