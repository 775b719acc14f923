"""`make test-systemd`: the host runtime's units, under a real systemd."""

import json
import os
import shutil
import sys

import pytest
import urllib3

from ansible_collections.muster.agones.plugins.module_utils._host.services import answers
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS
from muster.sandbox.ports import claim_port
from tests.package.as_root.private_systemd import HOME, USER_ID, booted, prepare
from tests.support.clusters.api import Api
from tests.support.clusters.sandbox import own_sandbox
from tests.support.fleets import fleet, wait_ready
from tests.support.servers import allocate
from tests.support.waiting import eventually

# Each of these characters means something in a unit file.
AWKWARD = '100%z "$HOME" \\ é'


class Operator:
    def __init__(self, disk, sandbox, user):
        self.disk, self.user, self.host = disk, user, None
        self.scope = "--user" if user else "--system"
        self.ping = {name: claim_port() for name in ("http_port", "udp_port", "health_port")}
        self.variables = json.loads(sandbox.role_variables.read_text()) | {
            "control_plane_kubeconfig": str(HOME / "kubeconfig"),
            "control_plane_host_dir": str(HOME / "50% done"),
            "control_plane_host_supervisor": "auto",
            "control_plane_host_pings": [self.ping],
            "control_plane_ping_http_response": AWKWARD,
            "control_plane_host_environment": {"NOTE": AWKWARD},
        }
        shutil.copy(sandbox.kubeconfig, disk / "home/kubeconfig")
        for path in (disk / "home", disk / "home/kubeconfig"):
            os.chown(path, user, user)

    def play(self, name, **variables):
        (self.disk / "home/variables.json").write_text(json.dumps(self.variables | variables))
        (self.disk / "home/variables.json").chmod(0o644)
        argv = ["env", "ANSIBLE_PIPELINING=true", f"ANSIBLE_REMOTE_TMP={HOME}/tmp", sys.executable, "-m", "ansible"]
        return self.host.run(*argv, "playbook", f"muster.agones.{name}", "-e@variables.json", user=self.user)

    def succeeds(self, name):
        done = self.play(name)
        assert done.returncode == 0, done.stdout[-6000:] + done.stderr
        return done.stdout

    def systemctl(self, *arguments):
        return self.host.succeeds("systemctl", self.scope, *arguments, user=self.user)

    def pids(self):
        units = json.loads(self.systemctl("list-units", "--all", "--output=json", "muster-*"))
        return {each["unit"]: int(self.systemctl("show", "-P", "MainPID", each["unit"])) for each in units}

    def ready(self):
        kinds = ("controllers", "allocators", "pings")
        ports = [each["health_port"] for kind in kinds for each in self.variables[f"control_plane_host_{kind}"]]
        return [answers("127.0.0.1", port) for port in ports]


@pytest.mark.timeout(900)
@pytest.mark.parametrize("user", [0, USER_ID], ids=["root", "user"])
def test_units_outlast_a_kill_and_a_reboot_until_they_are_uninstalled(tmp_path, user):
    prepare(tmp_path)
    with own_sandbox("--no-install", "--node-count=1") as sandbox:
        operator, api = Operator(tmp_path, sandbox, user), Api(sandbox.kubeconfig)
        with booted(tmp_path) as operator.host:
            if user:
                operator.host.succeeds("loginctl", "enable-linger", user)
                operator.host.succeeds("systemctl", "start", f"user@{user}")
            operator.succeeds("install")
            first = operator.pids()
            assert [unit.split("-")[1] for unit in first] == ["allocator", "controller", "ping"]
            assert urllib3.request("GET", f"http://127.0.0.1:{operator.ping['http_port']}").data.decode() == AWKWARD
            for pid in first.values():
                assert f"NOTE={AWKWARD}" in operator.host.succeeds("cat", f"/proc/{pid}/environ").split("\0")
            assert "changed=0" in operator.succeeds("install")
            assert operator.pids() == first

            operator.host.succeeds("sh", "-c", 'kill -9 "$@"', "kill", *first.values())
            eventually(lambda: not {0, *first.values()} & set(operator.pids().values()), timeout=60)
            eventually(lambda: all(operator.ready()), timeout=60)

            # A release that ends at its start. The error must quote the journal.
            (tmp_path / "home/broken").mkdir()
            (tmp_path / "home/broken/aiohttp.py").write_text("raise SystemExit('this release is broken')")
            failed = operator.play("install", control_plane_host_environment={"PYTHONPATH": f"{HOME}/broken"})
            assert failed.returncode
            assert "has stopped" in failed.stdout
            assert "this release is broken" in failed.stdout.partition("Its log ends")[2]
            assert "rolled back to their last healthy release" in failed.stdout
            assert all(operator.ready())
        eventually(lambda: not any(operator.ready()))

        with booted(tmp_path) as operator.host:
            eventually(lambda: all(operator.ready()), timeout=60)
            api.create(FLEETS, "default", fleet())
            wait_ready(api, "default", "arena", 2)
            [allocator] = operator.variables["control_plane_host_allocators"]
            assert allocate(f"http://127.0.0.1:{allocator['http_port']}", "default")

            operator.variables["control_plane_uninstall_keep_servers"] = True
            operator.succeeds("uninstall")
            assert not operator.pids()
            assert not any(operator.ready())
            assert not list(tmp_path.rglob("muster-*"))
