"""`make test-package`: what users install, run in new environments outside the checkout."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.package.commands import LOCK, REPOSITORY, call, locked_versions
from tests.support.manual import ROOT

TOOLS = Path(sys.executable).parent
FOREIGN = ("ANSIBLE_", "PYTHON", "PYTEST_", "VIRTUAL_ENV", "K8S_AUTH_", "KUBERNETES_", "MUSTER_ALLOCATOR", "LOCUST_")

# These are slow, so each has a make target of its own.
collect_ignore = ["as_root"]


@dataclass
class User:
    """Has one virtual environment and one folder, and sees nothing of the checkout or of any cluster."""

    venv: Path
    folder: Path

    def run(self, *argv, **variables):
        return call(*argv, cwd=self.folder, env=self.environment() | variables)

    def environment(self):
        return {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)} | {
            "PATH": f"{self.venv}/bin:{os.defpath}",
            "LC_ALL": "C.UTF-8",
            "KUBECONFIG": os.devnull,
            "MUSTER_SANDBOX": str(self.folder / "sandbox"),
            "ANSIBLE_HOME": str(self.folder / "ansible"),
            "NO_COLOR": "1",
        }


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    call("make", "dist", f"DIST={folder}", f"REPOSITORY={REPOSITORY}", cwd=ROOT)
    return folder


@pytest.fixture(scope="session")
def wheel(dist):
    (path,) = dist.glob("*.whl")
    return path.as_uri()


@pytest.fixture
def clone(tmp_path):
    """What a clone would hold, with the changes that are not yet committed."""
    listed = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0")
    for name in filter(lambda name: (ROOT / name).is_file(), listed):
        (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "clone" / name)
    return tmp_path / "clone"


@pytest.fixture
def newcomer(tmp_path):
    """A user whose environment is as `python -m venv` makes it, with the pip that came with Python."""
    (tmp_path / "work").mkdir()
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    return User(tmp_path / "venv", tmp_path / "work")


@pytest.fixture
def install(tmp_path):
    """Gives a user who has these requirements, at the locked versions, and nothing else.

    A test that needs two environments gives each a `name`. They share one folder, and so one sandbox.
    """

    def user_with(*requirements, name="venv", lock=LOCK):
        user, versions = User(tmp_path / name, tmp_path / "work"), tmp_path / "versions.txt"
        user.folder.mkdir(exist_ok=True)
        versions.write_text(locked_versions(lock))
        call(TOOLS / "uv", "venv", "--python", sys.executable, user.venv, cwd=tmp_path)
        call(TOOLS / "uv", "pip", "install", "--python", user.venv, "-c", versions, *requirements, cwd=tmp_path)
        return user

    return user_with
