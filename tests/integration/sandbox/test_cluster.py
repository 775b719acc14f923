"""The shared sandbox behaves like a cluster."""

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, name_of, owner_reference
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS, PODS, Resource
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import state_of
from tests.support.fleets import gameserver
from tests.support.waiting import eventually

CONFIG_MAPS = Resource("v1", "ConfigMap", "configmaps")


def states(api, namespace):
    return {name_of(server): state_of(server) for server in api.list(GAMESERVERS, namespace)}


def test_games_behave_as_their_annotations_say(api, namespace):
    for server in (
        gameserver("never", simulate="never"),
        gameserver("slower", simulate="slow", simulate_seconds=3600),
        gameserver("slow", simulate="slow", simulate_seconds=1),
        gameserver("crash", simulate="crash"),
        gameserver("quick"),
    ):
        api.create(GAMESERVERS, namespace, server)
    expected = {"never": "Scheduled", "slower": "Scheduled", "slow": "Ready", "crash": "Unhealthy", "quick": "Ready"}
    eventually(lambda: states(api, namespace) == expected, timeout=60)
    assert api.get(GAMESERVERS, namespace, "quick")["status"]["address"].startswith("127.")


def test_the_garbage_collector_knows_game_servers(api, namespace):
    owner = api.create(GAMESERVERS, namespace, gameserver())
    api.create(CONFIG_MAPS, namespace, {"metadata": {"name": "owned", "ownerReferences": [owner_reference(owner)]}})
    eventually(lambda: dig(api.get(PODS, namespace, "solo"), "status", "phase") == "Running", timeout=60)
    api.delete(GAMESERVERS, namespace, "solo")
    eventually(lambda: not api.list(CONFIG_MAPS, namespace) and not api.list(PODS, namespace), timeout=60)


@pytest.mark.exclusive
def test_it_carries_on_after_etcd_and_the_nodes_are_killed(api, namespace, faults):
    api.create(GAMESERVERS, namespace, gameserver("before"))
    eventually(lambda: states(api, namespace) == {"before": "Ready"}, timeout=60)
    faults.kill("etcd")
    faults.kill("nodes")
    faults.restore()
    api.create(GAMESERVERS, namespace, gameserver("after"))
    eventually(lambda: states(api, namespace) == {"before": "Ready", "after": "Ready"}, timeout=90)
