import copy

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import capacity_changes as capacity
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import changes
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.allocation_count import allocation_count

NOW = 1_800_000_000


def server(state="Ready", **status):
    known = {
        "state": state,
        "address": "127.0.0.1",
        "counters": {"rooms": {"count": 4, "capacity": 10, "future": 1}},
        "lists": {"players": {"values": ["a", "b"], "capacity": 3}, "full": {"values": ["a"], "capacity": 1}},
        "players": {"count": 1, "capacity": 1, "ids": ["a"]},
    }
    return {"metadata": {"resourceVersion": "7"}, "status": known | status}


def rooms(**fields):
    return {"counters": {"rooms": fields}}


def players(**fields):
    return {"lists": {"players": fields}}


@pytest.mark.parametrize(
    ("before", "change", "status"),
    [
        (server("Scheduled"), changes.Ready(), {"state": "Ready"}),
        (server("Starting", address=None), changes.Ready(), {"state": "RequestReady"}),
        (server(), changes.Reserve(NOW), {"state": "Reserved"}),
        (server(), changes.Reserve(NOW, 1), {"state": "Reserved", "reservedUntil": "2027-01-15T08:00:01.000000Z"}),
        (server("Reserved"), changes.Reserve(NOW, 2**63 - 1), {"reservedUntil": "2037-01-12T08:00:00.000000Z"}),
        (server("Reserved", reservedUntil="x"), changes.Reserve(NOW, -1), {"reservedUntil": None}),
        (server("Reserved", reservedUntil="x"), changes.Shutdown(), {"state": "Shutdown", "reservedUntil": None}),
        (
            server("Reserved", reservedUntil="2027-01-15T08:00:00Z"),
            changes.EndReservation(NOW),
            {"state": "Ready", "reservedUntil": None},
        ),
        (server("Unhealthy"), changes.Shutdown(), {"state": "Shutdown"}),
        (server(), capacity.UpdateCounter("rooms", diff=6), rooms(count=10)),
        (server(), capacity.UpdateCounter("rooms", capacity=0), rooms(count=0, capacity=0)),
        (server(), capacity.UpdateCounter("rooms", count=15, capacity=20, diff=-1), rooms(count=14, capacity=20)),
        (server(), capacity.UpdateCounter("rooms", diff=7, promised=True), rooms(count=11)),
        (server(), capacity.UpdateCounter("rooms", diff=-7, promised=True), rooms(count=0)),
        (server(**rooms(count=5, capacity=1)), capacity.UpdateCounter("rooms", diff=-1), rooms(count=4)),
        (server(), capacity.AddListValue("players", "c"), players(values=["a", "b", "c"])),
        (server(), capacity.AddListValue("full", "c", promised=True), {"lists": {"full": {"values": ["a", "c"]}}}),
        (server(), capacity.RemoveListValue("players", "a"), players(values=["b"])),
        (server(), capacity.UpdateList("players", capacity=1), players(values=["a"], capacity=1)),
        (server(), capacity.UpdateList("players", values=("z", "b", "z")), players(values=["b", "z"])),
        (server(), capacity.DisconnectPlayer("a"), {"players": {"count": 0, "ids": []}}),
        (server(players=None), capacity.SetPlayerCapacity(2), {"players": {"capacity": 2}}),
    ],
)
def test_a_patch_is_conditional_and_holds_only_what_changes(before, change, status):
    untouched = copy.deepcopy(before)
    assert changes.sdk_patch(before, [change]) == {"metadata": {"resourceVersion": "7"}, "status": status}
    assert before == untouched


