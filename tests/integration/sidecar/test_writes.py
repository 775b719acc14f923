"""Nothing that was acknowledged is lost, repeated or written over."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ForbiddenError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.matches.claims import is_marked
from tests.support.clusters.api import Api
from tests.support.clusters.relay import HANG_UP, at_write, lose_reply
from tests.support.games.sidecar import SIDECAR
from tests.support.waiting import eventually

ROOMS, PLAYERS = "/v1beta1/counters/rooms", "/v1beta1/lists/players"
SHARED = [{"gameServerState": "ALLOCATED"}]


def writes_so_far(server):
    return int(server.get()["metadata"]["annotations"][names.SDK_WRITE_ANNOTATION].partition(".")[2])


def test_sigterm_stores_what_was_acknowledged(sidecar, server):
    # This write opens the window in which later calls are held back to be merged.
    sidecar.ok("PATCH", ROOMS, {"countDiff": 1})
    sidecar.ok("PATCH", ROOMS, {"countDiff": 1})
    sidecar.label("last", "words")
    assert sidecar.stop() == 0
    assert (server.label("last"), server.rooms()) == ("words", 2)


def test_bad_calls_fail_at_once_and_block_nothing(sidecar, server):
    for key, value in [("map", "has space"), ("k" * 60, "fits-only-without-the-prefix"), ("a/b", "c")]:
        status, reply = sidecar.call("PUT", "/metadata/label", {"key": key, "value": value})
        assert (status, reply["message"][:13]) == (400, "invalid label")
    status, reply = sidecar.call("POST", f"{PLAYERS}:removeValue", {"value": "nobody"})
    assert (status, reply["message"][:9]) == (500, "not found")
    sidecar.label("k" * 59, "fine")
    assert eventually(lambda: server.label("k" * 59)) == "fine"


def test_fields_of_a_newer_release_survive(sidecar, server, allocate):
    ports = [port | {"future": 1} for port in server.get()["status"]["ports"]]
    future = {
        "future": {"a": [1]},
        "ports": ports,
        "counters": {"rooms": {"future": 2}},
        "lists": {"players": {"future": 3}},
    }
    server.patch({"status": future})

    def check(state):
        status = server.get()["status"]
        assert (status["state"], status["future"], status["ports"]) == (state, {"a": [1]}, ports)
        assert (status["counters"]["rooms"]["future"], status["lists"]["players"]["future"]) == (2, 3)

    sidecar.ok("POST", "/ready")
    check("Ready")
    eventually(lambda: allocate() == 200)
    check("Allocated")
    sidecar.ok("PATCH", ROOMS, {"count": 3})
    sidecar.ok("POST", f"{PLAYERS}:addValue", {"value": "a"})
    sidecar.label("map", "dust")
    eventually(lambda: server.label("map"))
    check("Allocated")
    sidecar.ok("POST", "/shutdown")
    check("Shutdown")


def test_frequent_calls_share_writes(sidecar, server):
    for number in range(1, 201):
        assert sidecar.ok("PATCH", ROOMS, {"countDiff": 1})["count"] == str(number)
        sidecar.label("tick", str(number))
    eventually(lambda: server.label("tick") == "200")
    assert server.rooms() == 200
    assert writes_so_far(server) <= 40


def test_the_game_and_the_allocator_lose_none_of_each_others_changes(sidecar, server, allocate):
    sidecar.ok("POST", "/allocate")
    eventually(lambda: allocate(gameServerSelectors=SHARED) == 200)

    def from_game(number):
        sidecar.ok("PATCH", ROOMS, {"countDiff": 1})
        sidecar.ok("POST", f"{PLAYERS}:addValue", {"value": f"game-{number}"})

    def from_allocator(number):
        counters, lists = {"rooms": {"action": "Increment", "amount": 1}}, {"players": {"addValues": [f"new-{number}"]}}
        assert allocate(gameServerSelectors=SHARED, counters=counters, lists=lists) == 200

    with ThreadPoolExecutor(6) as pool:
        for job in [pool.submit(each, number) for number in range(40) for each in (from_game, from_allocator)]:
            job.result()
    assert sidecar.stop() == 0
    assert server.rooms() == 80
    assert set(server.players()) == {f"{who}-{number}" for who in ("game", "new") for number in range(40)}


def test_the_last_seat_goes_to_one_side_only(start_sidecar, server):
    def take_it_first(call):
        server.patch({"status": {"lists": {"players": {"capacity": 1, "values": ["other"]}}}})
        return call.forward()

    sidecar = start_sidecar(server, intercept=at_write(GAMESERVERS, take_it_first))
    status, reply = sidecar.call("POST", f"{PLAYERS}:addValue", {"value": "mine"})
    assert (status, reply["message"][:12]) == (500, "out of range")
    assert server.players() == ["other"]


@pytest.mark.parametrize("fault", [lose_reply, lambda _call: HANG_UP], ids=["reply lost", "request lost"])
def test_an_increment_counts_once_whichever_half_is_lost(start_sidecar, server, fault):
    sidecar = start_sidecar(server, intercept=at_write(GAMESERVERS, fault))
    assert sidecar.ok("PATCH", ROOMS, {"countDiff": 5})["count"] == "5"
    assert sidecar.stop() == 0
    assert server.rooms() == 5


def test_an_outage_loses_no_call(start_sidecar, server):
    """tests/unit/sidecar/test_timing.py checks how long these calls wait."""
    recovered = threading.Event()

    def outage(call):
        return call.forward() if recovered.is_set() or not call.is_write else (503, b"down")

    sidecar = start_sidecar(server, intercept=outage, command=SIDECAR)
    sidecar.ok("POST", "/allocate")
    for _ in range(10):
        sidecar.ok("PATCH", ROOMS, {"countDiff": 1})
        sidecar.ok("POST", "/allocate")
    sidecar.ok("POST", "/shutdown")
    sidecar.ok("POST", "/ready")
    assert (server.state(), sidecar.ok("GET", ROOMS)["count"]) == ("Scheduled", "10")

    sidecar.process.terminate()
    recovered.set()
    assert sidecar.process.wait(30) == 0
    assert (server.state(), server.rooms()) == ("Shutdown", 10)


def test_a_change_that_the_api_server_refuses_takes_no_other_with_it(start_sidecar, server):
    def admission(call):
        return (422, json.dumps({"message": "no spoilers"}).encode()) if b"spoiler" in call.body else call.forward()

    sidecar = start_sidecar(server, intercept=admission)
    status, reply = sidecar.call("POST", f"{PLAYERS}:addValue", {"value": "spoiler"})
    assert (status, reply["message"]) == (500, "the API server refused the change: no spoilers")
    sidecar.ok("POST", "/ready")
    for key in ("before", "spoiler", "after"):
        sidecar.label(key, "set")
    assert sidecar.stop() == 0
    assert [server.label(key) for key in ("before", "spoiler", "after")] == ["set", None, "set"]


def test_a_later_server_with_the_same_name_is_left_alone(api, make_server, server, start_sidecar):
    sidecar = start_sidecar(server, admin=True)
    api.delete(GAMESERVERS, server.namespace, server.name)
    eventually(lambda: server.get()["metadata"]["finalizers"] == ["example.com/test"])
    server.patch({"metadata": {"finalizers": None}})
    namesake = make_server(server.name)
    sidecar.label("from", "the-old-game")
    sidecar.ok("POST", "/shutdown")
    assert sidecar.stop() == 0
    assert (namesake.state(), namesake.label("from")) == ("Scheduled", None)


def test_a_token_changes_only_the_server_of_its_pod(make_server, pod_kubeconfig, namespace):
    own, other = make_server("own"), make_server("other")
    as_pod, unbound = Api(pod_kubeconfig("own")), Api(pod_kubeconfig())
    patch = {"status": {"state": "Ready"}}
    for client, name in [(as_pod, "other"), (unbound, "own")]:
        with pytest.raises(ForbiddenError, match="only the GameServer of the Pod"):
            client.patch(GAMESERVERS, namespace, name, patch)
    as_pod.patch(GAMESERVERS, namespace, "own", patch)
    assert (own.state(), other.state()) == ("Ready", "Scheduled")


def test_a_sidecar_without_its_pods_token_still_counts_every_match(start_sidecar, server):
    reachable = threading.Event()
    sidecar = start_sidecar(
        server,
        admin=True,
        command=SIDECAR,
        intercept=lambda call: call.forward() if reachable.is_set() or not call.is_write else HANG_UP,
    )
    for path in ("/ready", "/allocate") * 4:
        sidecar.ok("POST", path, {})
    reachable.set()
    eventually(lambda: server.get()["metadata"]["annotations"].get(names.ALLOCATIONS_ANNOTATION) == "4")


def test_a_throttled_write_is_not_repeated_before_retry_after(start_sidecar, server):
    def throttle_once(call):
        if call.is_write:
            sent_at.append(time.monotonic())
            if len(sent_at) == 1:
                return 429, json.dumps({"kind": "Status", "details": {"retryAfterSeconds": 1}}).encode()
        return call.forward()

    sent_at = []
    start_sidecar(server, intercept=throttle_once).label("map", "dunes")
    eventually(lambda: server.label("map"))
    assert sent_at[1] - sent_at[0] >= 1


def test_a_claim_is_not_lost_when_an_unseen_allocation_has_removed_the_last_match_s(start_sidecar, server, allocate):
    claim, mark = {"key": "claimed", "value": "yes"}, "agones.dev/sdk-claimed"
    sidecar = start_sidecar(server, intercept=lambda call: call.forward())
    sidecar.ok("PUT", "/metadata/annotation", claim)
    sidecar.ok("POST", "/ready", {})
    assert mark in server.get()["metadata"]["annotations"]
    eventually(lambda: allocate(metadata={"annotations": {"muster/claim-seconds": "600"}}) == 200)
    assert mark not in server.get()["metadata"]["annotations"]

    sidecar.ok("PUT", "/metadata/annotation", claim)
    eventually(lambda: is_marked(server.get()))


def test_ready_takes_the_claim_away(sidecar, server, allocate):
    sidecar.ok("POST", "/ready", {})
    limits = {"muster/max-match-seconds": "600", "muster/claim-seconds": "600", "muster/claimed": "true"}
    eventually(lambda: allocate(metadata={"annotations": limits}) == 200)
    eventually(lambda: sidecar.ok("GET", "/gameserver")["status"]["state"] == "Allocated")
    sidecar.label("claimed", "yes")
    sidecar.ok("POST", "/ready", {})
    eventually(lambda: server.state() == "Ready")
    assert not is_marked(server.get())
    assert "muster/match" not in server.get()["metadata"]["annotations"]
