"""A Scheduled server on a simulated node, whose game is the test, and a real sidecar with that Pod's rights."""

import time
from contextlib import ExitStack
from functools import partial

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.kubeconfig import token_kubeconfig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import SCHEDULED, state_of
from tests.support.clusters.relay import relay
from tests.support.clusters.rights import make_sidecar_account, sidecar_kubeconfig
from tests.support.fleets import gameserver, has_pod_ip
from tests.support.games.sidecar import PATIENT_SIDECAR, running_sidecar
from tests.support.servers import post, sdk_allocate
from tests.support.waiting import eventually


class Server:
    def __init__(self, api, namespace, name):
        self._api, self.namespace, self.name = api, namespace, name

    def get(self):
        return self._api.get(GAMESERVERS, self.namespace, self.name)

    def patch(self, patch):
        return self._api.patch(GAMESERVERS, self.namespace, self.name, patch)

    def allocate_directly(self):
        sdk_allocate(self._api, self.namespace, self.name)

    def state(self):
        return state_of(self.get())

    def label(self, key):
        return self.get()["metadata"].get("labels", {}).get(f"agones.dev/sdk-{key}")

    def rooms(self):
        return self.get()["status"]["counters"]["rooms"]["count"]

    def players(self):
        return self.get()["status"]["lists"]["players"]["values"]


@pytest.fixture
def make_server(api, namespace):
    def make(name="solo", **spec):
        spec = {"counters": {"rooms": {"capacity": 1000}}, "lists": {"players": {"capacity": 100}}} | spec
        manifest = gameserver(name, simulate="never", **spec)
        # Keeps the object readable after its Shutdown, until the Pod and the namespace go.
        manifest["metadata"]["finalizers"] = ["example.com/test"]
        api.create(GAMESERVERS, namespace, manifest)
        made.append(server := Server(api, namespace, name))
        eventually(lambda: state_of(stored := server.get()) == SCHEDULED and has_pod_ip(stored), interval=0.03)
        return server

    made = []
    yield make
    for server in made:
        if server.get():
            server.patch({"metadata": {"finalizers": None}})


@pytest.fixture
def server(make_server):
    return make_server()


@pytest.fixture
def pod_kubeconfig(api, sandbox, namespace, tmp_path):
    """The credentials that a kubelet would give the named Pod; without a name, a token that is bound to none."""
    make_sidecar_account(api, namespace)

    return partial(sidecar_kubeconfig, api, sandbox, namespace, tmp_path)


def empty_watch():
    """After a watch that failed, the sidecar would list again, and so see what the watch hides."""
    time.sleep(0.2)
    return 200, b""


@pytest.fixture
def start_sidecar(pod_kubeconfig, sandbox, tmp_path):
    """With `intercept`, the sidecar's calls pass through it (see `relay`), and its watch shows it nothing."""

    def start(server, *flags, intercept=None, admin=False, command=PATIENT_SIDECAR):
        kubeconfig = sandbox.kubeconfig if admin else pod_kubeconfig(server.name)
        if intercept:
            way = stack.enter_context(
                relay(kubeconfig, lambda call: empty_watch() if "watch=" in call.path else intercept(call))
            )
            kubeconfig = tmp_path / "relay.kubeconfig"
            kubeconfig.write_text(token_kubeconfig("relay", way["host"], None, way["api_key"]))
        names = [f"--gameserver-name={server.name}", f"--pod-namespace={server.namespace}"]
        flags = f"--kubeconfig={kubeconfig}", *names, *flags
        return stack.enter_context(running_sidecar(tmp_path, *flags, command=command))

    with ExitStack() as stack:
        yield start


@pytest.fixture
def sidecar(start_sidecar, server):
    return start_sidecar(server)


@pytest.fixture
def allocate(allocator_url, namespace):
    """Gives the allocator's HTTP status."""

    def send(**request):
        status, _ = post(allocator_url, {"namespace": namespace, "gameServerSelectors": [{}]} | request)
        return status

    return send
