"""The order in which a sandbox comes up."""

import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._host.processes import Program, identity, tail
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import NODES
from muster.sandbox import binaries, install
from muster.sandbox.errors import SandboxError
from muster.sandbox.ip_family import IpFamily
from muster.sandbox.kubelet.nodes import MUSTER_IMAGE, RealNodes, wiring
from muster.sandbox.kubernetes import Kubernetes, loopback_wiring
from muster.sandbox.ports import claim_port
from muster.sandbox.state import Folder, State

_STEP_SECONDS = 180
_POLL_SECONDS = 0.1
# The role creates this once all its CRDs are established.
_AFTER_CRDS = "/apis/rbac.authorization.k8s.io/v1/clusterroles/muster-controller"


class NodeKind(StrEnum):
    SIMULATED = "simulated"
    PROCESS = "process"
    KUBELET = "kubelet"


@dataclass(frozen=True)
class Options:
    nodes: NodeKind
    node_count: int
    allocators: int
    install: bool
    extra_vars: list[str]
    binaries: Path | None
    kubernetes_version: str
    """What to download if there are no `binaries`."""
    ip_family: IpFamily
    node_labels: dict[str, str]


def node_names(count: int) -> list[str]:
    return [f"node-{number}" for number in range(1, count + 1)]


def start(folder: Folder, options: Options) -> State:
    """Return when the sandbox is ready. The caller must end whatever was started, even after a failure."""
    # conda-forge is asked only here, in the supervisor, because the threads of its client would not survive the fork.
    programs = options.binaries or binaries.downloaded(binaries.exact_version(options.kubernetes_version))
    began = time.monotonic()
    real = RealNodes(folder, options.node_count) if options.nodes == NodeKind.KUBELET else None
    if real:
        real.prepare(options.ip_family)
        install.write_cluster_role_variables(folder, MUSTER_IMAGE, options.allocators)
    allocator_urls = [] if real else install.write_role_variables(folder, options.allocators, options.ip_family)
    kubernetes = Kubernetes(folder, programs, claim_port(), (wiring if real else loopback_wiring)(options.ip_family))
    state = State(
        supervisor_pid=os.getpid(),
        supervisor_identity=identity(os.getpid()),
        ready=False,
        server=kubernetes.server,
        allocator_urls=allocator_urls if options.install else [],
        nodes=options.nodes,
        node_count=options.node_count,
    )
    folder.save(state)
    kubernetes.write_configuration()

    _say(f"Starting Kubernetes with {options.node_count} {options.nodes} nodes")
    folder.cluster.start("etcd", kubernetes.etcd())
    # If etcd is not there at its first try, the API server waits a whole second before the next.
    _wait(folder, "etcd", kubernetes.etcd_socket.exists)
    folder.cluster.start("kube-apiserver", kubernetes.api_server())
    _wait(folder, "the API server", lambda: kubernetes.has("/readyz"))
    state = replace(state, kubernetes_version=kubernetes.version())
    folder.cluster.start("kube-scheduler", kubernetes.scheduler())
    if real:
        real.start(programs, options.ip_family)
        _wait(folder, "the kubelets", lambda: real.have_registered(kubernetes))
        real.load_own_images()
    else:
        folder.cluster.start("nodes", _NODE_PROGRAMS[options.nodes](folder, kubernetes, options))
    if options.install:
        _install(folder, state, kubernetes, options)
    else:
        folder.cluster.start("kube-controller-manager", kubernetes.controller_manager())
    _wait(
        folder, "the controller manager", lambda: kubernetes.has("/api/v1/namespaces/default/serviceaccounts/default")
    )
    _wait(folder, "the nodes", lambda: kubernetes.has(NODES.path(name=node_names(options.node_count)[-1])))
    if real:
        _wait(folder, "the nodes", lambda: real.take_pods(kubernetes))
    for name in node_names(options.node_count) if options.node_labels else ():
        _wait(folder, "the nodes' labels", partial(kubernetes.label_node, name, options.node_labels))

    state = replace(state, ready=True)
    folder.save(state)
    _say(f"Sandbox ready in {time.monotonic() - began:.1f} s")
    return state


def _simulated_nodes(_folder: Folder, kubernetes: Kubernetes, options: Options) -> Program:
    argv = [sys.executable, "-P", "-m", "muster.sandbox.simulated", str(kubernetes.kubeconfig("nodes"))]
    argv += [*node_names(options.node_count), f"--ip-family={options.ip_family}"]
    return Program(argv, install.python_environment())


def _process_nodes(folder: Folder, kubernetes: Kubernetes, options: Options) -> Program:
    paths = map(str, (kubernetes.kubeconfig("nodes"), folder.pod_logs, Path.cwd()))
    # Games inherit this environment, so it has none of the user's credentials.
    environment = {name: os.environ[name] for name in ("HOME", "LANG", "TMPDIR") if name in os.environ}
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    argv = [sys.executable, "-P", "-m", "muster.sandbox.process", *paths, *node_names(options.node_count)]
    return Program(argv, environment | install.python_environment())


_NODE_PROGRAMS: dict[NodeKind, Callable[[Folder, Kubernetes, Options], Program]] = {
    NodeKind.SIMULATED: _simulated_nodes,
    NodeKind.PROCESS: _process_nodes,
}


def _install(folder: Folder, state: State, kubernetes: Kubernetes, options: Options) -> None:
    _say("Installing the control plane")
    playbook = install.start_playbook(folder, state, options.extra_vars)

    def finished() -> bool:
        if playbook.poll():
            raise SandboxError(f"the control plane could not be installed:\n{tail(folder.install_log)}")
        return playbook.returncode == 0

    # The controller manager looks for new CRDs only every 30 s, so it starts after they exist. It cannot start any
    # later, because the role waits for the tokens that it issues.
    _wait(folder, "the CRDs", lambda: finished() or kubernetes.has(_AFTER_CRDS))
    folder.cluster.start("kube-controller-manager", kubernetes.controller_manager())
    _wait(folder, "the control plane", finished)


def _wait(folder: Folder, subject: str, is_ready: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _STEP_SECONDS
    while True:
        for name in folder.cluster.names():
            folder.cluster.require_running(name)
        if is_ready():
            return
        if time.monotonic() > deadline:
            raise SandboxError(f"gave up on {subject} after {_STEP_SECONDS} s. Use --logs to keep the logs.")
        time.sleep(_POLL_SECONDS)


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
