"""Runs the module suite on a cluster that the command line names. KUBECONFIG alone never does that.

pytest tests/integration/modules --kubeconfig=FILE --game-image=IMAGE
"""

import base64
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from ansible_collections.muster.agones.plugins.module_utils._host.processes import write_private
from ansible_collections.muster.agones.plugins.module_utils._kube.connect import resolve
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError, MusterError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, labels_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import NODES
from muster.sandbox.state import Folder, State
from tests.support import fleets
from tests.support.clusters.api import Api
from tests.support.clusters.sandbox import Sandbox

CLUSTER = pytest.StashKey[Sandbox]()

_SUITE = Path(__file__).parents[2] / "integration/modules"
_CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/gameservers.agones.dev"


def pytest_addoption(parser):
    group = parser.getgroup("muster", "the module suite on a cluster of your own")
    group.addoption("--kubeconfig", help="An administrator's kubeconfig. Its current context is used.")
    group.addoption("--game-image", help="A game that calls Ready and then stays healthy.")
    group.addoption("--simulate-nodes", action="store_true", help="The nodes have no kubelets, so stand in for them.")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_muster(reason): needs Muster's services or CRDs; skipped under Agones")
    config.addinivalue_line("markers", "simulated: needs simulated nodes or games; skipped with --game-image")
    option = config.option
    if sum(map(bool, (option.game_image, option.simulate_nodes))) != (option.kubeconfig is not None):
        raise pytest.UsageError("--kubeconfig goes with exactly one of --game-image and --simulate-nodes")
    if option.kubeconfig is None:
        return
    fleets.IMAGE = option.game_image or fleets.IMAGE
    try:
        folder = config.workerinput["cluster"] if hasattr(config, "workerinput") else _prepare(config)
    except (InvalidError, MusterError) as error:
        raise pytest.UsageError(f"--kubeconfig: {error}") from None
    config.stash[CLUSTER] = Sandbox(folder)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    if cluster := node.config.stash.get(CLUSTER, None):
        node.workerinput["cluster"] = str(cluster.path)


def pytest_collection_modifyitems(config, items):
    if not (cluster := config.stash.get(CLUSTER, None)):
        return
    is_muster = runs_muster(Api(cluster.kubeconfig))
    for item in items:
        if reason := reason_to_skip(item, is_muster=is_muster, real_nodes=bool(config.option.game_image)):
            item.add_marker(pytest.mark.skip(reason))


def runs_muster(api):
    return labels_of(api.request("GET", _CRD)).get("app.kubernetes.io/part-of") == "muster"


def reason_to_skip(item, *, is_muster, real_nodes):
    if not item.path.is_relative_to(_SUITE):
        return "only the module suite runs with --kubeconfig"
    if "faults" in item.fixturenames or "allocator_url" in item.fixturenames:
        return "needs a sandbox's own processes"
    if not is_muster and (marker := item.get_closest_marker("needs_muster")):
        return f"needs Muster: {marker.args[0]}"
    if real_nodes and (item.get_closest_marker("simulated") or item.get_closest_marker("exclusive")):
        return "needs simulated nodes"
    return None


def _prepare(config):
    """Lays the cluster out as a sandbox's folder, so that the fixtures need not tell them apart."""
    connection = resolve({"kubeconfig": config.option.kubeconfig})
    temporary = tempfile.TemporaryDirectory(prefix="muster-cluster-")
    config.add_cleanup(temporary.cleanup)
    folder = Folder(Path(temporary.name))
    folder.credentials.mkdir()
    write_private(folder.kubeconfig, json.dumps(_flattened(connection)))
    api = Api(folder.kubeconfig, request_retries=0)
    api.request("GET", _CRD)  # This fails at once if the cluster has no control plane.
    nodes = api.list(NODES, None)
    if config.option.simulate_nodes:
        # The simulation answers for every Pod in the cluster.
        if real := [name_of(node) for node in nodes if dig(node, "status", "nodeInfo", "kubeletVersion")]:
            raise pytest.UsageError(f"--simulate-nodes: node {real[0]} has a kubelet; use --game-image")
        simulation = subprocess.Popen([sys.executable, "-m", "muster.sandbox.simulated", folder.kubeconfig])
        config.add_cleanup(simulation.wait)
        config.add_cleanup(simulation.kill)
    kind = "simulated" if config.option.simulate_nodes else "kubelet"
    folder.save(State(os.getpid(), None, True, connection.host, [], kind, len(nodes)))
    return folder.path


def _flattened(connection):
    def encoded(data):
        return data and base64.b64encode(data).decode()

    cluster = {
        "server": connection.host,
        "certificate-authority-data": encoded(connection.ca_cert),
        "insecure-skip-tls-verify": not connection.verify,
        "tls-server-name": connection.server_name,
        "proxy-url": connection.proxy,
    }
    user = {
        "token": (connection.authorization() or "").removeprefix("Bearer "),
        "client-certificate-data": encoded(connection.client_cert),
        "client-key-data": encoded(connection.client_key),
    }
    entries = {"cluster": cluster, "user": user, "context": {"cluster": "named", "user": "named"}}
    return {"apiVersion": "v1", "kind": "Config", "current-context": "named"} | {
        f"{kind}s": [{"name": "named", kind: {key: value for key, value in entry.items() if value}}]
        for kind, entry in entries.items()
    }
