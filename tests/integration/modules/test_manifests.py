"""The manifests module: files and folders of several kinds, and pruning."""

import json
import secrets

import pytest
import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    dig,
    is_deleting,
    key_of,
    labels_of,
    name_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    ALLOCATION_POLICIES,
    FLEET_AUTOSCALERS,
    FLEETS,
    GAMESERVERS,
    NAMESPACES,
)
from tests.support.clusters.rights import grant
from tests.support.fleets import fleet, gameserver, servers_of, wait_ready
from tests.support.waiting import eventually

MAPS = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "maps"}}
POLICY = {
    "apiVersion": ALLOCATION_POLICIES.api_version,
    "kind": ALLOCATION_POLICIES.kind,
    "metadata": {"name": "here"},
    "spec": {"priority": 1, "weight": 1, "connectionInfo": {"clusterName": "here", "namespace": "default"}},
}


def scaler(name="arena", of=None, size=2):
    policy = {"type": "Buffer", "buffer": {"bufferSize": size, "maxReplicas": 9}}
    spec = {"fleetName": of or name, "policy": policy}
    return {
        "apiVersion": FLEET_AUTOSCALERS.api_version,
        "kind": "FleetAutoscaler",
        "metadata": {"name": name},
        "spec": spec,
    }


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "fleets").mkdir()
    return tmp_path / "fleets"


@pytest.fixture
def save(folder):
    def save(**files):
        for name, documents in files.items():
            (folder / f"{name}.yml").write_text(yaml.safe_dump_all(documents))

    return save


@pytest.fixture
def follow(run, folder):
    return lambda **options: run("manifests", **{"src": str(folder), "label": "games", "prune": True} | options)


@pytest.fixture
def stored(api, namespace):
    def stored(resource=FLEETS, namespace=namespace):
        return [name_of(each) for each in api.list(resource, namespace) if not is_deleting(each)]

    return stored


def titles(objects):
    return [f"{each['kind']} {each['name']}" for each in objects]


def test_a_fleet_and_its_autoscaler_in_one_file_take_one_task(run, api, namespace, save, folder, stored):
    save(arena=[scaler(size=3), fleet(replicas=1)])
    args = {"src": str(folder / "arena.yml"), "wait": True}
    predicted = run("manifests", check=True, **args)
    assert (predicted["changed"], stored(), stored(FLEET_AUTOSCALERS)) == (True, [], [])

    result = run("manifests", **args)
    assert (result["failed"], result["warnings"]) == (False, "[]")
    assert len(servers_of(api, namespace, "arena", "Ready")) == 3
    headers = [f"Fleet {namespace}/arena", f"FleetAutoscaler {namespace}/arena"]
    assert [each["after_header"] for each in result["diff"]] == headers
    assert result["objects"] == predicted["objects"]

    again = run("manifests", **args)
    assert (again["changed"], again["diff"], again["autoscaled"][0]["replicas"]) == (False, [], 3)
    assert "use muster.agones.manifests" in run("fleet", src=args["src"])["warnings"]


def test_a_folder_is_written_in_a_safe_order_and_the_rest_is_named(run, save, folder, tmp_path):
    exported = gameserver("of-a-set")
    exported["metadata"]["ownerReferences"] = [{"kind": "GameServerSet", "name": "arena-x"}]
    allocation = {"apiVersion": "allocation.agones.dev/v1", "kind": "GameServerAllocation"}
    save(a=[POLICY, MAPS, allocation], b=[gameserver(), scaler(), exported])
    (folder / "README.md").write_text("Our fleets: all of them: here")
    (folder / ".#a.yml").symlink_to("an editor's lock")
    (tmp_path / "arena.txt").write_text(json.dumps(fleet()))
    written = []

    def record(call):
        if call.method == "POST" and "dryRun" not in call.path and "agones.dev" in call.path:
            written.append(call.path.partition("?")[0].rpartition("/")[2])
        return call.forward()

    result = run("manifests", src=[str(folder), str(tmp_path / "arena.txt")], intercept=record)
    assert written == ["fleets", "fleetautoscalers", "gameservers", "gameserverallocationpolicies"], result
    assert titles(result["left_alone"]) == ["ConfigMap maps", "GameServerAllocation ", "GameServer of-a-set"]
    assert "ConfigMap maps" in result["warnings"]
    assert result["unread"] == [str(folder / "README.md")]
    assert not run("manifests", src=[str(folder), str(tmp_path / "arena.txt")])["changed"]


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        (POLICY | {"spec": POLICY["spec"] | {"wieght": 1}}, "did you mean 'weight'"),
        (gameserver(image=" "), "containers[0].image"),
        (fleet("lobby") | {"kind": "Flet"}, "did you mean 'Fleet'"),
        (fleet("lobby") | {"apiVersion": "agones.io/v1"}, "apiVersion: must be agones.dev/v1"),
        ({"replicas": 3}, "kind: is required"),
        (fleet("new", 1), "described in another way in"),
    ],
)
def test_a_mistake_in_the_last_file_changes_nothing(follow, save, stored, last, cause):
    save(a=[fleet("old", 0), scaler("old")])
    follow()
    save(a=[fleet("new", 0)], z=[last])
    result = follow()
    assert (result["failed"], result["changed"]) == (True, False)
    assert "z.yml" in result["msg"]
    assert cause in result["msg"]
    assert (stored(), stored(FLEET_AUTOSCALERS)) == (["old"], ["old"])


