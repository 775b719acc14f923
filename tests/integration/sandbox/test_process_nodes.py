"""One test, since each worker would start its own sandbox. All Pods start together, and are then judged in turn."""

import socket
import time
from contextlib import suppress

import psutil
import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ForbiddenError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import annotations_of, dig, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS, PODS
from ansible_collections.muster.agones.plugins.module_utils._rules.names import REASON_ANNOTATION, SIDECAR_CONTAINER
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import state_of
from tests.support.clusters.api import Api
from tests.support.clusters.sandbox import own_sandbox
from tests.support.fleets import servers_of, wait_ready
from tests.support.games.example_game import ROOT, arena_fleet, arena_server, game_of, say
from tests.support.pulls import NEW, pulling_pods, ready_images, release
from tests.support.servers import allocate, sdk_allocate
from tests.support.waiting import eventually

SPACE = "default"


def server_running(name, *command, **spec):
    server = arena_server(name, **spec)
    game_of(server["spec"]).update(command=list(command), args=[])
    return server


def plain_pod(name, script, spec=None, **container):
    container |= {"name": "main", "image": "unused", "command": ["sh", "-c", script]}
    return {"metadata": {"name": name}, "spec": {"restartPolicy": "Never", "containers": [container]} | (spec or {})}


class Cluster:
    def __init__(self, sandbox):
        self.sandbox, self.api = sandbox, Api(sandbox.kubeconfig)

    def server(self, name, state):
        return eventually(
            lambda: state_of(found := self.api.get(GAMESERVERS, SPACE, name)) == state and found, timeout=90
        )

    def reason(self, name):
        return annotations_of(self.server(name, "Unhealthy"))[REASON_ANNOTATION]

    def pod_status(self, name, holds):
        return eventually(lambda: holds(status := self.api.get(PODS, SPACE, name)["status"]) and status)

    def log(self, pod, container):
        return (self.sandbox.pod_logs / f"{SPACE}_{pod}_{container}.log").read_text()

    def processes(self):
        return psutil.Process(self.sandbox.cluster.pid("nodes")).children(recursive=True)

    def process(self, pod, argument):
        """The Pod's process that has this argument, if it runs."""
        for process in self.processes():
            with suppress(psutil.Error):
                if argument in process.cmdline() and process.environ().get("HOSTNAME") == pod:
                    return process
        return None


