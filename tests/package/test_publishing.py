"""What Galaxy asks of the tarball."""

import json
import os
import re
import subprocess
import sys
import tarfile
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules.names import VERSION
from tests.package.commands import REPOSITORY, call
from tests.support.manual import ROOT

TARBALL = f"muster-agones-{VERSION}.tar.gz"
# It is not in the lock file, because it would hold back libraries that the services use.
IMPORTER = "galaxy-importer==0.4.44"
NO_NETWORK = ("unshare", "--map-root-user", "--net")


def make_dist(folder, *settings):
    environment = {name: value for name, value in os.environ.items() if name not in ("REPOSITORY", "MAKEFLAGS")}
    argv = ["make", "dist", f"DIST={folder}", *settings]
    return subprocess.run(argv, cwd=ROOT, env=environment, input="", capture_output=True, text=True)


@pytest.fixture
def importer(install):
    return install(IMPORTER, f"ansible-core=={version('ansible-core')}", lock=Path(os.devnull))


@pytest.mark.timeout(900)
def test_galaxy_takes_the_tarball_without_a_warning(importer, dist):
    log = importer.run(*NO_NETWORK, "sh", "-c", 'exec python -m galaxy_importer.main "$0" 2>&1', dist / TARBALL)
    assert "ansible-lint run complete" in log
    assert "Importer processing completed successfully" in log
    assert not re.findall(r"(?m)^(?:WARNING|ERROR).*", log), log
    result = json.loads((importer.folder / "importer_result.json").read_text())
    assert result["metadata"]["repository"] == REPOSITORY


def test_the_changelog_has_every_fragment(dist):
    with tarfile.open(dist / TARBALL) as archive:
        release = yaml.safe_load(archive.extractfile("changelogs/changelog.yaml"))["releases"][VERSION]
        assert f"v{VERSION}" in archive.extractfile("CHANGELOG.rst").read().decode()
    assert {path.name for path in ROOT.glob("changelogs/fragments/*.yml")} <= set(release["fragments"])
    assert "fleet" in [module["name"] for module in release["modules"]]


def test_a_plain_build_warns_and_leaves_the_working_tree_alone(tmp_path):
    def tree():
        return call("git", "status", "--porcelain", "--untracked-files=all", cwd=ROOT), call("git", "diff", cwd=ROOT)

    before = tree()
    done = make_dist(tmp_path)
    assert done.returncode == 0, done.stderr
    assert "Galaxy would refuse it" in done.stderr
    assert tree() == before
    with tarfile.open(tmp_path / TARBALL) as archive:
        assert json.load(archive.extractfile("MANIFEST.json"))["collection_info"]["repository"] is None


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("git@example.com:muster.git", "starts with https://"),
        ("https://", "starts with https://"),
        ("https://example.com/a b", "starts with https://"),
        ("https://user:token@example.com/muster", "no user name or password"),
    ],
)
def test_a_bad_address_is_refused(tmp_path, address, message):
    argv = [sys.executable, "-m", "tools.tarball", tmp_path, address]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert message in done.stderr
