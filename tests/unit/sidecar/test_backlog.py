"""The backlog's decisions, given the versions of a server that it is shown."""

import random
from contextlib import suppress

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import changes
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk.capacity_changes import (
    AddListValue,
    RemoveListValue,
    UpdateCounter,
    UpdateList,
    counter_of,
    list_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from muster.sidecar.stores import backlog as limits
from muster.sidecar.stores.backlog import Backlog
from muster.sidecar.stores.watcher import MAX_UNREAD_UPDATES, Watcher

ONE_MORE = UpdateCounter("rooms", diff=1)


def starting_at(state, capacity=100):
    status = {
        "state": state,
        "address": "127.0.0.1",
        "counters": {"rooms": {"count": 0, "capacity": capacity}},
        "lists": {"players": {"values": [], "capacity": 1000}},
    }
    return Backlog({"metadata": {"resourceVersion": "1"}, "status": status}, "me")


def next_version(server, patch):
    version = str(int(server["metadata"]["resourceVersion"]) + 1)
    return merged(merged(server, patch), {"metadata": {"resourceVersion": version}})


def show(backlog, patch, now=0):
    backlog.observe(next_version(backlog.stored, patch), now)


def drain(backlog):
    while patch := backlog.next_patch():
        show(backlog, patch)
    return backlog.stored


def count(server):
    return counter_of(server, "rooms")["count"]


@pytest.mark.parametrize("sent", [False, True])
@pytest.mark.parametrize(
    ("state", "asked"),
    [
        ("Reserved", [changes.Ready()]),
        ("Ready", [changes.Reserve(0, 5)]),
        ("Ready", [changes.Reserve(0), changes.Ready()]),
        ("Ready", [changes.Allocate(1), changes.Ready()]),
        ("Allocated", [changes.Ready()]),
    ],
)
def test_nothing_asked_before_an_allocation_undoes_it(state, asked, sent):
    backlog = starting_at(state)
    for change in [*asked, changes.SetLabel("kept", "yes")]:
        backlog.add(change, 0)
    if sent:
        backlog.next_patch()
    show(backlog, states.allocated_patch(backlog.stored, 2))
    stored = drain(backlog)
    assert (states.state_of(stored), stored["metadata"]["labels"]) == ("Allocated", {"kept": "yes"})


def test_a_game_may_end_the_match_that_it_allocated_itself():
    backlog = starting_at("Ready")
    backlog.add(changes.Allocate(1), 0)
    patch = backlog.next_patch()
    backlog.add(changes.Ready(), 0)
    show(backlog, patch)
    assert states.state_of(drain(backlog)) == "Ready"


@pytest.mark.parametrize(
    ("end", "state"), [(changes.Shutdown(), "Shutdown"), (changes.MarkUnhealthy("silent"), "Unhealthy")]
)
def test_a_pending_end_is_never_replaced(end, state):
    backlog = starting_at("Ready")
    backlog.add(end, 0)
    for change in (changes.Ready(), changes.Allocate(1), changes.Reserve(1)):
        with pytest.raises(changes.StateError):
            backlog.add(change, 0)
    backlog.add(changes.Shutdown(keep_broken=True), 0)
    backlog.add(changes.MarkUnhealthy("late"), 0)
    show(backlog, states.allocated_patch(backlog.stored, 2))
    assert states.state_of(drain(backlog)) == state


def test_only_frequent_calls_with_room_to_spare_are_answered_from_memory():
    backlog = starting_at("Ready", capacity=10)
    assert [backlog.add(ONE_MORE, 0).urgent for _ in range(7)] == [True, False, False, False, False, True, True]
    assert not backlog.add(UpdateCounter("rooms", diff=-7), 0).urgent
    drain(backlog)
    assert not backlog.add(ONE_MORE, 0).urgent
    show(backlog, {"status": {"counters": {"rooms": {"count": 1}}}})
    assert backlog.add(ONE_MORE, 0).urgent, "another writer is using this server's room"


def test_when_the_room_is_taken_a_waiting_call_is_refused_and_an_acknowledged_one_is_kept():
    backlog = starting_at("Ready", capacity=10)
    waiting, acknowledged = backlog.add(ONE_MORE, 0), backlog.add(ONE_MORE, 0)
    show(backlog, {"status": {"counters": {"rooms": {"count": 10}}}})
    assert str(waiting.error).startswith("out of range")
    assert (acknowledged.error, count(drain(backlog))) == (None, 11)


@pytest.mark.parametrize("seed", range(20))
def test_counts_stay_exact_however_writes_and_sightings_interleave(seed):
    chance, backlog = random.Random(seed), starting_at("Allocated", capacity=10_000)
    versions, in_transit, seen, wanted = [backlog.stored], [], 0, 0
    for step in range(300):
        action = chance.choice(["ask", "ask", "other", "send", "arrive", "see"])
        if action == "ask":
            backlog.add(ONE_MORE, step / 10)
        elif action == "other":
            versions.append(next_version(versions[-1], changes.sdk_patch(versions[-1], [ONE_MORE])))
        elif action == "send" and (patch := backlog.next_patch()):
            in_transit.append(patch)
        elif action == "arrive" and in_transit:
            patch = in_transit.pop(chance.randrange(len(in_transit)))
            if patch["metadata"]["resourceVersion"] == versions[-1]["metadata"]["resourceVersion"]:
                versions.append(next_version(versions[-1], patch))
        elif action == "see" and seen < len(versions) - 1:
            seen = chance.randrange(seen + 1, len(versions))
            backlog.observe(versions[seen], step / 10)
        wanted += action in ("ask", "other")
    if seen < len(versions) - 1:
        backlog.observe(versions[-1], 30)
    assert count(drain(backlog)) == wanted


def test_a_long_outage_of_repeated_calls_stays_small():
    backlog = starting_at("Allocated", capacity=10_000)
    for number in range(1000):
        backlog.add(ONE_MORE, 0)
        backlog.add(changes.SetLabel("tick", str(number)), 0)
    assert len(backlog) == 3
    stored = drain(backlog)
    assert (count(stored), stored["metadata"]["labels"]) == (1000, {"tick": "999"})


def test_a_full_backlog_still_takes_shutdown(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CHANGES", 2)
    backlog = starting_at("Allocated")
    backlog.add(changes.SetLabel("a", ""), 0)
    backlog.add(changes.SetLabel("b", ""), 0)
    with pytest.raises(changes.RefusedError, match="2 changes are waiting"):
        backlog.add(changes.SetLabel("c", ""), 0)
    backlog.add(changes.Shutdown(), 0)
    assert states.state_of(drain(backlog)) == "Shutdown"


def test_a_server_cannot_grow_past_what_etcd_stores():
    backlog = starting_at("Allocated")
    backlog.add(changes.SetAnnotation("big", "x" * 250_000), 0)
    for number in range(700):
        backlog.add(AddListValue("players", f"{number:01024}"), 0)
    with pytest.raises(changes.RefusedError, match="would be larger"):
        [backlog.add(AddListValue("players", f"{number:01024}"), 0) for number in range(700, 1000)]


@pytest.mark.parametrize(("size", "kept"), [(4, MAX_UNREAD_UPDATES), (2**20, 4), (2**23, 1)])
async def test_a_slow_watcher_keeps_the_newest_updates(size, kept):
    watcher = Watcher(bytes(size))
    for number in range(1, 100):
        watcher.send(bytes([number]) * size)
    watcher.end()
    read = []
    while await watcher.next_size():
        read.append(watcher.take()[0])
    assert read == list(range(100 - kept, 100))


def test_large_changes_fill_the_backlog_until_it_is_written_but_a_state_gets_through():
    def replace_list(serial):
        backlog.add(UpdateList("players", values=tuple(f"{serial}-{each:01000}" for each in range(500))), 0)

    backlog = starting_at("Allocated")
    for _round in range(2):
        with pytest.raises(changes.RefusedError, match="bytes of changes are waiting"):
            [replace_list(serial) for serial in range(40)]
        assert len(backlog) > 10
        backlog.add(changes.Reserve(0), 0)
        assert states.state_of(drain(backlog)) == "Reserved"


def test_merging_annotations_keeps_every_step_within_their_limit():
    backlog, big = starting_at("Ready"), "x" * 200_000
    show(backlog, {"metadata": {"annotations": {"b": big}}})
    for key, value in [("a", "small"), ("b", "small"), ("a", big)]:
        backlog.add(changes.SetAnnotation(key, value), 0)
    annotations = drain(backlog)["metadata"]["annotations"]
    assert (annotations["a"], annotations["b"]) == (big, "small")


@pytest.mark.parametrize("frequent", [True, False], ids=["answered from memory", "answered in an outage"])
def test_an_acknowledged_count_or_list_does_not_write_over_a_later_allocation(frequent):
    backlog = starting_at("Allocated")
    backlog.add(UpdateCounter("rooms", count=9), 0)
    backlog.add(UpdateList("players", values=("gone", "kicked", "stays")), 0)
    drain(backlog)
    for step, change in enumerate(
        [UpdateCounter("rooms", count=2), UpdateList("players", values=("kicked", "stays", "new"))]
    ):
        entry = backlog.add(change, 0 if frequent else step + 1)
        assert entry.urgent != frequent
        entry.answer()
    others = [ONE_MORE, AddListValue("players", "allocated"), RemoveListValue("players", "kicked")]
    show(backlog, changes.sdk_patch(backlog.stored, others))
    stored = drain(backlog)
    assert (count(stored), list_of(stored, "players")["values"]) == (3, ["stays", "allocated", "new"])


def test_a_decrement_that_stops_at_zero_swallows_no_later_increment():
    backlog = starting_at("Allocated")
    backlog.add(UpdateCounter("rooms", count=5), 0)
    drain(backlog)
    backlog.add(UpdateCounter("rooms", diff=-5), 0).answer()
    show(backlog, {"status": {"counters": {"rooms": {"count": 3}}}})
    backlog.add(AddListValue("players", "a"), 60)
    assert not backlog.add(UpdateCounter("rooms", diff=2), 60).urgent
    backlog.add(UpdateCounter("rooms", diff=-1), 61)
    assert count(drain(backlog)) == 1


def test_a_count_that_is_set_every_frame_does_not_fill_the_backlog():
    backlog = starting_at("Allocated")
    for number in range(1, 1000):
        backlog.add(UpdateCounter("rooms", count=number % 7), 0).answer()
    assert (len(backlog), count(drain(backlog))) == (1, 999 % 7)


@pytest.mark.parametrize("seed", range(20))
def test_what_is_stored_is_what_the_game_was_told(seed):
    chance, backlog = random.Random(seed), starting_at("Allocated", capacity=6)

    def any_change():
        number, value = chance.randrange(7), chance.choice("abcd")
        counters = [UpdateCounter("rooms", **{field: number}) for field in ("count", "capacity", "diff")]
        lists = [AddListValue("players", value), RemoveListValue("players", value), UpdateList("players", number)]
        values = UpdateList("players", values=tuple(chance.sample("abcd", number // 2)))
        return chance.choice([*counters, UpdateCounter("rooms", diff=-number), *lists, values])

    for step in range(500):
        with suppress(changes.RefusedError):
            if chance.random() < 0.3:
                show(backlog, changes.sdk_patch(backlog.stored, [any_change()]) or {})
            elif not (entry := backlog.add(any_change(), step / 5)).urgent or chance.random() < 0.5:
                entry.answer()
        if step % 25 == 24:
            told = backlog.expected["status"]
            assert drain(backlog)["status"] == told
