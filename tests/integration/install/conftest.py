import pytest

from tests.support.clusters.sandbox import own_sandbox
from tests.support.install.playbooks import run_deployments


@pytest.fixture
def bare():
    """A sandbox of the test's own, without a control plane."""
    with own_sandbox("--no-install", "--node-count=1") as sandbox:
        run_deployments(sandbox)
        yield sandbox
