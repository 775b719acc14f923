"""Rollouts that pull their images first."""

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    EVENTS,
    FLEETS,
    GAMESERVER_SETS,
    NODES,
)
from tests.support.clusters.nodes import fleet_on, private_nodes
from tests.support.fleets import servers_of
from tests.support.pulls import NEW, OLD, image_of, pulling_pods, ready_images, release, set_registry
from tests.support.servers import allocate, condition, scale, set_state, state_now
from tests.support.waiting import eventually


@pytest.fixture
def nodes(api, namespace):
    with private_nodes(api, namespace, 3) as names:
        yield names


def wait_released(api, namespace, images):
    eventually(lambda: ready_images(api, namespace) == images and condition(api, namespace, "Progressing", "False"), 60)
    eventually(lambda: not pulling_pods(api, namespace))
    assert "prePull" not in api.get(FLEETS, namespace, "arena")["status"]


@pytest.mark.parametrize("strategy", ["RollingUpdate", "Recreate"])
def test_the_old_build_serves_and_scales_until_the_registry_is_mended(api, namespace, nodes, allocator_url, strategy):
    before = set(map(name_of, fleet_on(api, namespace, nodes, [2, 2, 0])))
    set_registry(api, nodes, missing=NEW)
    release(api, namespace, NEW, strategy={"type": strategy})

    stalled = eventually(lambda: condition(api, namespace, "Stalled"))
    assert stalled["reason"] == "ImagePullFailed"
    assert f"node {nodes[0]} cannot pull {NEW}: ErrImagePull: failed to pull" in stalled["message"]
    assert pulling_pods(api, namespace).keys() == set(nodes[:2])
    assert set(map(name_of, servers_of(api, namespace, "arena", "Ready"))) == before

    match = allocate(allocator_url, namespace)
    set_state(api, namespace, min(before - {match}), "Shutdown")
    scale(api, namespace, 6)
    eventually(lambda: ready_images(api, namespace) == [OLD] * 5)
    assert len(api.list(GAMESERVER_SETS, namespace)) == 1

    set_registry(api, nodes)
    wait_released(api, namespace, [NEW] * 5)
    assert state_now(api, namespace, match) == "Allocated"


def test_a_cordoned_node_and_one_that_never_finishes_are_left_out(api, namespace, nodes):
    fleet_on(api, namespace, nodes, [1, 1, 1])
    set_registry(api, nodes[1:], slow=NEW)
    release(api, namespace, NEW, deadline="2")
    late = f"still pulling on {nodes[1]}, {nodes[2]}"
    eventually(lambda: late in (condition(api, namespace, "Stalled") or {}).get("message", ""))

    api.patch(NODES, None, nodes[2], {"spec": {"unschedulable": True}})
    (event,) = eventually(lambda: api.list(EVENTS, namespace, fields="reason=PullEnded"))
    assert event["message"].endswith(f"left out: {nodes[1]}")
    eventually(lambda: NEW in map(image_of, servers_of(api, namespace, "arena")))
    eventually(lambda: not pulling_pods(api, namespace))


def test_the_pods_go_with_a_rollback_a_corrected_image_and_the_fleet(api, namespace, nodes):
    def fail_a_release():
        release(api, namespace, NEW)
        eventually(lambda: condition(api, namespace, "Stalled"))
        assert pulling_pods(api, namespace)

    before = fleet_on(api, namespace, nodes, [2, 0, 0])
    set_registry(api, nodes, missing=NEW)
    fail_a_release()
    release(api, namespace, OLD)
    wait_released(api, namespace, [OLD] * 2)
    assert set(map(name_of, servers_of(api, namespace, "arena"))) == set(map(name_of, before))

    fail_a_release()
    release(api, namespace, "example.com/arena:3")
    wait_released(api, namespace, ["example.com/arena:3"] * 2)

    fail_a_release()
    api.delete(FLEETS, namespace, "arena")
    eventually(lambda: not pulling_pods(api, namespace) and not api.get(FLEETS, namespace, "arena"))


@pytest.mark.exclusive
def test_a_new_controller_carries_on_where_the_pull_stood(api, namespace, nodes, faults):
    def pulled():
        return dig(api.get(FLEETS, namespace, "arena"), "status", "prePull", "pulled")

    before = set(map(name_of, fleet_on(api, namespace, nodes, [1, 1, 1])))
    set_registry(api, nodes[1:], slow=NEW)
    release(api, namespace, NEW, strategy={"type": "Recreate"})
    eventually(lambda: pulled() == nodes[:1] and pulling_pods(api, namespace).keys() == set(nodes[1:]))
    last = pulling_pods(api, namespace)[nodes[2]]["metadata"]["uid"]

    faults.kill("controller")
    # A second pull on the first node would now leave a Pod there.
    set_registry(api, nodes[:1], slow=NEW)
    set_registry(api, nodes[1:2])
    faults.start("controller")
    eventually(lambda: pulled() == nodes[:2] and len(pulling_pods(api, namespace)) == 1, 60)
    assert pulling_pods(api, namespace)[nodes[2]]["metadata"]["uid"] == last
    assert set(map(name_of, servers_of(api, namespace, "arena", "Ready"))) == before

    set_registry(api, nodes)
    wait_released(api, namespace, [NEW] * 3)
