import pytest

from tests.support.installing import run_deployments
from tests.support.sandbox import own_sandbox


@pytest.fixture
def bare():
    """A sandbox of the test's own, without a control plane."""
    with own_sandbox("--no-install", "--node-count=1") as sandbox:
        run_deployments(sandbox)
        yield sandbox
