"""The module that applies the limits where no controller does."""

import time

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from tests.support.clusters.relay import at_write, lose_reply
from tests.support.fleets import fleet, limits, servers_of
from tests.support.objects import rooms
from tests.support.servers import state_now

pytestmark = pytest.mark.exclusive


def start_as_agones_does(api, namespace, name):
    allocated = {"agones.dev/last-allocated": "2026-01-01T00:00:00Z"}
    api.patch(GAMESERVERS, namespace, name, {"metadata": {"annotations": allocated}, "status": {"state": "Allocated"}})


def test_passes_end_what_is_due_and_then_change_nothing(api, namespace, make_fleet, faults, run):
    given = limits(claim_seconds=60, empty_seconds=1, players="rooms", when_empty="Ready")
    unused, emptied, playing = map(name_of, make_fleet(replicas=3, annotations=given, counters=rooms(0)))
    faults.stop("controller")
    for name in (unused, emptied, playing):
        start_as_agones_does(api, namespace, name)
    api.patch(GAMESERVERS, namespace, playing, {"status": {"counters": rooms(1)}})
    assert run("gameserver_patch", name=emptied, annotations=limits(claimed="true"))["changed"]

    def ended(**options):
        result = run("match_limits", grace_seconds=0, **options)
        return {each["server"]: each["reason"] for each in result["ended"]}

    before = servers_of(api, namespace, "arena")
    assert ended(check=True) == {unused: "unclaimed"}
    assert servers_of(api, namespace, "arena") == before
    first = ended()
    time.sleep(1)
    assert first | ended(intercept=at_write(GAMESERVERS, lose_reply)) == {unused: "unclaimed", emptied: "empty"}
    assert [state_now(api, namespace, name) for name in (unused, emptied, playing)] == [
        "Shutdown",
        "Ready",
        "Allocated",
    ]
    assert not run("match_limits")["changed"]
    assert run("match_info", name=unused)["matches"][0]["author"] == "deadline"


def test_a_claim_at_the_last_moment_wins(api, namespace, make_fleet, faults, run):
    [name] = map(name_of, make_fleet(replicas=1, annotations=limits(claim_seconds=60)))
    faults.stop("controller")
    start_as_agones_does(api, namespace, name)

    def claim_first(call):
        api.patch(GAMESERVERS, namespace, name, {"metadata": {"annotations": {"agones.dev/sdk-claimed": "yes"}}})
        return call.forward()

    # The first write stores the match's record, and the second would end it.
    result = run("match_limits", grace_seconds=0, intercept=at_write(GAMESERVERS, claim_first, number=2))
    assert (result["failed"], result["ended"], state_now(api, namespace, name)) == (False, [], "Allocated")


def test_old_ready_servers_go_down_to_the_floor_and_a_faulty_limit_is_refused(api, namespace, make_fleet, faults, run):
    make_fleet(replicas=4)
    faults.stop("controller")
    for server in servers_of(api, namespace, "arena"):
        old = limits(max_idle_seconds=60, idle_since="2026-01-01T00:00:00Z")
        api.patch(GAMESERVERS, namespace, name_of(server), {"metadata": {"annotations": old}})
    result = run("match_limits", fleet="arena")
    assert (len(result["replaced"]), len(result["held"])) == (1, 3)
    assert len(servers_of(api, namespace, "arena", "Ready")) == 3
    assert not run("match_limits")["changed"]

    refused = run("fleet", definition=fleet(annotations=limits(claim_seconds="5m")))
    assert "spec.template.metadata.annotations[muster/claim-seconds]: '5m' is no time" in refused["msg"]
