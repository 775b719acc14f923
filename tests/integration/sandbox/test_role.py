"""The control_plane role, on a sandbox that `up` starts without a control plane."""

import base64
import json
import os
import re
import socket
import subprocess
import sys

import pytest

from ansible_collections.muster.agones.plugins.module_utils._processes import end, identity
from ansible_collections.muster.agones.plugins.module_utils._rules.resources import NAMESPACES, Resource
from tests.support.api import Api
from tests.support.sandbox import SANDBOX, Sandbox

CRDS = Resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
CLUSTER_ROLES = Resource("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles")


def muster_sandbox(*argv):
    return subprocess.run([*SANDBOX, *map(str, argv)], capture_output=True, text=True, check=False)


def playbook(*flags, environment=os.environ, **variables):
    """The output, and how many tasks changed something; None if it failed."""
    argv = [sys.executable, "-m", "ansible", "playbook", "muster.agones.install", *flags, "-e", json.dumps(variables)]
    settings = {"ANSIBLE_PIPELINING": "true", "ANSIBLE_NOCOLOR": "true", "ANSIBLE_FORCE_COLOR": "false"}
    done = subprocess.run(argv, env={**environment, **settings}, input="", capture_output=True, text=True, check=False)
    output = done.stdout + done.stderr
    return output, None if done.returncode else int(re.search(r"changed=(\d+)", done.stdout)[1])


@pytest.fixture
def empty(tmp_path):
    path = tmp_path / "sandbox"
    try:
        up = muster_sandbox("up", "--dir", path, "--no-install", "--node-count", 1)
        assert up.returncode == 0, up.stderr
        assert f"export KUBECONFIG={path}/kubeconfig" in up.stdout
        yield Sandbox(path)
    finally:
        muster_sandbox("down", "--dir", path)


@pytest.mark.timeout(600)
def test_from_an_empty_cluster_to_down(empty):
    api, services = Api(empty.kubeconfig), empty.services

    def install(*flags, **variables):
        return playbook(f"-e@{empty.role_variables}", "--diff", *flags, environment=empty.environment(), **variables)

    def pids():
        return {name: services.pid(name) for name in services.names()}

    output, changed = install("--check")
    assert changed == 2, output
    assert "+  name: gameservers.agones.dev" in output
    assert not api.list(CRDS, None)
    assert not api.get(NAMESPACES, None, "muster-system")
    assert not services.folder.exists()

    first_output, changed = install("-vvv")
    assert changed == 2, first_output
    first = pids()
    assert list(first) == ["allocator-1", "controller-1"]
    assert muster_sandbox("status", "--dir", empty.path).returncode == 0
    assert "already holds a sandbox" in muster_sandbox("up", "--dir", empty.path).stderr

    # A right that someone added goes, and only the service whose settings changed restarts.
    rules = api.get(CLUSTER_ROLES, None, "muster-allocator")["rules"]
    extra = {"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}
    api.patch(CLUSTER_ROLES, None, "muster-allocator", {"rules": [*rules, extra]})
    image = {"control_plane_sidecar_image": "example.com/muster:2"}
    output, changed = install("-vvv", **image)
    assert changed == 2, output
    assert api.get(CLUSTER_ROLES, None, "muster-allocator")["rules"] == rules
    second = pids()
    assert second["allocator-1"] == first["allocator-1"]
    assert second["controller-1"] not in (None, first["controller-1"])
    for account in ("controller", "allocator"):
        token = json.loads((services.folder / f"muster-{account}.kubeconfig").read_text())["users"][0]["user"]["token"]
        for form in (token, base64.b64encode(token.encode()).decode()):
            assert form[-40:] not in first_output + output

    output, changed = install("--check", **image)
    assert changed == 0, output

    services.stop("allocator-1", grace_seconds=0)
    status = muster_sandbox("status", "--dir", empty.path)
    assert status.returncode == 1
    assert re.search(r"allocator-1 +stopped", status.stdout)
    [allocator] = json.loads(empty.role_variables.read_text())["control_plane_host_allocators"]
    with socket.create_server(("127.0.0.1", allocator["health_port"])):
        output, changed = install(**image)
    assert changed is None
    assert "Choose another health_port" in output

    output, changed = install(control_plane_host_state="stopped")
    assert changed == 1, output
    assert not identity(second["controller-1"])
    assert not pids()

    # `down` needs no supervisor.
    cluster = [empty.cluster.pid(name) for name in empty.cluster.names()]
    end(empty.state.supervisor_pid, empty.state.supervisor_identity, 0)
    assert all(map(identity, cluster))
    assert muster_sandbox("down", "--dir", empty.path).returncode == 0
    assert not any(map(identity, cluster))
    assert not empty.path.exists()


def test_bad_settings_are_all_named_before_a_cluster_is_needed(tmp_path):
    output, changed = playbook(
        control_plane_runtime="host",
        control_plane_kubeconfig=str(tmp_path / "absent"),
        control_plane_game_namespaces=["default", "Not Valid"],
        control_plane_port_ranges={"default": [8000, 7000], "voice": "9000-9100"},
        control_plane_host_controllers=[{"health_port": 8120}],
    )
    assert changed is None
    assert 'control_plane_game_namespaces: "Not Valid"' in output
    assert "control_plane_port_ranges.default: must be [MIN, MAX]" in output
    assert "control_plane_port_ranges.voice: must be [MIN, MAX]" in output
    assert "port 8120 must be from 1 to 65535 and used once" in output
    assert "Apply the API" not in output
