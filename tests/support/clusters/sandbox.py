"""A running sandbox, as tests see it."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._host.processes import write_private
from ansible_collections.muster.agones.plugins.module_utils._rules.names import SYSTEM_NAMESPACE
from muster.sandbox.state import Folder
from tests.support.clusters.api import Api

SANDBOX = [sys.executable, "-m", "muster", "sandbox"]


class Sandbox(Folder):
    def __init__(self, path):
        super().__init__(Path(path))
        self.state = self.load()
        assert self.state, f"there is no sandbox in {path}"
        self.server = self.state.server
        self.allocator_urls = self.state.allocator_urls

    def environment(self, **more):
        """For a subprocess that should use this sandbox."""
        return super().environment(self.state, os.environ) | more

    def kubeconfig_for(self, account, namespace=SYSTEM_NAMESPACE):
        """The path of a kubeconfig for a service account, such as muster-controller."""
        address = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        document = json.loads(self.kubeconfig.read_text())
        token = Api(self.kubeconfig).request("POST", address, {"spec": {}})["status"]["token"]
        document["users"][0]["user"] = {"token": token}
        path = self.credentials / f"{namespace}.{account}.kubeconfig"
        write_private(path, json.dumps(document))
        return path


@contextmanager
def own_sandbox(*flags):
    """A new sandbox. It lasts while its command's input is open, so it ends even if this process is killed."""
    argv = [*SANDBOX, "run", *flags, "--", "sh", "-c", 'echo "$MUSTER_SANDBOX"; exec cat']
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        path = process.stdout.readline().strip()
        assert path, "the sandbox did not start; see its error output"
        yield Sandbox(path)
