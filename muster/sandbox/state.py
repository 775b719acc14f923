"""The layout of a sandbox's folder, and the state file that describes the sandbox."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._connection.listening import LOOPBACK_ADDRESSES
from ansible_collections.muster.agones.plugins.module_utils._host.processes import Processes, identity, write_private
from muster.sandbox.errors import SandboxError
from muster.sandbox.kubelet import cgroups

STATE_VERSION = 1

# Environment variables that start like this could lead a client to another cluster.
FOREIGN_PREFIXES = ("K8S_AUTH_", "KUBERNETES_SERVICE_", "KUBERNETES_MASTER", "MUSTER_ALLOCATOR_URL")


@dataclass(frozen=True)
class State:
    supervisor_pid: int
    supervisor_identity: str | None
    ready: bool
    server: str
    allocator_urls: list[str]
    nodes: str
    node_count: int
    kubernetes_version: str | None = None
    """As the API server reports it. It is unknown during the start, and the first release did not store it."""

    @property
    def supervised(self) -> bool:
        return identity(self.supervisor_pid) == self.supervisor_identity


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.state_file = self.path / "state.json"
        self.kubeconfig = self.path / "kubeconfig"
        self.existing_cluster = self.path / "existing-cluster.json"
        self.role_variables = self.path / "control-plane.json"
        self.credentials = self.path / "credentials"
        self.install_log = self.path / "install.log"
        self.pod_logs = self.path / "pods"
        self.nodes = self.path / "nodes"
        self.cluster = Processes(self.path / "cluster")
        self.services = Processes(self.path / "services")

    def save(self, state: State) -> None:
        write_private(self.state_file, json.dumps({"version": STATE_VERSION} | asdict(state), indent=2) + "\n")

    def load(self) -> State | None:
        """Return None if the folder holds no sandbox."""
        try:
            document = json.loads(self.state_file.read_text())
            if document["version"] != STATE_VERSION:
                raise SandboxError(
                    f"{self.state_file} has version {document['version']} and this release reads {STATE_VERSION}: "
                    "use the release of Muster that started the sandbox."
                )
            return State(**{field.name: document[field.name] for field in fields(State) if field.name in document})
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, KeyError, TypeError) as error:
            raise SandboxError(f"{self.state_file} is not a sandbox's state file: check --dir.") from error

    def require(self) -> State:
        if state := self.load():
            return state
        raise SandboxError(f"there is no sandbox in {self.path}: start one with `muster sandbox up`.")

    def variables(self, state: State) -> dict[str, str]:
        """The environment variables that point a program at this sandbox."""
        variables = {
            "MUSTER_SANDBOX": str(self.path),
            "KUBECONFIG": str(self.kubeconfig),
            "K8S_AUTH_KUBECONFIG": str(self.kubeconfig),
        }
        if state.allocator_urls:
            variables["MUSTER_ALLOCATOR_URL"] = ",".join(state.allocator_urls)
        return variables

    def environment(self, state: State, inherited: Mapping[str, str]) -> dict[str, str]:
        """A copy of `inherited` that points at this sandbox and at no other cluster."""
        kept = {name: value for name, value in inherited.items() if not name.startswith(FOREIGN_PREFIXES)}
        direct = inherited.get("no_proxy") or inherited.get("NO_PROXY") or ""
        for address in LOOPBACK_ADDRESSES if "[" in state.server else LOOPBACK_ADDRESSES[:1]:
            if direct != "*" and address not in direct.split(","):
                direct = f"{direct},{address}".lstrip(",")
        return kept | {"no_proxy": direct, "NO_PROXY": direct} | self.variables(state)

    def kill_recorded(self) -> None:
        """Kill the sandbox's processes. A graceful stop would gain nothing, since their data is deleted next."""
        for processes in (self.services, self.cluster):
            # The API server and etcd go last, or their clients would fill the logs with errors.
            for name in reversed(processes.names()):
                processes.stop(name, grace_seconds=0)

    def copy_logs(self, target: Path) -> None:
        for log in [*self.path.glob("*.log"), *self.path.glob("*/*.log")]:
            shutil.copy(log, target)
        for log in self.nodes.glob("*/log/pods/*/*/*.log"):
            shutil.copy(log, target / "_".join(log.parts[-3:]))

    def remove(self) -> None:
        try:
            for record in self.nodes.glob("*/cgroups"):
                cgroups.remove(record)
        finally:
            shutil.rmtree(self.path, ignore_errors=True)
