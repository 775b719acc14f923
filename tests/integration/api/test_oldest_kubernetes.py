"""Muster installs and allocates on the oldest Kubernetes that it supports, and its checks hold there."""

import subprocess
import sys

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.install.objects import resource_for
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS
from muster.sandbox.versions import OLDEST
from tests.support.clusters.api import Api
from tests.support.clusters.sandbox import own_sandbox
from tests.support.fleets import fleet, wait_ready
from tests.support.servers import allocate, state_now

POLICIES = resource_for("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy")
# A write that a policy accepts has passed each of its expressions. These tests make such writes, and refused ones.
TESTS_OF_POLICIES = {
    "muster-matches": "api/test_admission.py",
    "muster-specs": "api/test_admission.py",
    "muster-states": "api/test_allocation_count.py::test_a_hand_edit_is_refused_whatever_it_changes_with_the_count",
    "muster-schedules": "autoscaling/test_schema.py",
    "muster-sidecars": "sidecar/test_writes.py::test_a_token_changes_only_the_server_of_its_pod",
}
TESTS_OF_SCHEMAS = ["api/test_field_types.py", "api/test_stored_values.py"]


@pytest.mark.timeout(600)
@pytest.mark.second_sandbox
def test_install_allocation_and_every_policy(pytestconfig):
    with own_sandbox(f"--kubernetes-version={OLDEST}", "--node-count=2") as oldest:
        api = Api(oldest.kubeconfig)
        assert api.request("GET", "/version")["gitVersion"].startswith(f"v{OLDEST}.")
        api.create(FLEETS, "default", fleet(replicas=1))
        wait_ready(api, "default", "arena", 1)
        assert state_now(api, "default", allocate(oldest.allocator_urls[0], "default")) == "Allocated"

        # The install itself has waited for the probe's refusal.
        assert set(map(name_of, api.list(POLICIES, None))) == {*TESTS_OF_POLICIES, "muster-policy-probe"}
        tests = [f"tests/integration/{each}" for each in sorted({*TESTS_OF_POLICIES.values(), *TESTS_OF_SCHEMAS})]
        argv = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *tests]
        done = subprocess.run(argv, cwd=pytestconfig.rootpath, env=oldest.environment(), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
