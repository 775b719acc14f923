"""An API server that cannot reach the allocator's port, as on a private managed cluster."""

import json

import pytest

from ansible_collections.muster.agones.plugins.module_utils._install.objects import marked
from ansible_collections.muster.agones.plugins.module_utils._rules.install import trial
from ansible_collections.muster.agones.plugins.module_utils._rules.install.objects import (
    API_SERVICE_NAME,
    API_SERVICES,
    CRDS,
    locate,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import NAMESPACES
from muster.sandbox.ports import claim_port
from tests.support.clusters.api import Api
from tests.support.install.playbooks import Operator, installed
from tests.support.install.services import allocator_objects
from tests.support.modules import run_module
from tests.support.waiting import eventually

pytestmark = pytest.mark.cluster

# The API server calls localhost, so it never reaches an allocator that listens here.
ELSEWHERE = "127.0.0.2"


def api_objects(port):
    service = {"name": "muster-allocation-api", "namespace": "default"}
    spec = {"group": "allocation.agones.dev", "version": "v1", "groupPriorityMinimum": 1000, "versionPriority": 15}
    return [
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": service,
            "spec": {"type": "ExternalName", "externalName": "localhost"},
        },
        {
            "apiVersion": API_SERVICES.api_version,
            "kind": API_SERVICES.kind,
            "metadata": {"name": API_SERVICE_NAME, "labels": {"muster/part": "services"}},
            "spec": spec | {"service": service | {"port": port}},
        },
    ]


@pytest.mark.timeout(300)
def test_a_closed_port_is_found_first_and_leaves_nothing(bare):
    api, objects = Api(bare.kubeconfig), api_objects(claim_port())
    [listener] = json.loads(bare.role_variables.read_text())["control_plane_host_allocators"]

    def tried(address):
        arguments = {"namespace": "default", "manifests": list(map(json.dumps, objects)), "wait_timeout": 15}
        result = run_module("internal_trial", arguments | {"address": address}, bare.kubeconfig)
        assert (result["failed"], result["warnings"]) == (False, "[]"), result
        assert not marked(api, trial.KINDS, trial.PART)
        return result

    output = Operator(bare).fails("install", host_address=ELSEWHERE, wait_timeout=15)
    assert f"Open port {listener['api_port']} in the firewall" in output
    assert "control_plane_allocation_api: false" in output
    assert not installed(api)
    assert not marked(api, trial.KINDS)
    assert not api.list(CRDS, None)
    assert not api.get(NAMESPACES, None, "muster-system")
    assert not bare.services.names()

    # What an interrupted trial leaves refuses nobody else's object, and the next one removes it.
    api.create(trial.WEBHOOKS, None, trial.webhook("default", trial.route_of(objects), "earlier"))
    api.create(*locate(trial.knock("default", "other"))[:2], trial.knock("default", "other"), dry_run=True)
    result = tried("127.0.0.1")
    assert (result["changed"], result["unreachable"]) == (True, "")

    # A cluster that refuses the stand-in may still admit the real Pods, so only a takeover stops there.
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    api.create(NAMESPACES, None, {"metadata": {"name": "system", "labels": restricted}})
    in_pods = {"namespace": "system", "manifests": list(map(json.dumps, allocator_objects()[:3])), "wait_timeout": 1}
    assert "was not tried first" in run_module("internal_trial", in_pods, bare.kubeconfig)["warnings"]
    assert (
        "muster-trial-allocator" in run_module("internal_trial", in_pods | {"all_pods": True}, bare.kubeconfig)["msg"]
    )

    # An APIService that has only just begun to fail stays.
    for obj in objects:
        api.create(*locate(obj)[:2], obj)
    eventually(lambda: api.get(API_SERVICES, None, API_SERVICE_NAME)["status"].get("conditions"))
    assert "cannot reach localhost" in tried(ELSEWHERE)["unreachable"]
    assert api.get(API_SERVICES, None, API_SERVICE_NAME)
