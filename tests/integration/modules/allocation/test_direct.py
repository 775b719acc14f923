import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.choosing.candidates import Candidates
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import parse_request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_ids import request_label
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import labels_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    GAMESERVERS,
    LEASES,
    NODES,
    PODS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import node_of
from tests.support.clusters.relay import HANG_UP, at_write, lose_reply
from tests.support.fleets import servers_of
from tests.support.modules import task
from tests.support.waiting import eventually

ARENA = {"agones.dev/fleet": "arena"}


@pytest.fixture
def in_matches(api, namespace):
    return lambda: sorted(map(name_of, servers_of(api, namespace, "arena", "Allocated")))


def names(result):
    return sorted(server["name"] for server in result["gameservers"])


def target(call):
    return call.path.partition("?")[0].rpartition("/")[2]


def three_at_once(run, before_call=lambda _call: None, **options):
    """The results of three runs, none of which writes until all have chosen."""
    all_have_chosen = threading.Barrier(3, timeout=60)

    def one_run(_):
        waited = []

        def in_step(call):
            if call.is_write and not waited:
                waited.append(all_have_chosen.wait())
            before_call(call)
            return call.forward()

        return run("allocation", fleet="arena", scheduling="Distributed", intercept=in_step, **options)

    with ThreadPoolExecutor(3) as threads:
        return list(threads.map(one_run, range(3)))


def test_a_request_id_gives_the_same_servers_again(play, api, namespace, make_fleet, in_matches):
    make_fleet(replicas=3)
    request = {"fleet": "arena", "count": 2, "request_id": "final", "metadata": {"labels": {"round": 7}}}
    request["pod_metadata"] = {"labels": {"map": "harbour"}}
    results = play(
        planned=task("allocation", check=True, **request),
        before=task("gameserver_info", states=["Allocated"]),
        first=task("allocation", **request),
        again=task("allocation", **request),
        other=task("allocation", may_fail=True, fleet="arena", request_id="final"),
        too_many=task("allocation", may_fail=True, fleet="arena", count=2),
    )
    assert [name for name, result in results.items() if result["changed"]] == ["planned", "first"]
    assert results["before"]["count"] == 0
    assert results["first"]["gameservers"] == results["again"]["gameservers"]
    assert names(results["first"]) == in_matches()
    assert len(in_matches()) == 2
    got = results["first"]["gameserver"]
    status = api.get(GAMESERVERS, namespace, got["name"])["status"]
    assert (got["address"], got["port"], got["labels"]["round"]) == (status["address"], status["ports"][0]["port"], "7")
    assert labels_of(api.get(PODS, namespace, got["name"]))["map"] == "harbour"
    assert results["other"]["msg"].startswith("request_id: 'final' was already used")
    assert (results["too_many"]["outcome"], results["too_many"]["gameservers"]) == ("UnAllocated", [])


def test_bad_metadata_consumes_nothing(run, make_fleet, in_matches):
    make_fleet(replicas=1)
    assert run("allocation", fleet="arena", metadata={"labels": {"pri$e": "1"}})["msg"].startswith("metadata.labels: ")
    assert "no fleet named arenna" in run("allocation", fleet="arenna")["msg"]
    assert in_matches() == []


def test_a_manifest_is_the_same_request_as_its_options(run, make_fleet, in_matches, tmp_path):
    make_fleet()
    spec = {"requestId": "final", "selectors": [{"matchLabels": ARENA}], "metadata": {"labels": {"round": 7}}}
    manifest = {"apiVersion": "allocation.agones.dev/v1", "kind": "GameServerAllocation", "spec": spec}
    (tmp_path / "final.json").write_text(json.dumps(manifest), encoding="utf-16")
    first = run("allocation", src=str(tmp_path / "final.json"))
    assert (first["changed"], names(first), first["gameserver"]["labels"]["round"]) == (True, in_matches(), "7")
    again = run("allocation", fleet="arena", request_id="final", metadata=spec["metadata"])
    assert (again["changed"], names(again)) == (False, in_matches())
    assert run("allocation", definition=manifest, request_id="replay")["changed"]
    assert len(in_matches()) == 2


