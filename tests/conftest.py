"""Fixtures for tests that need a cluster. A test that asks for none of them starts none.

sandbox        the shared sandbox: .kubeconfig, .server, .allocator_urls, .environment(), .kubeconfig_for()
api            a synchronous administrator's client
namespace      a new namespace, emptied and deleted afterwards
make_fleet     creates a fleet in that namespace and waits until its servers are Ready
allocator_url  the first allocator's REST address
faults         kills, stops, pauses and starts the sandbox's processes; only for tests marked `exclusive`
"""

import os
import secrets

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, NAMESPACES
from muster.sandbox.faults.processes import ProcessFaults
from muster.testing.namespaces import admit_games
from tests.support.clusters.api import Api
from tests.support.clusters.locking import shared_or_exclusive
from tests.support.clusters.named_cluster import CLUSTER
from tests.support.clusters.sandbox import Sandbox, own_sandbox
from tests.support.fleets import fleet, wait_ready

# `make test-package` runs these.
collect_ignore = ["package"]


def pytest_collection_modifyitems(items):
    items.sort(key=is_exclusive)


def is_exclusive(item):
    return item.get_closest_marker("exclusive") is not None


@pytest.fixture(scope="session")
def sandbox(pytestconfig):
    if CLUSTER in pytestconfig.stash:
        yield pytestconfig.stash[CLUSTER]
    elif path := os.environ.get("MUSTER_SANDBOX"):
        yield Sandbox(path)
    else:
        with own_sandbox() as started:
            yield started


@pytest.fixture(autouse=True)
def _sandbox_turn(request):
    """Keep `exclusive` tests apart from all others. As an autouse fixture, it encloses a test's other fixtures."""
    if "sandbox" not in request.fixturenames:
        yield
        return
    with shared_or_exclusive(request.getfixturevalue("sandbox").path, exclusive=is_exclusive(request.node)):
        yield


@pytest.fixture(autouse=True)
def _second_sandbox_turn(request, _sandbox_turn, tmp_path_factory):
    """Several control planes that start at once would starve the other tests."""
    if not request.node.get_closest_marker("second_sandbox"):
        yield
        return
    # The folders of xdist's workers share this parent.
    with shared_or_exclusive(tmp_path_factory.getbasetemp().parent, exclusive=True):
        yield


@pytest.fixture
def api(sandbox):
    return Api(sandbox.kubeconfig)


@pytest.fixture
def namespace(api, pytestconfig):
    name = f"test-{secrets.token_hex(4)}"
    api.create(NAMESPACES, None, {"metadata": {"name": name}})
    if pytestconfig.option.game_image:
        admit_games(api, name)
    yield name
    api.discard_namespace(name)


@pytest.fixture
def make_fleet(api, namespace):
    """Takes the arguments of `tests.support.fleets.fleet`, and returns the Ready servers."""

    def make(name="arena", replicas=2, *, timeout=90, **options):
        api.create(FLEETS, namespace, fleet(name, replicas, **options))
        return wait_ready(api, namespace, name, replicas, timeout)

    return make


@pytest.fixture
def allocator_url(sandbox):
    return sandbox.allocator_urls[0]


@pytest.fixture
def faults(request, sandbox):
    if not is_exclusive(request.node):
        pytest.fail("a test that disturbs the shared sandbox must be marked `exclusive`")
    # Asking for the namespace first makes pytest clean it up last, when every process runs again.
    if "namespace" in request.fixturenames:
        request.getfixturevalue("namespace")
    injected = ProcessFaults(sandbox)
    yield injected
    injected.restore()
