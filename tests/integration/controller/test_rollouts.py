from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVER_SETS
from tests.support.clusters.nodes import on_private_nodes, private_nodes
from tests.support.fleets import fleet, servers_of
from tests.support.servers import allocate, condition, scale, set_state, state_now
from tests.support.waiting import eventually

OLD, NEW = "example.com/arena:1", "example.com/arena:2"


def roll_to(api, namespace, manifest):
    template = manifest["spec"]["template"]
    template["spec"]["template"].setdefault("metadata", None)
    api.patch(FLEETS, namespace, "arena", {"spec": {"template": template}})


def ready_images(api, namespace):
    ready = servers_of(api, namespace, "arena", "Ready")
    return [server["spec"]["template"]["spec"]["containers"][0]["image"] for server in ready]


def wait_complete(api, namespace):
    eventually(lambda: condition(api, namespace, "Progressing", "False"), 90)


def test_a_build_that_never_turns_ready_leaves_the_floor_and_says_why(api, namespace, make_fleet):
    make_fleet(replicas=8)
    api.patch(FLEETS, namespace, "arena", {"metadata": {"annotations": {"muster/progress-deadline-seconds": "4"}}})
    roll_to(api, namespace, fleet(image=NEW, simulate="never"))

    def stalled():
        if (ready := ready_images(api, namespace)).count(OLD) < 6:
            raise RuntimeError(f"below the floor: {ready}")
        assert "has not called Ready" in (condition(api, namespace, "Stalled") or {}).get("message", "")
        return True

    eventually(stalled, 60)
    assert condition(api, namespace, "Available")
    assert len(servers_of(api, namespace, "arena")) <= 10
    roll_to(api, namespace, fleet(image=OLD))
    wait_complete(api, namespace)
    assert ready_images(api, namespace) == [OLD] * 8


def test_scaling_down_and_up_in_mid_rollout_with_matches_running(api, namespace, make_fleet, allocator_url):
    make_fleet(replicas=10)
    matches = [allocate(allocator_url, namespace) for _ in range(5)]
    roll_to(api, namespace, fleet(image=NEW, simulate="slow", simulate_seconds=1))
    eventually(lambda: NEW in ready_images(api, namespace))
    scale(api, namespace, 2)
    eventually(lambda: not ready_images(api, namespace))
    scale(api, namespace, 10)
    wait_complete(api, namespace)
    assert ready_images(api, namespace) == [NEW] * 5
    assert api.get(FLEETS, namespace, "arena")["status"]["updatedReplicas"] == 5
    assert [state_now(api, namespace, name) for name in matches] == ["Allocated"] * 5

    for name in matches:
        set_state(api, namespace, name, "Shutdown")
    eventually(lambda: ready_images(api, namespace) == [NEW] * 10 and len(api.list(GAMESERVER_SETS, namespace)) == 1)


def test_nodes_full_of_a_broken_build_recover_when_it_is_corrected(api, namespace):
    with private_nodes(api, namespace, 1, pods=4):
        api.create(FLEETS, namespace, on_private_nodes(fleet(replicas=4, simulate="never"), namespace))
        eventually(lambda: len(servers_of(api, namespace, "arena", "Scheduled")) == 4)
        roll_to(api, namespace, on_private_nodes(fleet(image=NEW), namespace))
        wait_complete(api, namespace)
        assert ready_images(api, namespace) == [NEW] * 4


def test_recreate_replaces_idle_servers_at_once_and_spares_the_match(api, namespace, make_fleet, allocator_url):
    make_fleet(replicas=3)
    match = allocate(allocator_url, namespace)
    api.patch(FLEETS, namespace, "arena", {"spec": {"strategy": {"type": "Recreate"}}})
    roll_to(api, namespace, fleet(image=NEW, simulate="never"))
    eventually(lambda: len(servers_of(api, namespace, "arena", "Scheduled")) == 2 and not ready_images(api, namespace))
    assert [name_of(server) for server in servers_of(api, namespace, "arena", "Allocated")] == [match]
