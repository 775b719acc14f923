import random

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.demand import Demand
from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.scale_down_delay import ScaleDownDelay
from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.sizes import (
    PolicyError,
    Size,
    allocated_among,
    buffer_size,
    capacity_size,
    rate_buffer,
    rate_size,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.node_load import NodeLoad


def entry(kind, count, capacity):
    return {"capacity": capacity} | ({"count": count} if kind == "Counter" else {"values": list(range(count))})


def size_for(kind, policy, allocated=(), ready=0, *, each=10, initial=0, reserved=0):
    """`allocated` holds the count on each Allocated server."""
    section = f"{kind.lower()}s"
    fleet = {
        "metadata": {"name": "arena"},
        "spec": {"template": {"spec": {section: {"rooms": entry(kind, initial, each)}}}},
    }
    present = [("Allocated", count) for count in allocated] + [("Ready", initial)] * ready
    present += [("Reserved", initial)] * reserved + [("Shutdown", 0)]
    servers = [
        {"metadata": {"name": f"s{at}"}, "status": {"state": state, section: {"rooms": entry(kind, count, each)}}}
        for at, (state, count) in enumerate(present)
    ]
    return capacity_size({"key": "rooms", "maxCapacity": 1000} | policy, kind, fleet, servers, NodeLoad())


@pytest.mark.parametrize(
    ("policy", "allocated", "expected"),
    [
        ({"bufferSize": 5}, 8, Size(13)),
        ({"bufferSize": "30%", "minReplicas": 1}, 8, Size(12)),
        ({"bufferSize": "30%", "minReplicas": 1}, 7, Size(10)),
        ({"bufferSize": "30%", "minReplicas": 2}, 0, Size(2, True)),
        ({"bufferSize": 5, "minReplicas": 10}, 1, Size(10, True)),
        ({"bufferSize": 5}, 15, Size(20)),
        ({"bufferSize": 5}, 16, Size(20, True)),
    ],
)
def test_buffer(policy, allocated, expected):
    assert buffer_size({"maxReplicas": 20} | policy, allocated) == expected


def test_reserved_and_departing_servers_are_not_allocated():
    servers = [{"metadata": {}, "status": {"state": state}} for state in ("Allocated", "Reserved", "Ready")]
    assert allocated_among([*servers, {"metadata": {"deletionTimestamp": "x"}, "status": {"state": "Allocated"}}]) == 1


@pytest.mark.parametrize("kind", ["Counter", "List"])
@pytest.mark.parametrize(
    ("policy", "fleet", "expected"),
    [
        ({"bufferSize": 15}, {"allocated": (9, 9, 9)}, Size(5)),
        ({"bufferSize": 15, "maxCapacity": 45}, {"allocated": (9, 9, 9)}, Size(4, True)),
        ({"bufferSize": "20%", "minCapacity": 1}, {"allocated": (9, 9, 9)}, Size(4)),
        ({"bufferSize": 15}, {"allocated": (6, 6), "ready": 3}, Size(3)),
        ({"bufferSize": 20}, {"ready": 2}, Size(2)),
        ({"bufferSize": 15}, {}, Size(2)),
        ({"bufferSize": 15}, {"initial": 7}, Size(5)),
        ({"bufferSize": 5, "minCapacity": 35}, {"ready": 1}, Size(4, True)),
        ({"bufferSize": 5, "minCapacity": 35}, {"ready": 9}, Size(4, True)),
        ({"bufferSize": "20%", "minCapacity": 5}, {"ready": 4}, Size(1, True)),
        ({"bufferSize": "20%", "minCapacity": 25}, {"ready": 4}, Size(3, True)),
        ({"bufferSize": 30, "maxCapacity": 40}, {"allocated": (10, 10, 10), "ready": 3}, Size(4, True)),
        ({"bufferSize": 15, "maxCapacity": 45}, {"allocated": (9, 9, 9), "ready": 2}, Size(4, True)),
        ({"bufferSize": 5, "maxCapacity": 20}, {"allocated": (10, 10, 10), "ready": 1}, Size(3, True)),
        ({"bufferSize": 5}, {"reserved": 3, "ready": 2}, Size(3)),
        ({"bufferSize": 5, "maxCapacity": 5}, {"ready": 2}, Size(1, True)),
    ],
)
def test_counter_and_list(kind, policy, fleet, expected):
    assert size_for(kind, policy, **fleet) == expected


@pytest.mark.parametrize(
    ("policy", "fleet", "reason"),
    [
        ({"key": "seats", "bufferSize": 5}, {}, "UnknownKey"),
        ({"bufferSize": 5}, {"initial": 10}, "NoRoom"),
        ({"bufferSize": 5, "minCapacity": 5}, {"each": 0}, "NoRoom"),
    ],
)
def test_a_counter_that_cannot_be_scaled_on_says_why(policy, fleet, reason):
    with pytest.raises(PolicyError) as raised:
        size_for("Counter", policy, **fleet)
    assert raised.value.reason == reason


def test_a_counter_policy_that_reacts_to_its_own_changes_comes_to_rest():
    chance = random.Random(5)
    for _ in range(600):
        each, least = chance.randint(1, 12), chance.randint(1, 60)
        size = chance.choice([chance.randint(1, least), f"{chance.randint(1, 99)}%"])
        policy = {"bufferSize": size, "minCapacity": least, "maxCapacity": least + chance.choice([0, 3, 40])}
        allocated = [chance.randint(0, each) for _ in range(chance.randint(0, 6))]
        initial, ready, answers = chance.randrange(each), chance.randint(0, 12), []
        for _ in range(5):
            answers.append(size_for("Counter", policy, allocated, ready, each=each, initial=initial))
            ready = max(answers[-1].replicas - len(allocated), 0)
        assert answers[-1] == answers[-2] == answers[-3], (policy, each, initial, allocated, answers)


RATE = {"minBufferSize": 2, "headroomPercent": 50, "maxReplicas": 100}


@pytest.mark.parametrize(
    ("policy", "rate", "startup", "expected"),
    [
        ({}, 0, 30, Size(12)),
        ({}, 2, 9.5, Size(40)),
        ({"headroomPercent": 0}, 2, 9.5, Size(30)),
        ({"maxBufferSize": 8}, 2, 9.5, Size(18, True)),
        ({}, 50, 9.5, Size(100, True)),
        ({"minReplicas": 20}, 0, 30, Size(20, True)),
    ],
)
def test_rate(policy, rate, startup, expected):
    assert rate_size(RATE | policy, 10, rate_buffer(RATE | policy, rate, startup)) == expected


def test_the_rate_rises_within_one_start_up_and_falls_over_the_window():
    demand = Demand(0)
    for tenth in range(1, 51):
        demand.allocated(1, 100 + tenth / 10)
    assert demand.per_second(60, 5, 105) == 10
    assert demand.per_second(60, 5, 130) == 50 / 60
    assert demand.per_second(60, 5, 166) == 0


def test_the_start_up_time_follows_recent_servers_and_ignores_a_straggler():
    demand = Demand(0)
    assert demand.startup_seconds is None
    for seconds in [60] * 100 + [4] * 20 + [900]:
        demand.started(seconds)
    assert demand.startup_seconds == 4


def sizes_under_delay(seconds, current, wanted_at):
    delay, sizes = ScaleDownDelay(seconds), []
    for now, wanted in wanted_at:
        sizes.append(current := delay.apply(wanted, current, now))
    return sizes


@pytest.mark.parametrize(
    ("seconds", "current", "wanted_at", "expected"),
    [
        (0, 9, [(0, 3), (1, 5), (2, 1)], [3, 5, 1]),
        (10, 9, [(0, 3), (9, 3), (10, 3)], [9, 9, 3]),
        (10, 2, [(0, 8), (100, 5), (105, 1), (110, 1), (115, 1)], [8, 8, 8, 5, 1]),
        (10, 8, [(0, 2), (5, 8), (6, 2), (15, 2), (16, 2)], [8, 8, 8, 8, 2]),
        (10, 8, [(0, 2), (1, 20)], [8, 20]),
    ],
)
def test_the_delay_holds_back_only_shrinking(seconds, current, wanted_at, expected):
    assert sizes_under_delay(seconds, current, wanted_at) == expected


def test_a_write_that_failed_does_not_start_the_delay_again_but_another_writer_does():
    delay = ScaleDownDelay(10)
    assert [delay.apply(3, 9, now) for now in (0, 10, 11)] == [9, 3, 3]
    assert [delay.apply(3, 50, now) for now in (12, 21, 22)] == [50, 50, 3]
