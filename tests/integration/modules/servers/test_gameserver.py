import pytest
import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import key_of, labels_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import is_in_use, state_of
from tests.support.clusters.relay import at_write, lose_reply
from tests.support.fleets import gameserver
from tests.support.modules import task

PORTS = [{"name": "game", "containerPort": 7654, "protocol": "TCPUDP"}, {"name": "voice", "portPolicy": "Passthrough"}]


def test_a_server_from_creation_to_removal(play):
    manifest = gameserver(ports=PORTS, counters={"rooms": {"count": 1}})
    results = play(
        planned=task("gameserver", check=True, definition=manifest),
        created=task("gameserver", definition=manifest, wait=True),
        again=task("gameserver", definition=manifest),
        labelled=task("gameserver", name="solo", labels={"round": 3}),
        respecified=task("gameserver", may_fail=True, definition=gameserver(ports=PORTS, image="example.com/arena:2")),
        removed=task("gameserver", name="solo", state="absent", wait=True),
        removed_again=task("gameserver", name="solo", state="absent"),
        left=task("gameserver_info"),
    )
    assert [name for name, result in results.items() if result["changed"]] == [
        *("planned", "created", "labelled", "removed")
    ]
    assert state_of(results["created"]["gameserver"]) == "Ready"
    assert labels_of(results["labelled"]["gameserver"]) == {"round": "3"}
    assert "whose Pod is never rebuilt" in results["respecified"]["msg"]
    assert results["left"]["gameservers"] == []


def test_an_exported_match_gives_a_fresh_server(run, make_fleet, start_match):
    exported = yaml.safe_dump(start_match(make_fleet(replicas=1)[0]))
    assert not run("gameserver", definition=exported)["changed"]
    copy = run("gameserver", definition=exported, name="copy", wait=True)["gameserver"]
    assert (state_of(copy), labels_of(copy), copy["metadata"].get("ownerReferences")) == ("Ready", {}, None)


@pytest.mark.simulated
def test_waiting_for_a_server_that_crashes_fails_early(run):
    result = run("gameserver", definition=gameserver(simulate="crash"), wait=True)
    assert (result["changed"], result["failed"]) == (True, True)
    assert "Unhealthy" in result["blockers"][0]


def test_a_match_is_refused_by_name_spared_by_selector_and_ended_by_force(run, api, make_fleet, start_match):
    busy, idle = make_fleet(labels={"map": "harbour"})
    start_match(busy)
    refused = run("gameserver", name=name_of(busy), state="absent")
    assert (refused["failed"], refused["changed"]) == (True, False)
    assert "force" in refused["msg"]
    assert not run("gameserver", selector="map in (desert,forest)", state="absent")["changed"]

    swept = run("gameserver", selector={"map": "harbour"}, fleet="arena", state="absent")
    assert [[server["name"] for server in swept[key]] for key in ("retired", "spared")] == [
        *([name_of(idle)], [name_of(busy)])
    ]
    assert is_in_use(api.get(GAMESERVERS, *key_of(busy)))
    assert run("gameserver", name=name_of(busy), state="absent", force=True, wait=True)["changed"]
    assert api.get(GAMESERVERS, *key_of(busy)) is None


def test_removal_loses_to_an_allocation_between_its_read_and_its_write(run, api, make_fleet, start_match):
    (server,) = make_fleet(replicas=1)

    def allocate_first(call):
        start_match(server)
        return call.forward()

    result = run("gameserver", name=name_of(server), state="absent", intercept=at_write(GAMESERVERS, allocate_first))
    assert (result["failed"], result["retired"], result["spared"][0]["state"]) == (True, [], "Allocated")
    assert is_in_use(api.get(GAMESERVERS, *key_of(server)))


def test_a_shutdown_whose_reply_is_lost_still_counts(run, make_fleet):
    (server,) = make_fleet(replicas=1)
    result = run("gameserver", name=name_of(server), state="absent", intercept=at_write(GAMESERVERS, lose_reply))
    assert (result["changed"], result["failed"]) == (True, False)


@pytest.mark.needs_muster("Agones' CRD drops unknown status fields")
def test_an_unknown_status_field_survives_allocation_labelling_and_shutdown(run, api, make_fleet):
    (server,) = make_fleet(replicas=1)
    # The extra finalizer keeps the object readable after its shutdown.
    finalizers = [*server["metadata"]["finalizers"], "example.com/hold"]
    api.patch(GAMESERVERS, *key_of(server), {"metadata": {"finalizers": finalizers}, "status": {"future": {"a": 1}}})
    try:
        for module, args in (
            ("allocation", {"fleet": "arena"}),
            ("gameserver", {"name": name_of(server), "labels": {"round": "2"}}),
            ("gameserver", {"name": name_of(server), "state": "absent", "force": True}),
        ):
            assert run(module, **args)["changed"]
            assert api.get(GAMESERVERS, *key_of(server))["status"]["future"] == {"a": 1}
    finally:
        api.patch(GAMESERVERS, *key_of(server), {"metadata": {"finalizers": None}})
