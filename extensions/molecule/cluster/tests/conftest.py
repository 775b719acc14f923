import base64
import copy
import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    ALLOCATIONS,
    FLEETS,
    GAMESERVERS,
    SECRETS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import FLEET_LABEL, SYSTEM_NAMESPACE
from tests.support.clusters.api import Api
from tests.support.clusters.hardening import hardened
from tests.support.clusters.sandbox import Sandbox
from tests.support.fleets import wait_ready
from tests.support.install.playbooks import Operator, playbook

SETTINGS = yaml.safe_load((Path(__file__).parents[1] / "vars/settings.yml").read_text())
HARDENED_SETTINGS = {
    "certificate_generation": 2,
    "assigned_user_ids": True,
    "sidecar_resources": {kind: {"cpu": "300m", "memory": "256Mi"} for kind in ("requests", "limits")},
}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """The cluster is gone by the time that someone reads a failure."""
    report = yield
    if report.failed:
        for kinds in ("nodes,pods,fleets,gameserversets,gameservers,poddisruptionbudgets", "events"):
            argv = [
                "kubectl",
                "get",
                kinds,
                "--all-namespaces",
                "--output=wide",
                "--sort-by=.metadata.creationTimestamp",
            ]
            listing = subprocess.run(argv, capture_output=True, text=True).stdout
            report.sections.append((kinds, "\n".join(listing.splitlines()[-80:])))
    return report


@pytest.fixture(scope="session", autouse=True)
def sandbox(tmp_path_factory):
    # kubectl would keep a cache for each sandbox in the user's home.
    os.environ["KUBECACHEDIR"] = str(tmp_path_factory.mktemp("kubectl"))
    return Sandbox(os.environ["MUSTER_SANDBOX"])


@pytest.fixture(scope="session")
def api(sandbox):
    return Api(sandbox.kubeconfig)


@pytest.fixture(scope="session")
def converged_fleet(api):
    return api.get(FLEETS, "games", "arena")


@pytest.fixture(scope="session", autouse=True, params=["permissive", "hardened"])
def operator(request, sandbox, api, converged_fleet, tmp_path_factory):
    """The story is told twice. It ends with an uninstall, so the second time begins with an install."""
    settings = {name.removeprefix("control_plane_"): value for name, value in SETTINGS.items()}
    if request.param == "permissive":
        yield Operator(sandbox, **settings)
        return
    folder = tmp_path_factory.mktemp("hardened")
    with hardened(api, [SYSTEM_NAMESPACE, "games"], folder):
        operator = Operator(sandbox, **settings | HARDENED_SETTINGS)
        assert operator.succeeds("install")
        (folder / "arena.json").write_text(json.dumps(restricted(converged_fleet)))
        output, changed = playbook("deploy_fleet", fleet_src=str(folder / "arena.json"), fleet_wait_timeout=240)
        assert changed, output
        yield operator


@pytest.fixture
def is_hardened(operator):
    return "assigned_user_ids" in operator.variables


def restricted(fleet):
    """The `restricted` standard forbids host ports, so players come to the Pod's own address."""
    spec = copy.deepcopy(fleet["spec"])
    spec["template"]["spec"]["ports"][0]["portPolicy"] = "None"
    spec["template"]["spec"]["template"]["spec"]["containers"][0] |= {
        "resources": {"limits": {"cpu": "200m", "memory": "64Mi"}},
        "securityContext": {
            "runAsNonRoot": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    return fleet | {"metadata": {"name": "arena", "namespace": "games"}, "spec": spec}


@pytest.fixture
def allocator(api, tmp_path):
    """What a matchmaker outside the cluster is given: a URL, and the client pair of its namespace."""
    for name, content in api.get(SECRETS, "games", "allocator-client.default")["data"].items():
        (tmp_path / name).write_bytes(base64.b64decode(content))
    [port] = api.request("GET", f"/api/v1/namespaces/{SYSTEM_NAMESPACE}/services/muster-allocator")["spec"]["ports"]
    url = f"https://{SETTINGS['control_plane_allocator_names'][0]}:{port['nodePort']}"
    return SimpleNamespace(url=url, ca=tmp_path / "ca.crt", cert=tmp_path / "tls.crt", key=tmp_path / "tls.key")


@pytest.fixture
def match(api, host, tmp_path):
    """A server that was allocated with kubectl, through the API server."""
    wait_ready(api, "games", "arena", 3, timeout=180)
    selector = {"matchLabels": {FLEET_LABEL: "arena"}}
    request = {"apiVersion": ALLOCATIONS.api_version, "kind": ALLOCATIONS.kind, "spec": {"selectors": [selector]}}
    (tmp_path / "allocation.json").write_text(json.dumps(request))
    status = json.loads(host.check_output(f"kubectl create -n games -o json -f {tmp_path}/allocation.json"))["status"]
    assert status["state"] == "Allocated", status
    return api.get(GAMESERVERS, "games", status["gameServerName"])
