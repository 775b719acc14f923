"""Run inside a sandbox with real nodes. It releases a missing image and then a present one, each pulled first."""

import os

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import EVENTS, FLEETS
from muster.sandbox.kubelet.configuration import PAUSE_IMAGE
from muster.sandbox.kubelet.nodes import MUSTER_IMAGE
from tests.support.clusters.api import Api
from tests.support.fleets import servers_of, wait_ready
from tests.support.games.example_game import ROOT, arena_fleet, game_of
from tests.support.pulls import pulling_pods, release
from tests.support.servers import condition
from tests.support.waiting import eventually

# Nothing listens there, and the node asks no name server.
MISSING = "127.0.0.1:1/missing:1"


def main():
    api, fleet = Api(os.environ["KUBECONFIG"]), arena_fleet(1)
    command = ["python3", "-c", (ROOT / "examples/arena.py").read_text()]
    game_of(fleet["spec"]["template"]["spec"]).update(image=MUSTER_IMAGE, command=command, args=["--port=7654"])
    api.create(FLEETS, "default", fleet)
    (old,) = wait_ready(api, "default", "arena", 1, timeout=180)
    node = old["status"]["nodeName"]

    # The pause image has no shell. If its own program were started, it would run for ever.
    pod = fleet["spec"]["template"]["spec"]["template"]
    pod["spec"]["initContainers"] = [{"name": "helper", "image": PAUSE_IMAGE, "restartPolicy": "Always"}]
    game_of(fleet["spec"]["template"]["spec"])["image"] = MISSING
    api.patch(FLEETS, "default", "arena", fleet | {"metadata": {"annotations": {"muster/pre-pull": "true"}}})
    stalled = eventually(lambda: condition(api, "default", "Stalled"), 60)
    assert f"node {node} cannot pull {MISSING}" in stalled["message"], stalled
    assert "failed to resolve" in stalled["message"], stalled
    states = {each["name"]: each["state"] for each in pulling_pods(api, "default")[node]["status"]["containerStatuses"]}
    assert dig(states, "pull-1", "terminated", "reason") == "StartError", states
    assert list(map(name_of, servers_of(api, "default", "arena", "Ready"))) == [name_of(old)]

    release(api, "default", MUSTER_IMAGE)
    (event,) = eventually(lambda: api.list(EVENTS, "default", fields="reason=PullEnded"), 60)
    assert "1 of 1 nodes have the new images" in event["message"], event
    eventually(lambda: condition(api, "default", "Progressing", "False"), 90)
    assert name_of(old) not in map(name_of, servers_of(api, "default", "arena", "Ready"))
    assert not pulling_pods(api, "default")
    api.delete(FLEETS, "default", "arena")
    eventually(lambda: not api.get(FLEETS, "default", "arena"), 90)
