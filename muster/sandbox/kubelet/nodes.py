"""The nodes, seen from the sandbox: starting them, giving them images, and removing what they leave."""

import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._host.processes import Program
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import NODES
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Node
from ansible_collections.muster.agones.plugins.module_utils._rules.names import VERSION
from muster.image.build import build
from muster.image.errors import ImageError
from muster.image.oci import Layer, write_archive
from muster.sandbox import install
from muster.sandbox.errors import SandboxError
from muster.sandbox.ip_family import IpFamily
from muster.sandbox.kubelet import host, network
from muster.sandbox.kubelet.configuration import CONTAINERD_SOCKET, PAUSE_IMAGE
from muster.sandbox.kubernetes import Kubernetes, Wiring
from muster.sandbox.state import Folder

MUSTER_IMAGE = f"example.com/muster:{VERSION}"


def wiring(family: IpFamily) -> Wiring:
    ranges = network.ranges_of(family)
    return Wiring(
        address=ranges[0].gateway,
        services=[str(each.services) for each in ranges],
        other_names=(str(ranges[0].services[1]), "kubernetes.default.svc"),
        has_kubelets=True,
    )


class RealNodes:
    def __init__(self, folder: Folder, count: int) -> None:
        self._folder = folder
        self._names = [f"node-{number}" for number in range(1, count + 1)]
        self._images = folder.nodes / "muster.tar", folder.nodes / "pause.tar"

    def prepare(self, family: IpFamily) -> None:
        """Build the images, and then leave the host's network. Afterwards this process can download nothing."""
        self._folder.nodes.mkdir()
        try:
            build(MUSTER_IMAGE, self._images[0], {})
        except ImageError as error:
            raise SandboxError(f"cannot build Muster's image: {error}") from error
        _build_pause(self._images[1])
        network.isolate(len(self._names), family)
        os.environ["no_proxy"] = "*"

    def start(self, binaries: Path, family: IpFamily) -> None:
        environment = {"PATH": os.environ["PATH"]} | install.python_environment()
        for number, name in enumerate(self._names, 1):
            arguments = map(str, (self._folder.path, binaries, number, len(self._names), family))
            argv = [sys.executable, "-P", "-m", "muster.sandbox.kubelet.node", *arguments]
            self._folder.cluster.start(name, Program(argv, environment))

    def have_registered(self, kubernetes: Kubernetes) -> bool:
        return all(kubernetes.has(NODES.path(name=name)) for name in self._names)

    def take_pods(self, kubernetes: Kubernetes) -> bool:
        return all(_takes_pods(kubernetes.node(name)) for name in self._names)

    def load_own_images(self) -> None:
        for archive in self._images:
            self.load(archive)
            archive.unlink()

    def load(self, archive: Path) -> None:
        def load_into(name: str) -> None:
            self._folder.cluster.require_running(name)
            socket = f"/proc/{self._folder.cluster.pid(name)}/root{CONTAINERD_SOCKET}"
            host.run("ctr", f"--address={socket}", "--namespace=k8s.io", "images", "import", archive.absolute())

        with ThreadPoolExecutor() as threads:
            list(threads.map(load_into, self._names))


def _takes_pods(node: Node | None) -> bool:
    conditions = {(item["type"], item["status"]) for item in dig(node, "status", "conditions") or ()}
    return ("Ready", "True") in conditions and not dig(node, "spec", "taints")


def _build_pause(output: Path) -> None:
    """Every Pod has a container that only holds its namespaces. catatonit is static, and has a mode for that."""
    with tempfile.TemporaryDirectory() as scratch:
        root, layer = Path(scratch, "root"), Layer(Path(scratch))
        root.mkdir()
        shutil.copy(str(shutil.which("catatonit")), root / "pause")
        layer.pack(root)
        write_archive(output, PAUSE_IMAGE, [layer], {"Entrypoint": ["/pause", "-P"], "User": "65535:65535"})
