import copy

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules import names, sdk
from ansible_collections.muster.agones.plugins.module_utils._rules import sdk_capacity as capacity
from ansible_collections.muster.agones.plugins.module_utils._rules.counting import allocation_count
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.objects import merged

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
        (server("Scheduled"), sdk.Ready(), {"state": "Ready"}),
        (server("Starting", address=None), sdk.Ready(), {"state": "RequestReady"}),
        (server(), sdk.Reserve(NOW), {"state": "Reserved"}),
        (server(), sdk.Reserve(NOW, 1), {"state": "Reserved", "reservedUntil": "2027-01-15T08:00:01.000000Z"}),
        (server("Reserved"), sdk.Reserve(NOW, 2**63 - 1), {"reservedUntil": "2037-01-12T08:00:00.000000Z"}),
        (server("Reserved", reservedUntil="x"), sdk.Reserve(NOW, -1), {"reservedUntil": None}),
        (server("Reserved", reservedUntil="x"), sdk.Shutdown(), {"state": "Shutdown", "reservedUntil": None}),
        (
            server("Reserved", reservedUntil="2027-01-15T08:00:00Z"),
            sdk.EndReservation(NOW),
            {"state": "Ready", "reservedUntil": None},
        ),
        (server("Unhealthy"), sdk.Shutdown(), {"state": "Shutdown"}),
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
    assert sdk.sdk_patch(before, [change]) == {"metadata": {"resourceVersion": "7"}, "status": status}
    assert before == untouched


@pytest.mark.parametrize(
    ("before", "change"),
    [
        (server(), sdk.Ready()),
        (server("RequestReady", address=None), sdk.Ready()),
        (server("Allocated"), sdk.Allocate(NOW, renew=False)),
        (server("Reserved"), sdk.Reserve(NOW, 5, renew=False)),
        (server("Allocated", reservedUntil="2000-01-01T00:00:00Z"), sdk.EndReservation(NOW)),
        (server("Reserved", reservedUntil="2027-01-15T08:00:01Z"), sdk.EndReservation(NOW)),
        (server("Reserved"), sdk.EndReservation(NOW)),
        (server("Shutdown"), sdk.MarkUnhealthy("silent")),
        (server("Unhealthy"), sdk.Shutdown(keep_broken=True)),
        (server(), sdk.SetLabel("absent", None)),
        (server(), capacity.UpdateCounter("rooms", count=4)),
        (server(), capacity.AddListValue("full", "a", exist_ok=True)),
        (server(), capacity.RemoveListValue("full", "z", missing_ok=True)),
        (server(), capacity.ConnectPlayer("a")),
    ],
)
def test_what_changes_nothing_gives_no_patch(before, change):
    assert sdk.sdk_patch(before, [change]) is None


@pytest.mark.parametrize(
    ("before", "change", "words"),
    [
        (server("Shutdown"), sdk.Ready(), "a server that is Shutdown cannot"),
        (server("Unhealthy"), sdk.Allocate(NOW), "a server that is Unhealthy cannot"),
        (
            merged(server(), {"metadata": {"deletionTimestamp": "x"}}),
            sdk.Reserve(NOW),
            "a server that is being deleted",
        ),
        (server("PortAllocation"), sdk.Ready(), "a server that has no Pod"),
        (server(), sdk.SetLabel("map", "has space"), "invalid label"),
        (server(), sdk.SetLabel(sdk.KEY_PREFIX + "k" * 60, ""), "invalid label"),
        (server(), sdk.SetAnnotation(sdk.KEY_PREFIX + "a/b", ""), "invalid annotation"),
        (server(), sdk.SetAnnotation("big", "é" * 130_000), "invalid annotation"),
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
        sdk.sdk_patch(before, [change])


def test_each_allocation_has_its_own_mark_and_ready_forgets_its_request():
    first = sdk.Allocate(NOW).apply(server())
    second = sdk.changed(first, [sdk.Allocate(NOW + 0.001), sdk.SetLabel(names.REQUEST_LABEL_PREFIX + "x", "1")])
    assert len({sdk.allocation_mark(each) for each in (server(), first, second)}) == 3
    assert sdk.Ready().apply(second)["metadata"]["labels"] == {}


def test_an_allocation_that_another_writer_makes_after_reserve_is_counted():
    reserved = sdk.changed(server(), [sdk.Allocate(NOW), sdk.Reserve(NOW)])
    uncounted = {
        "metadata": {"annotations": {names.LAST_ALLOCATED_ANNOTATION: "later"}},
        "status": {"state": "Allocated"},
    }
    assert (allocation_count(reserved), allocation_count(merged(reserved, uncounted))) == (1, 2)
