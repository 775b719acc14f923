"""`make test-containerfile`: the Containerfile's image, beside the one from `muster image build`."""

import asyncio
import json
import re
import shutil
import ssl
import statistics
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
import urllib3

from muster.downloads import cache_folder, cached, install_from_conda
from muster.image.toolchain import PYTHON
from muster.sandbox.ports import claim_port
from tests.package.commands import call
from tests.support.manual import ROOT
from tests.support.waiting import eventually

# Like the ids that OpenShift assigns. It is in no password file.
ANY_USER = "1000660000:0"
IMPORT_THE_SERVICES = """
import importlib, json, pkgutil, sys

for name in ("allocator", "controller", "kube", "ping", "service", "sidecar"):
    package = importlib.import_module(f"muster.{name}")
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
print(json.dumps([getattr(module, "__file__", None) for module in sys.modules.values()]))
"""


@dataclass
class Image:
    root: Path
    config: dict

    def command(self, *argv):
        """Runs it as any user, on a read-only root."""
        root = self.root
        mounts = ["--ro-bind", "/", "/", "--dev", root / "dev", "--proc", root / "proc"]
        enter = ["bwrap", "--die-with-parent", *mounts, "env", "-i", *self.config["Env"], shutil.which("chroot")]
        return [*enter, f"--userspec={ANY_USER}", root, *argv]

    @contextmanager
    def sidecar(self, log, *variables):
        """Gives the sidecar's process once it has answered a game."""
        port = claim_port()
        flags = ["--local", "--address=127.0.0.1", f"--http-port={port}", f"--grpc-port={claim_port()}"]
        image = Image(self.root, {"Env": [*self.config["Env"], *variables]})
        argv = image.command(*self.config["Entrypoint"], "sidecar", *flags)
        with log.open("w") as output, subprocess.Popen(argv, stdout=output, stderr=output) as process:
            try:
                eventually(lambda: process.poll() is not None or _answers(port), timeout=120)
                assert process.poll() is None, log.read_text()
                yield psutil.Process(process.pid).children()[0]
            finally:
                for child in psutil.Process(process.pid).children() if process.poll() is None else ():
                    child.kill()


def _answers(port):
    try:
        return urllib3.request("GET", f"http://127.0.0.1:{port}/gameserver", retries=False).status == 200
    except urllib3.exceptions.HTTPError:
        return False


def _fill_base(root):
    """Like the official image: Debian, with Python and pip in /usr/local, and no bytecode."""
    call("debootstrap", "--variant=minbase", "bookworm", root)
    asyncio.run(install_from_conda([f"python={PYTHON}", "pip"], root / "usr/local", cache_folder() / "packages"))
    for folder in list(root.glob("usr/local/**/__pycache__")):
        shutil.rmtree(folder)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")

    def buildah(*arguments):
        storage = (f"--root={folder}/storage", f"--runroot={folder}/run", "--storage-driver=vfs")
        return call("buildah", *storage, *arguments, cwd=ROOT).strip()

    def unpacked(name):
        container = buildah("from", "--pull-never", name)
        root = Path(buildah("mount", container))
        for name in ("dev", "proc"):
            (root / name).mkdir(exist_ok=True)
        return Image(root, json.loads(buildah("inspect", container))["OCIv1"]["config"])

    base = buildah("from", "scratch")
    buildah("copy", base, cached(f"test-base-python-{PYTHON}", _fill_base), "/")
    # pip must trust what this machine trusts, in case its index is behind a proxy.
    buildah("copy", base, Path(ssl.get_default_verify_paths().cafile).resolve(), "/etc/authorities.crt")
    buildah("config", "--env=PATH=/usr/local/bin:/usr/bin:/bin", "--env=PIP_CERT=/etc/authorities.crt", base)
    buildah("commit", "--rm", base, "localhost/base")
    # A reproducible build resets the files' times, which spoils Python's usual kind of bytecode.
    options = ("--isolation=chroot", "--pull-never", "--timestamp=0", "--build-arg=BASE=localhost/base")
    buildah("build", *options, "--tag=localhost/muster", ".")
    call(sys.executable, "-m", "muster", "image", "build", "--tag=example.com/other:1", f"--output={folder}/other.tar")
    other = buildah("pull", "--quiet", f"oci-archive:{folder}/other.tar")
    yield {"Containerfile": unpacked("localhost/muster"), "muster image build": unpacked(other)}
    shutil.rmtree(folder)


@pytest.fixture(params=["Containerfile", "muster image build"])
def image(request, images):
    return images[request.param]


def test_a_start_compiles_nothing(images, tmp_path):
    for image in images.values():
        with image.sidecar(tmp_path / "log", "PYTHONVERBOSE=1") as sidecar:
            assert sidecar.uids().effective == int(ANY_USER.partition(":")[0])
        loaded = re.findall(r"(?m)^# code object from '?([^'\n]+)", (tmp_path / "log").read_text())
        assert any("/asyncio/" in path for path in loaded)
        assert any("/muster/sidecar/" in path for path in loaded)
        assert [path for path in loaded if not path.endswith(".pyc")] == []
    # The images take turns, so that the machine's load is the same for both.
    rounds = [{name: start_cost(image, tmp_path) for name, image in images.items()} for _ in range(11)]
    for name in images:
        print(f"{name}: a start costs {statistics.median(each[name] for each in rounds):.2f} CPU seconds")


def start_cost(image, folder):
    with image.sidecar(folder / "log") as sidecar:
        return sum(sidecar.cpu_times()[:2])


def test_the_services_find_all_that_they_import_among_what_is_installed(image):
    assert image.config["User"] == "1000:1000"
    files = json.loads(call(*image.command("python3", "-c", IMPORT_THE_SERVICES)))
    assert {path.partition("/python3")[0] for path in filter(None, files)} == {"/usr/local/lib"}
    assert not (image.root / "source").exists()
