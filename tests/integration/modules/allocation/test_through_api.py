import base64
import json

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import labels_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    ALLOCATION_POLICIES,
    ALLOCATIONS,
    GAMESERVERS,
    PODS,
)
from tests.support.clusters.relay import at_write, lose_reply
from tests.support.fleets import servers_of
from tests.support.waiting import eventually

ARENA = {"fleet": "arena", "via": "api"}
PEM = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"


@pytest.mark.needs_muster("Agones' allocation API has no request ids")
def test_through_the_api_a_request_id_keeps_its_servers(api, namespace, make_fleet, run):
    ready = make_fleet(replicas=2, counters={"rooms": {"capacity": 1}})
    args = ARENA | {"request_id": "final", "counters": {"rooms": {"action": "Increment", "amount": 1}}}
    assert run("allocation", check=True, **args)["gameserver"]["name"] in map(name_of, ready)
    assert servers_of(api, namespace, "arena") == ready

    first = run("allocation", intercept=at_write(ALLOCATIONS, lose_reply), **args)
    assert (first["changed"], first["gameserver"]["counters"]["rooms"]["count"]) == (True, 1)
    assert list(map(name_of, servers_of(api, namespace, "arena", "Allocated"))) == [first["gameserver"]["name"]]
    for via in ("api", "direct"):
        again = run("allocation", **args | {"via": via})
        assert (again["changed"], again["gameserver"]) == (False, first["gameserver"])
    assert run("allocation", **ARENA, request_id="final")["msg"].startswith("request_id: ")

    assert "shorten it by 4" in run("allocation", count=2, **ARENA, request_id="x" * 256)["msg"]
    short = run("allocation", count=3, **args)
    assert (short["outcome"], short["changed"], len(short["gameservers"])) == ("UnAllocated", True, 2)


def test_an_api_that_is_not_musters_gets_nothing_that_it_would_drop(api, namespace, make_fleet, run):
    make_fleet(replicas=2)
    posts = []

    def unmarked(call):
        if call.method == "POST" and ALLOCATIONS.plural in call.path:
            posts.append(json.loads(call.body)["spec"])
            return lose_reply(call) if len(posts) == 2 else call.forward()
        status, body = call.forward()
        return status, body.replace(b"musterVersion", b"other")

    def allocate(**args):
        return run("allocation", intercept=unmarked, **ARENA, **args)

    assert allocate(check=True)["changed"]
    assert allocate(request_id="final")["msg"].startswith("request_id: Agones'")
    assert allocate(counters={"rooms": {"capacity": 1}})["msg"].startswith("strict: Agones'")
    assert posts == []

    result = allocate(pod_metadata={"labels": {"map": "harbour"}})
    assert labels_of(api.get(PODS, namespace, result["gameserver"]["name"]))["map"] == "harbour"
    assert "request_id" not in result
    lost = allocate()
    assert (lost["failed"], lost["changed"]) == (True, True)
    assert [set(spec) for spec in posts] == [{"selectors", "scheduling"}] * 2


@pytest.mark.needs_muster("Agones' allocation API has no request ids")
def test_policies_and_an_allocation_across_clusters(api, namespace, make_fleet, run):
    (ready,) = make_fleet(replicas=1)
    here = {"cluster_name": "here", "namespace": namespace}
    policy = {"name": "here", "labels": {"region": "eu"}, "priority": 0, "weight": 0}
    policy["connection_info"] = here | {"secret_name": "client", "server_ca": PEM}
    assert run("allocation_policy", check=True, **policy)["changed"]
    assert api.list(ALLOCATION_POLICIES, namespace) == []
    stored = run("allocation_policy", **policy)["allocation_policy"]["spec"]
    assert base64.b64decode(stored["connectionInfo"]["serverCa"]).decode() == PEM
    assert not run("allocation_policy", **policy)["changed"]

    across = ARENA | {"multi_cluster": {"policy_selector": "region=eu"}}
    nowhere = run("allocation", request_retries=0, **across)
    assert ("no GameServerAllocationPolicy" in nowhere["msg"], nowhere["changed"]) == (True, False)
    stored = run("allocation_policy", name="here", weight=5, connection_info=here)["allocation_policy"]["spec"]
    assert stored == {"priority": 0, "weight": 5, "connectionInfo": {"clusterName": "here", "namespace": namespace}}

    assert run("allocation", check=True, **across)["changed"]
    assert servers_of(api, namespace, "arena") == [ready]
    results = [run("allocation", request_id="final", **across) for _ in range(2)]
    assert [(each["changed"], each["gameserver"]["name"]) for each in results] == [
        (True, name_of(ready)),
        (False, name_of(ready)),
    ]

    assert run("allocation_policy", name="here", weight=0)["allocation_policy"]["spec"]["weight"] == 0
    assert [run("allocation_policy", name="here", state="absent")["changed"] for _ in range(2)] == [True, False]


def test_a_full_request_through_a_policy_under_either_control_plane(api, namespace, make_fleet, run):
    here = {"cluster_name": "here", "namespace": namespace}
    assert run("allocation_policy", name="here", priority=0, weight=1, connection_info=here)["changed"]
    small, large = make_fleet(counters={"rooms": {"capacity": 2}}, lists={"players": {"capacity": 4}})
    api.patch(GAMESERVERS, namespace, name_of(large), {"status": {"counters": {"rooms": {"capacity": 5}}}})
    selector = {"match_labels": {"agones.dev/fleet": "arena"}, "counters": {"rooms": {"min_available": 3}}}
    request = {
        "selectors": [selector | {"game_server_state": "Allocated"}, selector],
        "priorities": [{"type": "Counter", "key": "rooms"}],
        "counters": {"rooms": {"action": "Increment", "amount": 3}},
        "lists": {"players": {"add_values": [7]}},
        "metadata": {"labels": {"round": 1}},
    } | {"via": "api", "strict": False, "multi_cluster": {"enabled": True}}
    assert run("allocation", check=True, **request)["changed"]
    assert servers_of(api, namespace, "arena", "Allocated") == []

    # The allocator's cache may not have the new capacity yet.
    got = eventually(lambda: run("allocation", **request).get("gameserver"))
    assert (got["name"], got["counters"]["rooms"]["count"]) == (name_of(large), 3)
    assert (got["lists"]["players"]["values"], got["labels"]["round"]) == (["7"], "1")
    assert run("allocation", **request)["outcome"] == "UnAllocated"
    assert servers_of(api, namespace, "arena", "Ready") == [small]


def test_a_policy_from_creation_to_removal(run):
    policy = {"name": "here", "priority": 1, "weight": 1}
    policy["connection_info"] = {"cluster_name": "here", "namespace": "default", "secret_name": "client"}
    policy["connection_info"]["allocation_endpoints"] = ["127.0.0.1"]
    steps = [policy, policy, *[{"name": "here", "state": "absent"}] * 2]
    results = [run("allocation_policy", **step) for step in steps]
    assert [(each["changed"], each["failed"]) for each in results] == [(True, False), (False, False)] * 2
