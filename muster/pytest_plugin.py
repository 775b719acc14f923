"""The fixtures `muster_cluster` and `muster_faults`.

pytest loads this file in every run, so it imports nothing else of Muster until a test asks for a fixture.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from muster.sandbox.sites import Site
    from muster.testing import Cluster, Faults
    from muster.testing.visit import Visit

_RUN = pytest.StashKey[tuple[str, int]]()
"""The folder for the run's own sandbox, and the id of its main process."""
_VISIT: pytest.StashKey[Visit] = pytest.StashKey()
_SANDBOX_HELP = "Options for the sandbox that pytest starts, as for `muster sandbox up`, such as '--nodes process'."


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("muster", "Muster's fixtures")
    group.addoption("--muster-kubeconfig", metavar="FILE", help="Test on this cluster, in place of a sandbox.")
    group.addoption("--muster-context", metavar="NAME", help="A context of that file. Default: its current one.")
    group.addoption("--muster-allocator-url", metavar="URL", help="What `muster_cluster.allocator_url` gives.")
    group.addoption("--muster-sandbox-options", metavar="OPTIONS", help=_SANDBOX_HELP)
    parser.addini("muster_sandbox_options", _SANDBOX_HELP)


def pytest_configure(config: pytest.Config) -> None:
    # An unset shell variable must not turn a test of some cluster into a test of a sandbox, or the reverse.
    for option in ("kubeconfig", "context"):
        if config.getoption(f"muster_{option}") == "":
            raise pytest.UsageError(f"--muster-{option} is empty; give a value, or leave the option out.")
    if config.getoption("muster_context") and not config.getoption("muster_kubeconfig"):
        raise pytest.UsageError("--muster-context needs --muster-kubeconfig.")
    if hasattr(config, "workerinput"):
        config.stash[_RUN] = tuple(config.workerinput["muster"])
    else:
        config.stash[_RUN] = str(Path(tempfile.gettempdir(), f"muster-pytest-{os.urandom(8).hex()}")), os.getpid()


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Tells each of xdist's workers where the one sandbox is, or is to be."""
    node.workerinput["muster"] = node.config.stash[_RUN]


def pytest_unconfigure(config: pytest.Config) -> None:
    home, owner = config.stash.get(_RUN, ("", 0))
    if owner == os.getpid() and Path(home).exists():
        from muster.testing.choosing import remove_sandbox

        remove_sandbox(Path(home))
        shutil.rmtree(home)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and _VISIT in item.stash:
        from muster.testing.failure_report import sections

        report.sections += sections(item.stash[_VISIT])
    return report


@pytest.fixture(scope="session")
def _muster_site(pytestconfig: pytest.Config) -> Site:
    with _explained():
        from muster.testing.choosing import Wishes, choose

        option, (home, owner) = pytestconfig.getoption, pytestconfig.stash[_RUN]
        wishes = Wishes(
            option("muster_kubeconfig")
            and pytestconfig.invocation_params.dir / Path(option("muster_kubeconfig")).expanduser(),
            option("muster_context"),
            option("muster_allocator_url"),
            option("muster_sandbox_options") or pytestconfig.getini("muster_sandbox_options"),
            pytestconfig.invocation_params.dir,
        )
        return choose(wishes, Path(home), owner)


@pytest.fixture
def muster_cluster(request: pytest.FixtureRequest, _muster_site: Site) -> Iterator[Cluster]:
    """A namespace of this test's own, in a shared sandbox or in the cluster that --muster-kubeconfig names."""
    from muster import testing
    from muster.testing import visit as visiting

    with ExitStack() as undo:
        with _explained():
            visit = visiting.Visit(_muster_site, undo, alone="muster_faults" in request.fixturenames)
            cluster = testing.Cluster(visit, visit.new_namespace())
        request.node.stash[_VISIT] = visit
        yield cluster
        del request.node.stash[_VISIT]


@pytest.fixture
def muster_faults(_muster_site: Site, request: pytest.FixtureRequest) -> Faults:
    """`muster_cluster.faults`, for a test that has the sandbox to itself. Without a sandbox, the test is skipped."""
    if not _muster_site.sandbox:
        pytest.skip("faults act only on a sandbox")
    cluster: Cluster = request.getfixturevalue("muster_cluster")
    return cluster.faults


@contextmanager
def _explained() -> Iterator[None]:
    """A traceback would bury a message that already says what to do."""
    try:
        from muster.testing.errors import ClusterError, as_cluster_errors
    except ModuleNotFoundError as error:
        pytest.fail(f"muster_cluster needs more packages ({error}): install muster-agones[testing].", pytrace=False)
    try:
        with as_cluster_errors():
            yield
    except ClusterError as error:
        raise pytest.fail.Exception(f"muster_cluster: {error}", pytrace=False) from None