@pytest.mark.second_sandbox
def test_process_nodes(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    with own_sandbox("--nodes=process", "--node-count=1", f"--logs={tmp_path}") as sandbox:
        cluster = Cluster(sandbox)
        start_everything(cluster.api)
        players_reach_each_game_on_loopback(cluster)
        a_sidecar_can_change_only_its_own_server(cluster)
        a_match_ends_with_the_game_stopped_before_its_sidecar(cluster)
        a_game_that_cannot_serve_says_why(cluster)
        probes_restarts_and_grace_follow_kubernetes(cluster)
        a_match_outlives_its_sidecar_but_not_its_pings(cluster)
        a_release_that_pulls_first_goes_through(cluster)
        processes = cluster.processes()
    assert [process for process in processes if process.is_running()] == []
    assert "exiting" in (tmp_path / f"{SPACE}_crash_game.log").read_text()
    assert (tmp_path / "nodes.log").read_text() == ""


def start_everything(api):
    api.create(FLEETS, SPACE, arena_fleet(2))
    passthrough = arena_server("passthrough", ports=[{"name": "game", "portPolicy": "Passthrough"}])
    game_of(passthrough["spec"])["args"] = ["--address=$(POD_IP)"]
    impatient = {"initialDelaySeconds": 1, "periodSeconds": 1, "failureThreshold": 2}
    for server in (
        passthrough,
        arena_server("match", health=impatient | {"initialDelaySeconds": 5}),
        server_running("crash", "sh", "-c", "echo exiting; exit 3"),
        server_running("silent", "sleep", "300", health=impatient),
        server_running("missing", "./no-such-game"),
        server_running("image-only"),
    ):
        api.create(GAMESERVERS, SPACE, server)
    failing = {"exec": {"command": ["false"]}, "periodSeconds": 1, "failureThreshold": 1}
    first = {"initContainers": [{"name": "first", "image": "unused", "command": ["true"]}]}
    for pod in (
        plain_pod("done", "echo $(WORD) '$$(WORD)'", first, env=[{"name": "WORD", "value": "hello"}]),
        plain_pod("unwell", "exec sleep 300", {"restartPolicy": "Always"}, livenessProbe=failing),
        plain_pod("stubborn", "trap '' TERM; echo deaf; sleep 301", {"terminationGracePeriodSeconds": 1}),
    ):
        api.create(PODS, SPACE, pod)


def players_reach_each_game_on_loopback(cluster):
    servers = wait_ready(cluster.api, SPACE, "arena", 2)
    for server in servers:
        for kind in (socket.SOCK_DGRAM, socket.SOCK_STREAM):
            assert say(server, "HELLO", kind) == f"{name_of(server)} build 1 is Ready"
    assert say(cluster.server("passthrough", "Ready"), "HELLO") == "passthrough build 1 is Ready"

    ours = {cluster.sandbox.cluster.pid("nodes"), *(process.pid for process in cluster.processes())}
    addresses = {each.laddr.ip for each in psutil.net_connections() if each.pid in ours}
    assert len(addresses) > 2
    assert all(address.startswith("127.") or address == "::1" for address in addresses)


def a_sidecar_can_change_only_its_own_server(cluster):
    uid = cluster.api.get(PODS, SPACE, "passthrough")["metadata"]["uid"]
    sidecar = Api(cluster.sandbox.credentials / f"pod-{uid}.kubeconfig")
    label = {"metadata": {"labels": {"agones.dev/sdk-seen": "yes"}}}
    assert sidecar.patch(GAMESERVERS, SPACE, "passthrough", label)["metadata"]["labels"] == {
        "agones.dev/sdk-seen": "yes"
    }
    with pytest.raises(ForbiddenError, match="bound to"):
        sidecar.patch(GAMESERVERS, SPACE, "crash", label)


def a_match_ends_with_the_game_stopped_before_its_sidecar(cluster):
    name = allocate(cluster.sandbox.allocator_urls[0], SPACE)
    server = cluster.server(name, "Allocated")
    assert say(server, "JOIN p1") == "players: p1"
    assert say(server, "END") == "ok"
    eventually(lambda: cluster.api.get(GAMESERVERS, SPACE, name) is None)
    assert cluster.log(name, "game").endswith(f"stopping: {name} build 1 is Shutdown\n")
    assert "serving gRPC" in cluster.log(name, SIDECAR_CONTAINER)
    wait_ready(cluster.api, SPACE, "arena", 2)
    assert name not in map(name_of, servers_of(cluster.api, SPACE, "arena"))


def a_game_that_cannot_serve_says_why(cluster):
    assert "exited with code 3" in cluster.reason("crash")
    assert "no health ping" in cluster.reason("silent")
    cluster.pod_status("silent", lambda status: status["phase"] == "Failed")
    assert "cannot run ./no-such-game" in cluster.reason("missing")
    assert "give it a command" in cluster.reason("image-only")


def probes_restarts_and_grace_follow_kubernetes(cluster):
    cluster.pod_status("done", lambda status: status["phase"] == "Succeeded")
    assert cluster.log("done", "main") == "hello $(WORD)\n"

    status = cluster.pod_status("unwell", lambda status: status["containerStatuses"][0]["restartCount"])
    killed = dig(status["containerStatuses"][0], "lastState", "terminated")
    assert (killed["exitCode"], killed["message"]) == (143, "it failed its livenessProbe")

    assert cluster.log("stubborn", "main") == "deaf\n"
    cluster.api.patch(PODS, SPACE, "stubborn", {"metadata": {"finalizers": ["example.com/test"]}})
    cluster.api.delete(PODS, SPACE, "stubborn")
    status = cluster.pod_status("stubborn", lambda status: status["phase"] == "Failed")
    assert dig(status["containerStatuses"][0], "state", "terminated", "exitCode") == 137


def a_match_outlives_its_sidecar_but_not_its_pings(cluster):
    server = cluster.server("match", "Ready")
    sdk_allocate(cluster.api, SPACE, "match")
    game = cluster.process("match", "--port=7654")
    # Each absence is over twice the health window. The node waits 1, 2 and then 4 s before a restart.
    for restarts in range(3):
        cluster.pod_status("match", lambda status, n=restarts: status["initContainerStatuses"][0]["restartCount"] == n)
        eventually(lambda: cluster.process("match", "sidecar")).kill()
    eventually(lambda: say(server, "HELLO") == "match build 1 is Allocated")
    time.sleep(1.5)  # So that it has been pinged and probed, and checks again.
    sidecar = cluster.process("match", "sidecar")
    sidecar.suspend()
    time.sleep(5)
    sidecar.resume()
    time.sleep(1.5)
    assert say(server, "HELLO") == "match build 1 is Allocated"

    game.suspend()
    assert "no health ping" in cluster.reason("match")
    game.resume()
    assert cluster.pod_status("match", lambda status: status["phase"] == "Failed")["reason"] == "DeadlineExceeded"
    assert not game.is_running()


def a_release_that_pulls_first_goes_through(cluster):
    release(cluster.api, SPACE, NEW)
    eventually(lambda: NEW in ready_images(cluster.api, SPACE), timeout=90)
    assert not pulling_pods(cluster.api, SPACE)
