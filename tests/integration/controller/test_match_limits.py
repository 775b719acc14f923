"""The controller ends a match when a limit runs out, and only then."""

import json
import time

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import annotations_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import EVENTS, GAMESERVERS, NODES
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import parse_timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.matches.deadlines import outlook_of
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import allocated_patch
from tests.support.clusters.nodes import fleet_on, private_nodes
from tests.support.fleets import limits, servers_of, wait_ready
from tests.support.modules import run_module
from tests.support.objects import rooms
from tests.support.servers import allocate, change, from_fleet, post, sdk_allocate, state_now, wait_state
from tests.support.services import service
from tests.support.waiting import eventually

# A controller enforces nothing in its first 30 s, nor soon after the API server was slow.
PATIENCE = 150


@pytest.fixture
def endings(sandbox, namespace):
    def read():
        found = run_module("match_info", {"namespace": namespace}, sandbox.kubeconfig)["matches"]
        return {each["server"]: each for each in found if each["state"] == "ended"}

    return read


def set_players(api, namespace, name, count):
    api.patch(GAMESERVERS, namespace, name, {"status": {"counters": rooms(count)}})


def test_only_the_match_that_nobody_claims_is_taken_back(sandbox, api, namespace, make_fleet, allocator_url, endings):
    make_fleet(replicas=6, annotations=limits(claim_seconds=8, players="rooms"), counters=rooms(0))
    by_game = allocate(allocator_url, namespace)
    api.patch(GAMESERVERS, namespace, by_game, {"metadata": {"labels": {"agones.dev/sdk-claimed": "yes"}}})
    by_player = allocate(allocator_url, namespace)
    set_players(api, namespace, by_player, 1)
    set_players(api, namespace, by_player, 0)
    by_matchmaker = allocate(allocator_url, namespace, metadata={"annotations": limits(claimed="true")})
    exempt = allocate(allocator_url, namespace, metadata={"annotations": limits(claim_seconds=0)})
    unused = allocate(allocator_url, namespace, requestId="ticket 1")

    wait_state(api, namespace, unused, None, PATIENCE)
    found = eventually(endings)
    assert list(found) == [unused]
    assert {"reason": "unclaimed", "author": "deadline", "request_id": "ticket 1"}.items() <= found[unused].items()
    assert found[unused]["seconds"] >= 8
    assert set(map(name_of, servers_of(api, namespace, "arena", "Allocated"))) == {
        by_game,
        by_player,
        by_matchmaker,
        exempt,
    }
    [event] = api.list(EVENTS, namespace, fields="reason=MatchEnded")
    assert (event["involvedObject"]["kind"], event["involvedObject"]["name"]) == ("Fleet", "arena")
    [line] = [
        json.loads(each) for each in sandbox.services.log("controller-1").read_text().splitlines() if unused in each
    ]
    assert {key: line[key] for key in ("request_id", "build", "node", "seconds")}.items() <= found[unused].items()


def test_an_empty_server_is_offered_again_and_its_next_match_needs_a_new_claim(
    api, namespace, make_fleet, allocator_url
):
    given = limits(claim_seconds=5, empty_seconds=1, players="rooms", when_empty="Ready")
    [name] = map(name_of, make_fleet(replicas=1, annotations=given, counters=rooms(0)))
    allocate(allocator_url, namespace, metadata={"annotations": limits(claimed="true")})
    wait_state(api, namespace, name, "Ready", PATIENCE)
    assert eventually(lambda: post(allocator_url, {"namespace": namespace})[0] == 200)
    wait_state(api, namespace, name, None, PATIENCE)


