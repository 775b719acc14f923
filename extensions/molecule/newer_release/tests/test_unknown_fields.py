import os

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    annotations_of,
    labels_of,
    name_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    ALLOCATION_POLICIES,
    FLEET_AUTOSCALERS,
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
    NODES,
    PODS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import state_of
from tests.support.clusters.api import Api
from tests.support.clusters.sandbox import Sandbox
from tests.support.fleets import wait_ready
from tests.support.games.example_game import say
from tests.support.install.newer_release import PLACES, SPACE, lost, mark_stored, spec_places
from tests.support.modules import run_module
from tests.support.servers import allocate
from tests.support.waiting import eventually

SANDBOX = Sandbox(os.environ["MUSTER_SANDBOX"])
API = Api(SANDBOX.kubeconfig)


def intact(name, holds):
    """The server, once the write under test shows."""
    server = eventually(lambda: holds(found := API.get(GAMESERVERS, SPACE, name)) and found)
    assert lost(server, PLACES[GAMESERVERS]) == []
    return server


def players(server):
    return server["status"]["lists"]["players"]["values"]


def marked_servers():
    return [server for server in wait_ready(API, SPACE, "arena", 3) if not lost(server, ["status"])]


def keep_readable(name):
    finalizers = [*API.get(GAMESERVERS, SPACE, name)["metadata"]["finalizers"], "example.com/test"]
    API.patch(GAMESERVERS, SPACE, name, {"metadata": {"finalizers": finalizers}})


def change_with(module, **options):
    result = run_module(module, options, SANDBOX.kubeconfig)
    assert (result["changed"], result["failed"]) == (True, False), result


def is_released(server):
    return state_of(server) == "Shutdown" and server["metadata"]["finalizers"] == ["example.com/test"]


def test_the_modules_keep_a_servers_fields():
    server = intact("solo", lambda server: players(server) == ["patch", "direct", "api"])
    assert server["status"]["counters"]["rooms"]["count"] == 3


@pytest.mark.parametrize("resource", [FLEETS, GAMESERVER_SETS, FLEET_AUTOSCALERS], ids=lambda each: each.kind)
def test_the_modules_and_the_controllers_keep_an_owners_fields(resource):
    wait_ready(API, SPACE, "arena", 3)

    def rewritten():
        # One set: a template that had lost a field would have started a rollout.
        (obj,) = API.list(resource, SPACE)
        return obj["status"]["conditions"][0]["observedGeneration"] == obj["metadata"]["generation"] > 1 and obj

    assert lost(eventually(rewritten), PLACES[resource]) == []


def test_the_module_keeps_a_policys_fields():
    policy = API.get(ALLOCATION_POLICIES, SPACE, "here")
    assert (policy["spec"]["weight"], lost(policy, PLACES[ALLOCATION_POLICIES])) == (2, [])


def test_a_new_server_inherits_the_templates_fields():
    assert len(marked_servers()) == 2
    assert [lost(server, spec_places(GAMESERVERS)) for server in wait_ready(API, SPACE, "arena", 3)] == [[]] * 3


def test_the_allocator_the_sidecar_and_the_controller_keep_them_through_a_match():
    name = name_of(marked_servers()[0])
    API.patch(GAMESERVERS, SPACE, name, {"metadata": {"labels": {"chosen": "yes"}}})
    keep_readable(name)
    request = {"gameServerSelectors": [{"matchLabels": {"chosen": "yes"}}], "lists": {"players": {"addValues": ["a"]}}}
    assert allocate(SANDBOX.allocator_urls[0], SPACE, **request) == name
    server = intact(name, lambda server: players(server) == ["a"])
    eventually(lambda: say(server, "HELLO").endswith("Allocated"))

    for command, shows in {
        "JOIN b": lambda server: players(server) == ["a", "b"],
        "MAP harbour": lambda server: labels_of(server).get("agones.dev/sdk-map") == "harbour",
        "AGAIN": lambda server: state_of(server) == "Ready",
        "END": is_released,
    }.items():
        assert not say(server, command).startswith("error")
        intact(name, shows)
    assert API.get(PODS, SPACE, name) is None


def test_a_drain_keeps_them_on_the_match_that_it_warns_and_the_server_that_it_retires():
    (idle,) = map(name_of, marked_servers())
    keep_readable(idle)
    API.patch(NODES, None, "node-2", {"spec": {"unschedulable": False}})
    change_with("node_drain", name="node-1", min_ready="0", wait=False)
    intact("solo", lambda server: "muster/drain-deadline" in annotations_of(server))
    intact(idle, is_released)


def test_compaction_keeps_them():
    server = wait_ready(API, SPACE, "arena", 3)[0]
    mark_stored(API, GAMESERVERS, server)
    keep_readable(name_of(server))
    change_with("node_drain", name="node-1", state="open")
    change_with("node_compact", min_ready="0", wait_timeout=60)
    intact(name_of(server), is_released)


def test_removal_keeps_them_to_the_end():
    keep_readable("solo")
    change_with("gameserver", name="solo", state="absent", force=True)
    intact("solo", is_released)