def test_pruning_spares_matches(follow, api, namespace, save, folder, stored, start_match, is_muster):
    save(arena=[fleet(replicas=0)], lobby=[fleet("lobby"), scaler("lobby")])
    follow(wait=True)
    match = start_match(wait_ready(api, namespace, "lobby", 2)[0])
    (folder / "lobby.yml").unlink()
    assert not follow(prune=False)["changed"]

    predicted = follow(check=True)
    assert (predicted["changed"], stored(), stored(FLEET_AUTOSCALERS)) == (True, ["arena", "lobby"], ["lobby"])
    result = follow(wait=True)
    assert titles(result["pruned"]) == ["FleetAutoscaler lobby", "Fleet lobby"]
    assert (result["changed"], result["pruned"]) == (True, predicted["pruned"])
    assert result["pruned"][1]["deleted"] == is_muster
    assert [each["name"] for each in result["spared"]] == [name_of(match)]
    eventually(lambda: list(map(name_of, servers_of(api, namespace, "lobby"))) == [name_of(match)])
    assert not follow()["changed"]
    assert dig(api.get(GAMESERVERS, *key_of(match)), "status", "state") == "Allocated"

    api.patch(GAMESERVERS, *key_of(match), {"status": {"state": "Shutdown"}})
    eventually(lambda: not follow()["failed"] and api.get(FLEETS, namespace, "lobby") is None)


def test_only_its_own_label_in_its_own_namespaces_is_pruned(follow, run, api, namespace, save, stored):
    other = api.create(NAMESPACES, None, {"metadata": {"name": f"test-{secrets.token_hex(4)}"}})["metadata"]["name"]
    try:
        save(a=[fleet("theirs", 0)])
        follow(label="others")
        follow(namespace=other)
        save(a=[fleet("old", 0), gameserver(), POLICY])
        follow()
        copy = api.get(FLEETS, namespace, "old")
        assert labels_of(copy)["muster/manifests"] == "games"
        run("fleet", definition=copy, name="copy")
        save(a=[fleet("new", 0)])
        assert titles(follow()["pruned"]) == ["Fleet old"]
        assert (stored(), stored(FLEETS, other)) == (["copy", "new", "theirs"], ["theirs"])
        assert (stored(GAMESERVERS), stored(ALLOCATION_POLICIES)) == (["solo"], ["here"])
    finally:
        api.discard_namespace(other)


