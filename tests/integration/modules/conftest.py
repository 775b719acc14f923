from functools import partial

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import key_of
from tests.support import modules
from tests.support.clusters.named_cluster import runs_muster
from tests.support.clusters.relay import relay
from tests.support.clusters.rights import grant
from tests.support.servers import sdk_allocate


@pytest.fixture
def run(sandbox, namespace):
    """Runs one module in the test's namespace, through a relay if `intercept` is given."""

    def run_module(module, *, check=False, intercept=None, **args):
        args = {"namespace": namespace} | args
        if intercept is None:
            return modules.run_module(module, args, sandbox.kubeconfig, check=check)
        with relay(sandbox.kubeconfig, intercept) as connection:
            return modules.run_module(module, args | connection, check=check)

    return run_module


@pytest.fixture
def is_muster(api):
    """False when --kubeconfig names a cluster that runs Agones."""
    return runs_muster(api)


@pytest.fixture
def play(sandbox, namespace):
    return partial(modules.play, sandbox.kubeconfig, namespace)


@pytest.fixture
def start_match(api):
    return lambda server: sdk_allocate(api, *key_of(server))


@pytest.fixture
def agones_only(api, namespace):
    """Options for a user who may do anything to Agones' kinds in the namespace, and nothing else."""
    grant(api, namespace, "operator", group="agones.dev", resource="*", verb="*")
    return {"impersonate_user": "operator"}