@pytest.mark.parametrize(
    ("before", "change"),
    [
        (server(), changes.Ready()),
        (server("RequestReady", address=None), changes.Ready()),
        (server("Allocated"), changes.Allocate(NOW, renew=False)),
        (server("Reserved"), changes.Reserve(NOW, 5, renew=False)),
        (server("Allocated", reservedUntil="2000-01-01T00:00:00Z"), changes.EndReservation(NOW)),
        (server("Reserved", reservedUntil="2027-01-15T08:00:01Z"), changes.EndReservation(NOW)),
        (server("Reserved"), changes.EndReservation(NOW)),
        (server("Shutdown"), changes.MarkUnhealthy("silent")),
        (server("Unhealthy"), changes.Shutdown(keep_broken=True)),
        (server(), changes.SetLabel("absent", None)),
        (server(), capacity.UpdateCounter("rooms", count=4)),
        (server(), capacity.AddListValue("full", "a", exist_ok=True)),
        (server(), capacity.RemoveListValue("full", "z", missing_ok=True)),
        (server(), capacity.ConnectPlayer("a")),
    ],
)
def test_what_changes_nothing_gives_no_patch(before, change):
    assert changes.sdk_patch(before, [change]) is None


@pytest.mark.parametrize(
    ("before", "change", "words"),
    [
        (server("Shutdown"), changes.Ready(), "a server that is Shutdown cannot"),
        (server("Unhealthy"), changes.Allocate(NOW), "a server that is Unhealthy cannot"),
        (
            merged(server(), {"metadata": {"deletionTimestamp": "x"}}),
            changes.Reserve(NOW),
            "a server that is being deleted",
        ),
        (server("PortAllocation"), changes.Ready(), "a server that has no Pod"),
        (server(), changes.SetLabel("map", "has space"), "invalid label"),
        (server(), changes.SetLabel(changes.KEY_PREFIX + "k" * 60, ""), "invalid label"),
        (server(), changes.SetAnnotation(changes.KEY_PREFIX + "a/b", ""), "invalid annotation"),
        (server(), changes.SetAnnotation("big", "é" * 130_000), "invalid annotation"),
        (server(), capacity.UpdateCounter("none", diff=1), "counter not found"),
        (server(), capacity.UpdateCounter("rooms", diff=7), "out of range"),
        (server(), capacity.UpdateCounter("rooms", diff=-5), "out of range"),
        (server(), capacity.UpdateCounter("rooms", count=11), "out of range"),
        (server(), capacity.UpdateCounter("rooms", capacity=-1), "out of range"),
        (server(), capacity.AddListValue("none", "a"), "list not found"),
        (server(), capacity.AddListValue("full", "a"), "out of range"),
        (server(), capacity.AddListValue("players", "a"), "already exists"),
        (server(), capacity.AddListValue("players", "x" * 1025), "out of range"),
        (server(**players(capacity=1, values=None)), capacity.RemoveListValue("players", "a"), "not found"),
        (server(), capacity.UpdateList("players", capacity=1001), "out of range"),
        (server(), capacity.UpdateList("full", values=("x", "y")), "out of range"),
        (server(), capacity.ConnectPlayer("b"), "players are already at capacity"),
    ],
)
def test_refusals(before, change, words):
    with pytest.raises(InvalidError, match=f"^{words}"):
        changes.sdk_patch(before, [change])


def test_each_allocation_has_its_own_mark_and_ready_forgets_its_request():
    first = changes.Allocate(NOW).apply(server())
    second = changes.changed(
        first, [changes.Allocate(NOW + 0.001), changes.SetLabel(names.REQUEST_LABEL_PREFIX + "x", "1")]
    )
    assert len({changes.allocation_mark(each) for each in (server(), first, second)}) == 3
    assert changes.Ready().apply(second)["metadata"]["labels"] == {}


def test_an_allocation_that_another_writer_makes_after_reserve_is_counted():
    reserved = changes.changed(server(), [changes.Allocate(NOW), changes.Reserve(NOW)])
    uncounted = {
        "metadata": {"annotations": {names.LAST_ALLOCATED_ANNOTATION: "later"}},
        "status": {"state": "Allocated"},
    }
    assert (allocation_count(reserved), allocation_count(merged(reserved, uncounted))) == (1, 2)
