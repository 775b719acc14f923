import base64
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from ansible_collections.muster.agones.plugins.module_utils._install.x509 import authority
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEET_AUTOSCALERS,
    FLEETS,
    GAMESERVERS,
    LEASES,
    PODS,
    SECRETS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import CONTROLLER_LEASE, VERSION_ANNOTATION
from tests.support.autoscalers import autoscaler, buffer, policy
from tests.support.clusters.nodes import on_private_nodes, private_nodes
from tests.support.clusters.relay import relay
from tests.support.fleets import fleet, gameserver
from tests.support.modules import environment, play, run_module, task
from tests.support.servers import set_state
from tests.support.waiting import eventually


def run(sandbox, program, *arguments, columns=120):
    argv = [str(Path(sys.executable).with_name(program)), *map(str, arguments)]
    strict = str(program == "ansible-inventory")
    env = environment(sandbox.kubeconfig) | {"ANSIBLE_INVENTORY_UNPARSED_FAILED": strict, "COLUMNS": str(columns)}
    return subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)


@pytest.mark.simulated
def test_the_doctor_passes_a_healthy_namespace_and_names_each_trouble(api, sandbox, namespace, make_fleet):
    make_fleet(replicas=1)
    report = run_module("cluster_info", {"namespace": namespace, "stuck_after": 0}, sandbox.kubeconfig)
    assert (report["healthy"], report["findings"], report["fleets"], report["states"]) == (True, [], 1, {"Ready": 1})
    assert report["control_plane"]["name"] in ("muster", "agones")
    assert report["control_plane"]["version"]

    api.create(FLEET_AUTOSCALERS, namespace, autoscaler(buffer(), "lost", fleet="gone"))
    with private_nodes(api, namespace, 1):
        static = [{"portPolicy": "Static", "containerPort": 1, "hostPort": 6002}]
        api.create(FLEETS, namespace, on_private_nodes(fleet("clash", 2, ports=static), namespace))
        nowhere = gameserver()
        nowhere["spec"]["template"]["spec"]["nodeSelector"] = {"example.com/none": "true"}
        api.create(GAMESERVERS, namespace, nowhere)

        def two_pods_wait():
            pods = api.list(PODS, namespace, fields="spec.nodeName=")
            return sum(bool(dig(pod, "status", "conditions")) for pod in pods) == 2

        eventually(two_pods_wait)
        report = run_module("cluster_info", {"namespace": namespace, "stuck_after": 0}, sandbox.kubeconfig)
        doctor = run(sandbox, "ansible-playbook", "muster.agones.doctor", "-e", f"doctor_namespace={namespace}")
    assert {"ports", "nodes", "stuck_servers", "autoscalers"} <= {finding["check"] for finding in report["findings"]}
    assert not report["healthy"]
    assert doctor.returncode == 2
    assert all(words in doctor.stdout for words in ("Widen the port range", "names the Fleet gone", "need attention"))


def test_the_doctor_and_status_both_show_why_a_player_gets_no_server(api, sandbox, namespace, make_fleet, start_match):
    def status(*flags):
        done = run(sandbox, "muster", "status", "--namespace", namespace, "--interval=0.1", *flags, columns=80)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def doctor():
        report = run_module("cluster_info", {"namespace": namespace}, sandbox.kubeconfig)
        return report, {(each["check"], each["severity"]) for each in report["findings"]}

    start_match(*make_fleet(replicas=1))
    report, found = doctor()
    assert (report["healthy"], found) == (True, {("exhausted_fleets", "warning")})

    make_fleet("lobby", 1)
    rooms = policy("Counter", key="rooms", bufferSize=1, maxCapacity=9)
    api.create(FLEET_AUTOSCALERS, namespace, autoscaler(rooms, "keyless", fleet="lobby", seconds=1))
    api.create(FLEET_AUTOSCALERS, namespace, autoscaler(buffer(1, most=1), seconds=1))
    expected = {("exhausted_fleets", "error"), ("autoscaler_limits", "warning"), ("autoscalers", "error")}
    eventually(lambda: doctor()[1] == expected)
    report, reading = doctor()[0], json.loads(status("--json"))
    assert (report["healthy"], reading["healthy"], reading["findings"]) == (False, False, report["findings"])
    assert [(each["name"], each["servers"]["ready"]) for each in reading["fleets"]] == [("arena", 0), ("lobby", 1)]

    whole, one = status(), status("--fleet=lobby")
    assert max(map(len, whole.splitlines())) <= 80
    assert ("exhausted\n" in whole, "cannot scale\n" in whole, " done" in whole) == (True, True, False)
    assert ("keyless" in one, "arena" in one) == (True, False)
    assert "no fleet named loby. Did you mean lobby?" in " ".join(status("--fleet=loby").split())