def test_nothing_is_pruned_by_accident(follow, save, folder, tmp_path, stored):
    save(arena=[fleet(replicas=0)], lobby=[fleet("lobby", 0)])
    follow()
    (empty := tmp_path / "empty").mkdir()
    (tmp_path / "maps.yml").write_text(yaml.safe_dump(MAPS))

    def refusal(**options):
        result = follow(**options)
        assert (result["failed"], result["changed"], stored()) == (True, False, ["arena", "lobby"])
        return result["msg"]

    arena = str(folder / "arena.yml")
    assert "no file or folder is named" in refusal(src=[arena, f"{folder}z"])
    assert "has no .yml" in refusal(src=[arena, str(empty)])
    assert "has an empty path" in refusal(src=[arena, ""])
    assert "src: is empty" in refusal(src=[])
    assert "holds no Agones object" in refusal(src=str(tmp_path / "maps.yml"))
    (tmp_path / "policy.yml").write_text(yaml.safe_dump(POLICY))
    assert "src has no Fleet at all" in refusal(src=str(tmp_path / "policy.yml"))
    assert "prune: needs a label" in refusal(src=arena, label=None)
    assert "label: is empty" in refusal(src=arena, label="")
    assert "label: value" in refusal(src=arena, label="games,x!=y")

    for text in ("", "null", "---", '{"kind": "List", "items": []}', "{kind: Flet, metadata: {name: lobby}}"):
        (folder / "lobby.yml").write_text(text)
        assert "would remove lobby, but" in refusal(), text
    (folder / "lobby.yml").write_text(yaml.safe_dump(fleet("lobby", 0)) + yaml.safe_dump(fleet("joined", 0)))
    assert "is given twice" in refusal()
    save(lobby=[scaler("lobby")])
    assert "but its FleetAutoscaler lobby has not" in refusal()
    save(lobby=[fleet("lobby", 0)])
    (folder / "old").mkdir()
    (folder / "lobby.yml").rename(folder / "old/lobby.yml")
    assert "subfolder" in refusal()
    assert not follow(src=[str(folder), str(folder / "old")])["changed"]
    (folder / "lobby.yml").symlink_to("gone.yml")
    assert "lobby.yml is not a file" in refusal()


def test_a_missing_right_to_prune_shows_before_the_first_write(follow, api, namespace, save, stored):
    save(a=[fleet("old", 0)])
    follow()
    for group in ("agones.dev", "autoscaling.agones.dev"):
        for verb in ("get", "list", "create", "patch"):
            grant(api, namespace, "writer", group=group, resource="*", verb=verb)
    save(a=[fleet("new", 0)])
    assert "cannot delete" in follow(impersonate_user="writer")["msg"]
    assert stored() == ["old"]


def test_a_fleet_gets_its_size_in_the_run_that_takes_its_autoscaler_away(follow, api, namespace, save):
    save(a=[fleet(replicas=1), fleet("lobby", 1), scaler("first", "arena")])
    follow(wait=True)
    save(a=[fleet(replicas=1), fleet("lobby", 1), scaler("renamed", "arena")])
    for check in (True, False):
        result = follow(check=check)
        assert (titles(result["pruned"]), result["warnings"]) == (["FleetAutoscaler first"], "[]")
        assert api.get(FLEETS, namespace, "arena")["spec"]["replicas"] == 2
    save(a=[fleet(replicas=1), fleet("lobby", 1)])
    assert follow()["autoscaled"] == []
    assert api.get(FLEETS, namespace, "arena")["spec"]["replicas"] == 1


def test_a_failed_wait_rolls_back_and_prunes_nothing(follow, api, namespace, save, stored):
    save(a=[fleet(replicas=1), fleet("old", 1), scaler("old")])
    before = follow(wait=True) and api.get(FLEETS, namespace, "arena")
    save(a=[fleet(replicas=1, image="example.com/missing:1", simulate="never")])
    result = follow(wait=True, wait_timeout=2, rollback=True)
    assert (result["failed"], result["changed"], result["rolled_back"], result["pruned"]) == (True, True, ["arena"], [])
    assert (stored(), stored(FLEET_AUTOSCALERS)) == (["arena", "old"], ["old"])
    assert api.get(FLEETS, namespace, "arena")["spec"]["template"] == before["spec"]["template"]


def test_a_fleet_that_another_label_takes_meanwhile_stays(follow, api, namespace, save, stored):
    save(a=[fleet("old", 0)])
    follow()
    save(a=[fleet("new", 0)])

    def take_over(call):
        if call.method == "POST" and "dryRun" not in call.path:
            api.patch(FLEETS, namespace, "old", {"metadata": {"labels": {"muster/manifests": "others"}}})
        return call.forward()

    assert follow(intercept=take_over)["pruned"] == []
    assert stored() == ["new", "old"]
    save(a=[fleet("new", 0), fleet("old", 0)])
    assert "no longer belongs to the label others" in follow()["warnings"]