def test_rooms_fill_one_server_before_the_next(run, make_fleet):
    make_fleet(counters={"rooms": {"capacity": 2}}, lists={"players": {"capacity": 4}})
    selectors = [{"match_labels": ARENA, "game_server_state": "Allocated"}, {"matchLabels": ARENA}]
    request = {"selectors": selectors, "counters": {"rooms": {"action": "Increment", "amount": 1}}}
    first = run("allocation", lists={"players": {"add_values": [1001]}}, **request)["gameserver"]
    # The second increment lands and its reply is lost: it must not be made twice.
    second = run("allocation", intercept=at_write(GAMESERVERS, lose_reply), **request)["gameserver"]
    third = run("allocation", **request)["gameserver"]
    assert first["name"] == second["name"] != third["name"]
    assert [server["counters"]["rooms"]["count"] for server in (first, second, third)] == [1, 2, 1]
    assert second["lists"]["players"]["values"] == ["1001"]


def test_an_outage_after_the_write_names_the_id_that_recovers_the_server(run, make_fleet, in_matches):
    make_fleet()
    down = threading.Event()

    def outage(call):
        answer = HANG_UP if down.is_set() else call.forward()
        if call.is_write:
            down.set()
        return HANG_UP if down.is_set() else answer

    cut_short = run("allocation", fleet="arena", request_retries=1, intercept=outage)
    assert cut_short["failed"]
    assert f"request_id={cut_short['request_id']}" in cut_short["msg"]
    recovered = run("allocation", fleet="arena", request_id=cut_short["request_id"])
    assert (recovered["changed"], names(recovered)) == (False, in_matches())


def test_servers_taken_before_a_shortage_are_returned(run, make_fleet, start_match, in_matches):
    servers = {name_of(server): server for server in make_fleet()}

    def rival_first(call):
        start_match(servers.pop(target(call)))
        return call.forward()

    result = run("allocation", fleet="arena", count=2, intercept=at_write(GAMESERVERS, rival_first, number=2))
    assert (result["failed"], result["changed"], result["outcome"]) == (True, True, "UnAllocated")
    assert names(result) == list(servers)
    assert len(in_matches()) == 2


def test_an_outage_among_parallel_writes_loses_no_server(run, make_fleet, in_matches):
    make_fleet(replicas=12)
    lock, written = threading.Lock(), []

    def outage(call):
        with lock:
            if len(written) == 5:
                return HANG_UP
            answer = call.forward()
            if call.is_write and "/gameservers/" in call.path:
                written.append(target(call))
            return HANG_UP if len(written) == 5 else answer

    request = {"fleet": "arena", "count": 10, "request_id": "cup"}
    cut_short = run("allocation", request_retries=0, intercept=outage, **request)
    assert (cut_short["failed"], cut_short["changed"]) == (True, True)
    assert "request_id=cup" in cut_short["msg"]
    assert names(cut_short) == sorted(written[:4])
    recovered = names(run("allocation", **request))
    assert recovered == in_matches()
    assert len(recovered) == 10
    assert set(written) < set(recovered)


def test_simultaneous_runs_with_one_id_and_a_count_get_the_same_servers(run, make_fleet, in_matches):
    make_fleet(replicas=16)
    results = three_at_once(run, count=8, request_id="cup")
    assert len(in_matches()) == 8
    assert [names(result) for result in results] == [in_matches()] * 3


def test_a_shared_server_that_a_rival_run_took_for_a_later_number_is_not_taken_again(run, api, namespace, make_fleet):
    make_fleet(replicas=4)
    writes = {}

    def rival_takes_the_second_choice_for_the_third():
        patch = json.loads(writes[3].body)
        del patch["metadata"]["resourceVersion"]
        api.patch(GAMESERVERS, namespace, target(writes[2]), patch)

    both_are_sent = threading.Barrier(2, rival_takes_the_second_choice_for_the_third, timeout=60)

    def rival_first(call):
        for number in {2, 3} - writes.keys():
            if "/gameservers/" in call.path and request_label(f"cup [{number}]").encode() in call.body:
                writes[number] = call
                both_are_sent.wait()
                return 409, b'{"kind": "Status", "reason": "Conflict", "code": 409}'
        return call.forward()

    selectors = [{"match_labels": ARENA, "game_server_state": state} for state in ("Allocated", "Ready")]
    result = run("allocation", selectors=selectors, count=3, request_id="cup", intercept=rival_first)
    assert len(writes) == 2
    assert len(set(names(result))) == 3


