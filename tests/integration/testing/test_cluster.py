"""What a user's test can do with `muster_cluster`."""

import json

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from muster.testing import ClusterError, NoServerError
from tests.support.fleets import fleet
from tests.support.servers import allocate


def test_a_manifest_is_applied_here_and_its_servers_are_allocated_once_each(muster_cluster, manifest, api):
    muster_cluster.apply(manifest)
    assert len(muster_cluster.servers("arena", state="Ready")) == 3
    first = muster_cluster.allocate("arena", metadata={"labels": {"mode": "duel"}})
    stored = api.get(GAMESERVERS, muster_cluster.namespace, first.name)["status"]
    assert (first.state, first.address, first.port) == ("Allocated", stored["address"], stored["ports"][0]["port"])
    assert (first.fleet, first.node, first.labels["mode"]) == ("arena", stored["nodeName"], "duel")
    others = {muster_cluster.allocate("arena").name, allocate(muster_cluster.allocator_url, muster_cluster.namespace)}
    assert len(others | {first.name}) == 3
    with pytest.raises(NoServerError):
        muster_cluster.allocate("arena")
    assert muster_cluster.wait_for_fleet("arena", ready=0, allocated=3) in muster_cluster.fleets()


def test_a_test_can_act_as_the_game(muster_cluster, manifest):
    muster_cluster.apply(manifest)
    match = muster_cluster.allocate("arena")
    game = muster_cluster.game(match)
    game.set_label("map", "harbour")
    game.set_annotation("note", "a b")
    game.add_to_counter("rooms", 2)
    game.add_to_list("players", "one")
    game.add_to_list("players", "two")
    game.remove_from_list("players", "one")
    now = muster_cluster.server(match)
    assert (now.labels["agones.dev/sdk-map"], now.annotations["agones.dev/sdk-note"]) == ("harbour", "a b")
    assert (now.counters, now.lists) == ({"rooms": 2}, {"players": ["two"]})
    with pytest.raises(ClusterError, match="out of range"):
        game.add_to_counter("rooms")
    for act, state in ((game.ready, "Ready"), (game.reserve, "Reserved"), (game.allocate, "Allocated")):
        act()
        assert muster_cluster.wait_for_state(match, state).state == state
    assert game.turn_unhealthy().state == "Unhealthy"
    muster_cluster.wait_until_gone(match)
    with pytest.raises(ClusterError, match="There is no server"):
        game.shutdown()


def test_a_wait_that_fails_says_what_it_saw(muster_cluster, manifest, tmp_path):
    muster_cluster.apply(manifest)
    server = muster_cluster.servers()[0]
    with pytest.raises(ClusterError, match=r"for ready=9, and last saw Fleet\(name='arena'"):
        muster_cluster.wait_for_fleet("arena", ready=9, timeout=0)
    with pytest.raises(ClusterError, match=r"for the state Allocated, and last saw .*state='Ready'"):
        muster_cluster.wait_for_state(server, "Allocated", timeout=0)
    with pytest.raises(ClusterError, match="for the server to go"):
        muster_cluster.wait_until_gone(server, timeout=0)
    with pytest.raises(ValueError, match="'ready' is not a server's state"):
        muster_cluster.wait_for_state(server, "ready")
    with pytest.raises(ClusterError, match=r"arean.*arena"):
        muster_cluster.fleet("arean")
    (tmp_path / "broken.json").write_text(json.dumps(fleet("broken", simulate="crash")))
    with pytest.raises(ClusterError, match="simulated crash"):
        muster_cluster.apply(tmp_path / "broken.json")


def test_modules_and_playbooks_work_here_whatever_the_environment_names(
    muster_cluster, manifest, tmp_path, monkeypatch
):
    for name in ("K8S_AUTH_HOST", "K8S_AUTH_PROXY"):
        monkeypatch.setenv(name, "http://127.0.0.1:1")
    for name in ("K8S_AUTH_KUBECONFIG", "KUBECONFIG", "K8S_AUTH_CONTEXT"):
        monkeypatch.setenv(name, str(tmp_path / "missing"))
    muster_cluster.apply(manifest)
    assert muster_cluster.run_module("fleet", name="arena", replicas=1)["changed"]
    assert muster_cluster.fleet("arena").replicas == 1
    with pytest.raises(ClusterError, match="host"):
        muster_cluster.run_module("fleet_info", host="http://127.0.0.1:1")
    with pytest.raises(ClusterError, match="no module named 'internal_uninstall'"):
        muster_cluster.run_module("internal_uninstall")

    task = {"muster.agones.fleet": {"name": "arena", "replicas": "{{ size }}", "annotations": {"note": "{{ note }}"}}}
    (tmp_path / "play.json").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}]))
    assert "changed=1" in muster_cluster.run_playbook(tmp_path / "play.json", size=2, note="{{ 6 * 7 }}")
    scaled = muster_cluster.fleet("arena")
    assert (scaled.replicas, scaled.raw["metadata"]["annotations"]["note"]) == (2, "{{ 6 * 7 }}")
    with pytest.raises(ClusterError, match="'size' is undefined"):
        muster_cluster.run_playbook(tmp_path / "play.json", note="")
