import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import labels_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS, PODS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import state_of
from tests.support.clusters.relay import at_write, lose_reply
from tests.support.fleets import servers_of

ROOM = {"counters": {"rooms": {"capacity": 5}}, "lists": {"players": {"capacity": 2, "values": ["a", "b"]}}}


def test_check_mode_then_a_change_then_none(api, namespace, make_fleet, run):
    before = make_fleet(replicas=2, **ROOM)
    args = {
        "fleet": "arena",
        "labels": {"round": 2},
        "annotations": {"agones.dev/sdk-note": "soon"},
        "counters": {"rooms": {"count": 3}},
        "lists": {"players": {"delete_values": ["a"], "add_values": ["c"]}},
        "state": "Reserved",
        "reserve_seconds": 600,
    }
    assert run("gameserver_patch", check=True, **args)["patched"] == list(map(name_of, before))
    assert servers_of(api, namespace, "arena") == before

    result = run("gameserver_patch", **args)
    assert (result["changed"], result["diff"][0]["after"]["state"]) == (True, "Reserved")
    after = servers_of(api, namespace, "arena", "Reserved")
    assert [server["status"]["lists"]["players"]["values"] for server in after] == [["b", "c"]] * 2
    assert (labels_of(after[0])["round"], after[0]["status"]["counters"]["rooms"]["count"]) == ("2", 3)
    assert not run("gameserver_patch", **args)["changed"]
    assert servers_of(api, namespace, "arena") == after

    # The second server has no room for it, so the first is not written either.
    api.patch(GAMESERVERS, namespace, name_of(after[1]), {"status": {"counters": {"rooms": {"capacity": 3}}}})
    refused = run("gameserver_patch", fleet="arena", counters={"rooms": {"count": 4}})
    assert (refused["failed"], refused["changed"]) == (True, False)
    assert refused["msg"].startswith(f"GameServer {name_of(after[1])}: out of range")
    assert servers_of(api, namespace, "arena")[0] == after[0]


def test_other_writers_and_lost_replies(api, namespace, make_fleet, run):
    (server,) = make_fleet(replicas=1, lists={"players": {}})
    name, version = name_of(server), server["metadata"]["resourceVersion"]

    def join_first(call):
        api.patch(GAMESERVERS, namespace, name, {"status": {"lists": {"players": {"values": ["rival"]}}}})
        return call.forward()

    args = {"name": name, "lists": {"players": {"add_values": ["ours"]}}}
    (after,) = run("gameserver_patch", intercept=at_write(GAMESERVERS, join_first), **args)["gameservers"]
    assert after["status"]["lists"]["players"]["values"] == ["rival", "ours"]

    args = {"name": name, "labels": {"a": "b"}}
    stale = run("gameserver_patch", resource_version=version, **args)
    assert (stale["failed"], stale["resource_version"]) == (True, after["metadata"]["resourceVersion"])
    args["resource_version"] = stale["resource_version"]
    lost = run("gameserver_patch", intercept=at_write(GAMESERVERS, lose_reply), **args)
    assert (lost["failed"], lost["patched"]) == (False, [name])
    again = run("gameserver_patch", **args)
    assert (again["failed"], again["changed"]) == (False, False)
    assert "no GameServer named" in run("gameserver_patch", name="nobody", labels={"a": "b"})["msg"]


def test_a_state_never_ends_a_match_unasked(api, namespace, make_fleet, run, start_match):
    (server,) = make_fleet(replicas=1)
    name = name_of(server)

    def allocate_first(call):
        start_match(server)
        return call.forward()

    raced = run(
        "gameserver_patch", name=name, state="Reserved", force=True, intercept=at_write(GAMESERVERS, allocate_first)
    )
    assert "began while the task ran" in raced["msg"]
    assert "force=true" in run("gameserver_patch", name=name, state="Ready")["msg"]
    spared = run("gameserver_patch", fleet="arena", state="Shutdown")
    assert (spared["changed"], [each["name"] for each in spared["spared"]]) == (False, [name])
    assert state_of(api.get(GAMESERVERS, namespace, name)) == "Allocated"
    assert run("gameserver_patch", name=name, state="Ready", force=True)["changed"]
    assert state_of(api.get(GAMESERVERS, namespace, name)) == "Ready"


@pytest.mark.simulated
def test_the_sidecars_of_a_fleet_and_their_verdicts(api, namespace, make_fleet, run, agones_only):
    old, _ = make_fleet(replicas=2)
    image = [{"op": "replace", "path": "/spec/initContainers/0/image", "value": "example.com/agones-sdk:1.40.0"}]
    api.request("PATCH", PODS.path(namespace, name_of(old)), image, content_type="application/json-patch+json")

    result = run("sdk_compatibility_info", target_version="1.60.0", methods=["Ready", "GetList"])
    (fleet,) = result["fleets"]
    assert [(each["version"], each["servers"], each["keeps_unknown_fields"]) for each in fleet["sidecars"]] == [
        ("1.40", 1, False),
        ("1.60", 1, True),
    ]
    assert [each["verdict"] for each in fleet["methods"]] == ["at_risk", "broken"]
    assert (result["verdict"], fleet["sdk_version"]) == ("broken", "1.40")

    blind = run("sdk_compatibility_info", target_version="1.60", sdk_version="1.55", **agones_only)
    assert (blind["verdict"], len(blind["methods"])) == ("guaranteed", 15)
    assert [(each["image"], each["servers"]) for each in blind["fleets"][0]["sidecars"]] == [(None, 2)]
    assert "cannot list Pods" in blind["warnings"]
