import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.replica_counts import status_changes, tally
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.scaling import overflow_patches, plan_scale
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.start_failures import Backoff
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.status import set_status
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.node_load import NodeLoad
from tests.support.objects import healthy_nodes, rooms, server

NOW = 1000.0
NO_BACKOFF = Backoff()


def a_set(replicas, metadata=None, **spec):
    return {"metadata": metadata or {}, "spec": {"replicas": replicas} | spec}


def plan(server_set, servers, backoff=NO_BACKOFF, closing=()):
    load = NodeLoad()
    for each in servers:
        load.update(None, each)
    result = plan_scale(server_set, servers, load, healthy_nodes(servers, cordoned=closing), backoff, NOW)
    return result.create, [name_of(each) for each in result.retire]


def errored(name, seconds_ago):
    return server(name, "Error", metadata={"annotations": {"agones.dev/errored-at": timestamp(NOW - seconds_ago)}})


def test_matches_count_first_and_are_never_retired():
    servers = [server("a", "Allocated"), server("b", "Reserved"), server("c"), server("d", "Shutdown")]
    assert [plan(a_set(size), servers) for size in (0, 2, 3, 5)] == [(0, ["c"]), (0, ["c"]), (0, []), (2, [])]


def test_a_deleted_set_spares_matches_unless_told_to_end_them():
    servers, deleted = [server("a", "Allocated"), server("b")], {"deletionTimestamp": "x"}
    assert plan(a_set(5, deleted), servers) == (0, ["b"])
    told = {"annotations": {"muster/end-matches-on-delete": "true"}}
    assert plan(a_set(5, deleted | told), servers) == (0, ["a", "b"])
    assert plan(a_set(0, told), servers) == (0, ["b"])


def test_broken_servers_are_replaced_but_a_fresh_error_keeps_its_place():
    servers = [server("sick", "Unhealthy"), errored("old", 30), errored("fresh", 29), server("undated", "Error")]
    assert plan(a_set(4), servers) == (3, ["sick", "old", "undated"])


def test_packed_empties_the_emptiest_node_first():
    servers = [
        *(server(f"busy-{n}", node="busy") for n in (1, 2)),
        server("match", "Allocated", "busy"),
        server("quiet-1", node="quiet"),
        server("quiet-2", "Scheduled", "quiet"),
        server("nowhere", "Starting", ""),
    ]
    assert plan(a_set(0), servers)[1] == ["nowhere", "quiet-2", "quiet-1", "busy-1", "busy-2"]


def test_distributed_goes_by_priorities_then_age():
    servers = [
        server("new", metadata={"creationTimestamp": "2026-02-02T00:00:00Z"}),
        server("old"),
        server("roomy", counters=rooms(0)),
        server("tight", counters=rooms(9)),
    ]
    by_room = a_set(0, scheduling="Distributed", priorities=[{"type": "Counter", "key": "rooms"}])
    assert plan(by_room, servers)[1] == ["tight", "roomy", "old", "new"]


def test_distributed_removes_a_starting_server_before_an_older_ready_one():
    servers = [server("ready"), server("starting", "Scheduled", metadata={"creationTimestamp": "2026-02-02T00:00:00Z"})]
    assert plan(a_set(1, scheduling="Distributed"), servers) == (0, ["starting"])


def test_a_pass_is_bounded():
    assert plan(a_set(1000), [])[0] == 64
    assert len(plan(a_set(0), [server(f"s{n}") for n in range(100)])[1]) == 64


def test_idle_servers_leave_a_cordoned_node_unless_they_would_come_back():
    servers = [server("idle"), server("match", "Allocated")]
    assert plan(a_set(2), servers, closing={"node-a"}) == (1, ["idle"])
    tolerant = {"template": {"spec": {"tolerations": [{"operator": "Exists"}]}}}
    servers = [server("idle", spec=tolerant), server("match", "Allocated", spec=tolerant)]
    assert plan(a_set(2, template={"spec": tolerant}), servers, closing={"node-a"}) == (0, [])


def test_backoff_doubles_by_rounds_and_then_only_probes():
    backoff, now, delays = Backoff(), 0.0, []
    for _ in range(7):
        backoff = backoff.after_failure("crash", now).after_failure("crash", now + 0.5)
        delays.append(backoff.retry_at - now)
        now = backoff.retry_at
    assert delays == [1, 2, 4, 8, 16, 30, 30]
    assert plan(a_set(50), [], Backoff(1, NOW + 1))[0] == 0
    assert plan(a_set(50), [], Backoff(1, NOW))[0] == 50
    assert plan(a_set(50), [server("a", "Starting")], Backoff(2, NOW))[0] == 3


@pytest.mark.parametrize(("replicas", "marked"), [(3, []), (2, []), (1, ["b"]), (0, ["b", "c"])])
def test_overflow_marks_only_what_exceeds_the_size(replicas, marked):
    servers = [server("a", "Allocated", labels={"old": "yes"}), *(server(n, "Allocated") for n in "bc"), server("d")]
    patches = overflow_patches(a_set(replicas, allocationOverflow={"labels": {"old": "yes"}}), servers, NodeLoad())
    assert [name_of(each) for each, _ in patches] == marked


def test_tally():
    owner = a_set(0, template={"spec": {"lists": {"players": {}}}})
    servers = [
        server("a", "Allocated", counters=rooms(3, 2**63 - 1), players={"count": 2, "capacity": 5}),
        server("b", counters=rooms(1), players={"count": 0, "capacity": 5}),
        server("c", "Unhealthy", players={"count": 9, "capacity": 9}),
        server("d", "Shutdown", counters=rooms(7)),
    ]
    assert tally(owner, servers) == {
        "replicas": 3,
        "readyReplicas": 1,
        "reservedReplicas": 0,
        "allocatedReplicas": 1,
        "players": {"count": 2, "capacity": 10},
        "counters": {"rooms": {"count": 4, "capacity": 2**63 - 1, "allocatedCount": 3, "allocatedCapacity": 2**63 - 1}},
        "lists": {"players": {"count": 0, "capacity": 0, "allocatedCount": 0, "allocatedCapacity": 0}},
    }
    owner["metadata"]["generation"] = 1
    assert set_status(owner, servers, Backoff(), 0)["shutdownReplicas"] == 1


def test_a_status_write_drops_stale_keys_and_keeps_unknown_fields():
    owner = {"status": {"future": 1, "counters": {"gone": {"count": 1}, "kept": {"count": 1, "future": 1}}}}
    changes = status_changes(owner, {"counters": {"kept": {"count": 2}}, "lists": None})
    assert changes == {"counters": {"gone": None, "kept": {"count": 2}}}
