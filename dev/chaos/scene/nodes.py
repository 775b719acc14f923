"""Adds a node that runs real games and sidecars to a sandbox whose other nodes are simulated."""

import os
import sys
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._host.processes import Program
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import NODES
from chaos.scene.fleets import NODES as SIMULATED_NODES
from chaos.scene.fleets import PROCESS_NODE, PROCESS_TAINT
from muster.kube import Client
from muster.sandbox.faults.patience import insisting
from muster.sandbox.install import python_environment
from muster.sandbox.startup import node_names
from muster.sandbox.state import Folder


async def add_process_node(client: Client, sandbox: Folder, python: str) -> None:
    """The sidecars are those of the Muster that `python` has."""
    kubeconfig = str(sandbox.credentials / "nodes.kubeconfig")
    environment = python_environment() | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath])}
    simulated = *node_names(SIMULATED_NODES), f"--leave={PROCESS_NODE}"
    folders = str(sandbox.pod_logs), str(sandbox.path)
    programs = {
        "nodes": [sys.executable, "-m", "muster.sandbox.simulated", kubeconfig, *simulated],
        PROCESS_NODE: [python, "-m", "muster.sandbox.process", kubeconfig, *folders, PROCESS_NODE],
    }
    sandbox.cluster.stop("nodes", grace_seconds=0)
    for name, argv in programs.items():
        sandbox.cluster.start(name, Program(argv, environment))
    taint = {"spec": {"taints": [{"key": PROCESS_TAINT, "effect": "NoSchedule"}]}}
    await insisting(lambda: client.patch(NODES, {"metadata": {"name": PROCESS_NODE}}, taint))