def test_a_game_sees_its_deadline_before_its_time_is_up(api, namespace, make_fleet, allocator_url, endings):
    make_fleet(replicas=1)
    _, reply = post(allocator_url, {"namespace": namespace, "metadata": {"annotations": limits(max_match_seconds=3)}})
    deadline = parse_timestamp(reply["metadata"]["annotations"]["muster/match-deadline"])
    ended = eventually(endings, PATIENCE, interval=1)[reply["gameServerName"]]
    assert ended["reason"] == "time_limit"
    assert parse_timestamp(ended["ended"]) >= deadline
    wait_state(api, namespace, reply["gameServerName"], None)


def test_old_ready_servers_are_replaced_and_the_fleet_never_lacks_one(api, namespace, make_fleet):
    first = set(map(name_of, make_fleet(replicas=2, annotations=limits(max_idle_seconds=10))))
    fewest = 2

    def is_renewed():
        nonlocal fewest
        ready = set(map(name_of, servers_of(api, namespace, "arena", "Ready")))
        fewest = min(fewest, len(ready))
        return not ready & first

    eventually(is_renewed, PATIENCE, interval=0.02)
    assert fewest == 2


def test_neither_a_slow_clock_nor_a_lost_reply_shortens_the_time_to_claim(api, namespace, make_fleet, allocator_url):
    skewed = name_of(make_fleet(replicas=3, annotations=limits(claim_seconds=600))[0])
    change(api, namespace, skewed, lambda server: allocated_patch(server, time.time() - 3600))
    unused = allocate(allocator_url, namespace, metadata={"annotations": limits(claim_seconds=1)})
    wait_state(api, namespace, unused, None, PATIENCE)
    assert state_now(api, namespace, skewed) == "Allocated"

    def deadline_after_asking():
        name = allocate(allocator_url, namespace, requestId="again")
        return outlook_of(api.get(GAMESERVERS, namespace, name), time.time()).deadlines[0].at

    assert deadline_after_asking() < deadline_after_asking()
    wait_ready(api, namespace, "arena", 1)
    status, reply = post(allocator_url, from_fleet(namespace, metadata={"annotations": limits(players="seats")}))
    assert (status, "no counter or list named 'seats'" in reply["message"]) == (400, True)


def test_a_faulty_limit_ends_nothing_and_is_reported_once(api, namespace, make_fleet, allocator_url):
    make_fleet(replicas=3, annotations=limits(claim_seconds="5m"))
    match = allocate(allocator_url, namespace)
    [event] = eventually(lambda: api.list(EVENTS, namespace, fields="reason=InvalidLimits"))
    assert "muster/claim-seconds]: '5m' is no time" in event["message"]
    assert "muster/match-deadline" not in annotations_of(wait_state(api, namespace, match, "Allocated"))


def test_a_game_on_a_node_that_is_down_is_not_taken_for_unclaimed(api, namespace):
    with private_nodes(api, namespace, 2) as nodes:
        cut_off, heard = map(name_of, fleet_on(api, namespace, nodes, [1, 1], annotations=limits(claim_seconds=5)))
        down = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
        api.patch(NODES, None, nodes[0], down, subresource="status")
        for name in (cut_off, heard):
            sdk_allocate(api, namespace, name)
        wait_state(api, namespace, heard, None, PATIENCE)
        assert state_now(api, namespace, cut_off) == "Allocated"


@pytest.mark.exclusive
def test_after_an_outage_games_get_time_to_be_heard(sandbox, api, namespace, make_fleet, faults, endings):
    late, unused = map(name_of, make_fleet(annotations=limits(claim_seconds=1)))
    faults.stop("controller")
    for name in (late, unused):
        sdk_allocate(api, namespace, name)
    time.sleep(1)
    began = time.time()
    with service(sandbox, "controller", "--sidecar-image=sidecar:1", "--deadline-grace-seconds=8"):
        api.patch(GAMESERVERS, namespace, late, {"metadata": {"annotations": limits(claimed="true")}})
        found = eventually(endings, PATIENCE, interval=1)
        assert list(found) == [unused]
        assert parse_timestamp(found[unused]["ended"]) + 1 >= began + 8
    assert state_now(api, namespace, late) == "Allocated"