def test_what_may_not_be_read_is_a_finding_and_an_outage_is_a_failure(sandbox, namespace, make_fleet):
    make_fleet(replicas=1)
    results = []
    for status in (403, 503):
        body = json.dumps({"kind": "Status", "code": status, "message": "no"}).encode()
        with relay(
            sandbox.kubeconfig, lambda call, reply=(status, body): reply if "/pods" in call.path else call.forward()
        ) as options:
            results.append(run_module("cluster_info", options | {"namespace": namespace, "request_retries": 0}))
    assert [(each["check"], "pods" in each["problem"]) for each in results[0]["findings"]] == [("rights", True)]
    assert results[1]["failed"]


def test_without_cryptography_only_the_certificate_check_is_skipped(api, sandbox, namespace, make_fleet, tmp_path):
    make_fleet(replicas=1)
    expired = authority("old", datetime.now(UTC) - timedelta(days=1)).pem
    secret = {"metadata": {"name": "allocator-client.default"}, "data": {"ca.crt": base64.b64encode(expired).decode()}}
    api.create(SECRETS, namespace, secret)
    (tmp_path / "cryptography.py").write_text("raise ModuleNotFoundError(name='cryptography')")
    results = play(
        sandbox.kubeconfig,
        namespace,
        has=task("cluster_info"),
        lacks=task("cluster_info") | {"environment": {"PYTHONPATH": str(tmp_path)}},
    )
    (checked,), (skipped,) = results["has"]["findings"], results["lacks"]["findings"]
    assert (checked["check"], checked["severity"], "expired" in checked["problem"]) == ("certificates", "error", True)
    assert (skipped["check"], skipped["severity"]) == ("certificates", "warning")
    assert "skipped, because the Python package cryptography" in skipped["problem"]
    assert results["lacks"]["states"] == {"Ready": 1}


def test_inventory_and_status(api, sandbox, namespace, make_fleet, tmp_path):
    match, idle = (name_of(server) for server in make_fleet("my-arena", 2))
    metadata = {"labels": {"map": "dunes"}, "annotations": {"note": "{{ 1 + 1 }}"}}
    api.patch(GAMESERVERS, namespace, match, {"metadata": metadata})
    status = set_state(api, namespace, match, "Allocated")["status"]
    source = tmp_path / "test.gameservers.yml"
    config = {
        "plugin": "muster.agones.gameservers",
        "namespaces": [namespace],
        "compose": {"endpoint": "gameserver_address ~ ':' ~ gameserver_port", "note": "gameserver_annotations.note"},
        "keyed_groups": [{"key": "gameserver_labels.map", "prefix": "map"}],
    }
    source.write_text(json.dumps(config))
    listed = run(sandbox, "ansible-inventory", "-i", source, "--list")
    assert listed.returncode == 0, listed.stderr
    inventory, host = json.loads(listed.stdout), f"{match}.{namespace}"
    assert inventory["state_Allocated"]["hosts"] == inventory["map_dunes"]["hosts"] == [host]
    assert sorted(inventory["fleet_my_arena"]["hosts"]) == sorted([host, f"{idle}.{namespace}"])
    assert host in inventory[f"node_{status['nodeName'].replace('-', '_')}"]["hosts"]
    variables = json.dumps(inventory["_meta"]["hostvars"][host])
    assert f"{status['address']}:{status['ports'][0]['port']}" in variables
    assert variables.count("{{ 1 + 1 }}") == 2

    source.write_text(json.dumps(config | {"state": ["Ready"]}))
    refused = run(sandbox, "ansible-inventory", "-i", source, "--list")
    assert (refused.returncode, "did you mean states?" in " ".join(refused.stderr.split())) == (1, True)

    shown = run(sandbox, "muster", "status", "--namespace", namespace, "--interval", "0.1")
    row = shown.stdout.splitlines()[-1].split()
    assert (row[:8], row[-1]) == ([f"{namespace}/my-arena", "2", "1", "1", "0", "0", "0", "0"], "done")


@pytest.mark.exclusive
@pytest.mark.needs_muster("only Muster's version comes from a Lease")
def test_the_doctor_shows_escape_codes_in_a_version_as_text(api, sandbox, namespace):
    metadata = {"name": CONTROLLER_LEASE, "annotations": {VERSION_ANNOTATION: "\x9b2J\u202e1.0"}}
    lease = api.create(LEASES, namespace, {"metadata": metadata, "spec": {"renewTime": "2100-01-01T00:00:00.000000Z"}})
    try:
        shown = run(sandbox, "ansible-playbook", "muster.agones.doctor", "-e", f"doctor_namespace={namespace}").stdout
    finally:
        api.delete(LEASES, namespace, name_of(lease))
    assert "u009b2J" in shown
    assert not {"\x9b", "\u202e"} & set(shown)
