"""One test's stay on a cluster: what it has made and broken there, and putting that right afterwards."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._kube.client import Client
from muster.sandbox.faults.client import Fault, FaultClient
from muster.sandbox.faults.request import FaultError, Request
from muster.sandbox.sites import Site
from muster.testing import namespaces
from muster.testing.kubeconfigs import copy_context
from muster.testing.turns import Turn


class Visit:
    def __init__(self, site: Site, undo: ExitStack, *, alone: bool = False) -> None:
        self.site = site
        self.clients: dict[str, Client] = {}
        """By namespace, for each one that the test has looked at."""
        self.faults: list[Fault] = []
        self._undo = undo
        self._folder = Path(undo.enter_context(tempfile.TemporaryDirectory(prefix="muster-test-")))
        self._turn = site.sandbox and undo.enter_context(Turn(site.sandbox.path / "pytest"))
        if self._turn:
            self._turn.take(alone=alone)
        logs = site.sandbox.services.folder.glob("*.log") if site.sandbox else ()
        self.log_sizes = {log: log.stat().st_size for log in sorted(logs)}
        """How much the control plane had logged before the test."""

    def new_namespace(self) -> str:
        name = namespaces.new_name()
        client = self.client(name)
        namespaces.create(client, name)
        self._undo.callback(namespaces.remove, client, name)
        namespaces.admit_games(client, name)
        return name

    def kubeconfig(self, namespace: str) -> Path:
        path = self._folder / f"{namespace}.kubeconfig"
        if not path.exists():
            copy_context(self.site.kubeconfig, self.site.context, path, namespace)
        return path

    def client(self, namespace: str) -> Client:
        if namespace not in self.clients:
            self.clients[namespace] = Client({"kubeconfig": str(self.kubeconfig(namespace))})
        return self.clients[namespace]

    def begin(self, request: Request) -> Fault:
        if not self.site.sandbox or not self._turn:
            raise FaultError("faults act only on a sandbox, and this test runs on a cluster that was named to it.")
        client = FaultClient(self.site.sandbox)
        self._turn.take(alone=True)
        self.faults.append(self._undo.enter_context(client.begin(request)))
        return self.faults[-1]