def test_it_gets_ahead_of_a_rival_that_always_takes_the_best_server_first(run, api, namespace, make_fleet, start_match):
    make_fleet(replicas=12)
    request = parse_request({"selectors": [{"matchLabels": ARENA}]}, namespace)
    rivals = []

    def rival_first(call):
        if call.is_write:
            best = Candidates(api.list(GAMESERVERS, namespace)).choose(request, random.Random(0))
            rivals.append(name_of(start_match(best)))
        return call.forward()

    result = run("allocation", fleet="arena", intercept=rival_first)
    assert len(rivals) > 1, "the first attempt should have met the rival"
    assert result["gameserver"]["name"] not in rivals


@pytest.mark.parametrize("claimed_server_is_lost", [False, True])
def test_simultaneous_runs_with_one_id_get_one_server(
    run, api, namespace, make_fleet, start_match, in_matches, claimed_server_is_lost
):
    servers = {name_of(server): server for server in make_fleet(replicas=6)}
    lock, stolen = threading.Lock(), []

    def rival_first(call):
        with lock:
            if claimed_server_is_lost and call.is_write and "/gameservers/" in call.path and not stolen:
                stolen.append(name_of(start_match(servers[target(call)])))

    results = three_at_once(run, rival_first, request_id="final")
    (name,) = {result["gameserver"]["name"] for result in results}
    assert sum(result["changed"] for result in results) == 1
    assert in_matches() == sorted([name, *stolen])
    (lease,) = api.list(LEASES, namespace)
    assert lease["metadata"]["ownerReferences"][0]["name"] == name


def test_the_claim_of_a_run_that_died_is_completed_by_the_next(run, api, namespace, make_fleet, in_matches):
    make_fleet(replicas=4)
    request = {"fleet": "arena", "request_id": "final", "scheduling": "Distributed"}
    assert run("allocation", request_retries=0, intercept=at_write(GAMESERVERS, lambda _: HANG_UP), **request)["failed"]
    (lease,) = api.list(LEASES, namespace)
    claimed = json.loads(lease["metadata"]["annotations"]["muster/claim"])["server"]
    assert names(run("allocation", **request)) == in_matches() == [claimed]


def test_rights_to_game_servers_are_enough(run, api, namespace, make_fleet, agones_only):
    make_fleet()
    request = {"fleet": "arena", "request_id": "final", "pod_metadata": {"labels": {"map": "harbour"}}} | agones_only
    first, again = run("allocation", **request), run("allocation", **request)
    assert (first["changed"], again["changed"], names(again)) == (True, False, names(first))
    assert "may get different servers" in first["warnings"]
    assert "pod_metadata is stored" in first["warnings"]


@pytest.mark.exclusive
def test_a_server_on_a_cordoned_node_is_not_handed_out(run, api, make_fleet):
    (server,) = make_fleet(replicas=1)
    api.patch(NODES, None, node_of(server), {"spec": {"unschedulable": True}})
    try:
        result = run("allocation", fleet="arena", check=True)
        assert node_of(server) not in [offered["node_name"] for offered in result["gameservers"]]
    finally:
        api.patch(NODES, None, node_of(server), {"spec": {"unschedulable": None}})
    eventually(lambda: run("allocation", fleet="arena")["changed"])


def test_a_repeat_removes_the_mark_of_an_undelivered_server(run, api, namespace, make_fleet):
    make_fleet(replicas=1)
    (name,) = names(run("allocation", fleet="arena", request_id="one"))
    api.patch(GAMESERVERS, namespace, name, {"metadata": {"labels": {"muster/undelivered": "true"}}})
    assert [run("allocation", fleet="arena", request_id="one")["changed"] for _ in range(2)] == [True, False]
    assert "muster/undelivered" not in labels_of(api.get(GAMESERVERS, namespace, name))
