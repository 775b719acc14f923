"""`make test-package`: what users install, run in new environments outside the checkout."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.manual import ROOT

TOOLS = Path(sys.executable).parent


def call(*argv, **options):
    process = subprocess.run(list(map(str, argv)), input="", capture_output=True, text=True, check=False, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@dataclass
class User:
    """Has one virtual environment and one folder, and sees nothing of the checkout or of any cluster."""

    venv: Path
    folder: Path

    def run(self, *argv, **variables):
        foreign = ("ANSIBLE_", "PYTHON", "VIRTUAL_ENV", "K8S_AUTH_", "KUBERNETES_", "MUSTER_ALLOCATOR", "LOCUST_")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(foreign)} | {
            "PATH": f"{self.venv}/bin:{os.defpath}",
            "LC_ALL": "C.UTF-8",
            "KUBECONFIG": os.devnull,
            "MUSTER_SANDBOX": str(self.folder / "sandbox"),
            "ANSIBLE_HOME": str(self.folder / "ansible"),
        }
        return call(*argv, cwd=self.folder, env=environment | variables)


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    call("make", "dist", f"DIST={folder}", cwd=ROOT)
    return folder


@pytest.fixture(scope="session")
def wheel(dist):
    (path,) = dist.glob("*.whl")
    return path.as_uri()


@pytest.fixture(scope="session")
def git_url(tmp_path_factory):
    """A repository of its own, so that changes not yet committed are tested too."""
    repository = tmp_path_factory.mktemp("repository")
    call("git", "init", "--bare", repository)
    git = ("git", f"--git-dir={repository}", f"--work-tree={ROOT}", "-c", "user.name=test", "-c", "user.email=")
    call(*git, "add", "--all", cwd=ROOT)
    call(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=snapshot", cwd=ROOT)
    return f"git+{repository.as_uri()}"


@pytest.fixture
def install(tmp_path):
    """Gives a user who has these requirements, at the locked versions, and nothing else.

    A test that needs two environments gives each a `name`. They share one folder, and so one sandbox.
    """

    def user_with(*requirements, name="venv", lock=ROOT / "dev-requirements.lock"):
        user, versions = User(tmp_path / name, tmp_path / "work"), tmp_path / "versions.txt"
        user.folder.mkdir(exist_ok=True)
        versions.write_text("\n".join(re.findall(r"(?m)^([a-z].*) \\$", lock.read_text())))
        call(TOOLS / "uv", "venv", "--python", sys.executable, user.venv, cwd=tmp_path)
        call(TOOLS / "uv", "pip", "install", "--python", user.venv, "-c", versions, *requirements, cwd=tmp_path)
        return user

    return user_with
