import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import key_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS, NODES
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes import cordons
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import is_in_use, node_of
from tests.support.clusters.nodes import fleet_on, private_nodes, selector_for
from tests.support.clusters.relay import at_write
from tests.support.fleets import wait_ready

pytestmark = pytest.mark.simulated


@pytest.fixture
def nodes(api, namespace):
    with private_nodes(api, namespace, 3, pods=3) as names:
        yield names


@pytest.fixture
def compact(run, namespace):
    return lambda **args: run("node_compact", selector=selector_for(namespace), **{"wait_timeout": 90} | args)


def tainted(api, nodes):
    return [name for name in nodes if cordons.is_tainted(api.get(NODES, None, name))]


def test_idle_servers_join_a_match_and_their_nodes_are_freed(compact, api, namespace, nodes, start_match):
    busy, *idle = fleet_on(api, namespace, nodes, [1, 1, 1])
    start_match(busy)
    # As an interrupted run would leave it.
    left = cordons.close_patch(api.get(NODES, None, nodes[0]), cordons.DrainRecord(cordons.COMPACT, 1, 1), cordon=False)
    api.patch(NODES, None, nodes[0], left)

    planned = compact(check=True)
    assert (planned["changed"], planned["freed"]) == (True, nodes[1:])
    assert planned["kept"] == {nodes[0]: f"{name_of(busy)} is in use"}
    assert tainted(api, nodes) == [nodes[0]]
    assert sorted(map(name_of, wait_ready(api, namespace, "arena", 2))) == sorted(map(name_of, idle))

    result = compact(max_nodes=1, cordon=True)
    assert (result["freed"], tainted(api, nodes)) == ([nodes[2]], [nodes[2]])
    wait_ready(api, namespace, "arena", 2)
    assert (compact()["freed"], tainted(api, nodes)) == ([nodes[1]], [nodes[2]])
    assert set(map(node_of, wait_ready(api, namespace, "arena", 2))) == {nodes[0]}
    assert is_in_use(api.get(GAMESERVERS, *key_of(busy)))
    assert not compact()["changed"]


def test_a_node_that_gets_a_match_or_runs_out_of_time_is_opened_again(compact, api, namespace, nodes, start_match):
    *_, lone = fleet_on(api, namespace, nodes, [2, 1, 0])
    late = compact(min_ready=3, wait_timeout=1)
    assert (late["failed"], late["retired"], tainted(api, nodes)) == (True, [], [])
    assert f"min_ready holds {name_of(lone)}" in late["msg"]

    def allocate_first(call):
        start_match(lone)
        return call.forward()

    result = compact(intercept=at_write(GAMESERVERS, allocate_first))
    assert (result["failed"], result["freed"], result["retired"], tainted(api, nodes)) == (False, [], [], [])
    assert "a match started" in result["kept"][nodes[1]]
    assert is_in_use(api.get(GAMESERVERS, *key_of(lone)))
