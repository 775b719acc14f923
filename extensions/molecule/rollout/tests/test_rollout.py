import os

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVER_SETS
from tests.support.clusters.api import Api
from tests.support.clusters.sandbox import Sandbox
from tests.support.fleets import servers_of, wait_ready
from tests.support.games.example_game import say
from tests.support.waiting import eventually

testinfra_hosts = ["local://"]

SANDBOX = Sandbox(os.environ["MUSTER_SANDBOX"])
API = Api(SANDBOX.kubeconfig)
SETTLED = {"Available": "True", "Progressing": "False", "Stalled": "False"}


def settled_status():
    fleet = API.get(FLEETS, "default", "arena")
    status = fleet["status"]
    assert status["observedGeneration"] == fleet["metadata"]["generation"]
    assert {each["type"]: each["status"] for each in status["conditions"]}.items() >= SETTLED.items()
    return status


def builds(servers):
    return [say(server, "HELLO").removeprefix(f"{name_of(server)} ") for server in servers]


def test_the_rollout_is_complete_while_the_matches_play_on(host):
    status = eventually(settled_status, 60)
    assert (status["updatedReplicas"], status["totalAllocations"]) == (1, 2)
    assert builds(servers_of(API, "default", "arena", "Ready")) == ["build 2 is Ready"]
    matches = servers_of(API, "default", "arena", "Allocated")
    assert builds(matches) == ["build 1 is Allocated"] * 2
    for match in matches:
        log = host.file(f"{SANDBOX.pod_logs}/default_{name_of(match)}_game.log").content_string
        assert (log.count("listens on"), log.count("stopping")) == (1, 0)


def test_a_server_of_the_old_build_is_replaced_however_its_match_ends():
    for match, ending in zip(servers_of(API, "default", "arena", "Allocated"), ("END", "AGAIN"), strict=True):
        assert say(match, ending) == "ok"
    eventually(lambda: len(API.list(GAMESERVER_SETS, "default")) == 1, 60)
    ready = wait_ready(API, "default", "arena", 3)
    eventually(lambda: builds(ready) == ["build 2 is Ready"] * 3)
    assert eventually(settled_status)["totalAllocations"] == 2
