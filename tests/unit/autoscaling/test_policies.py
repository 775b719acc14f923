from dataclasses import replace
from datetime import datetime
from functools import partial

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.autoscalers import (
    autoscaler_update,
    holder_among,
    muster_only_fields,
    obstacle_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.demand import Demand
from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.policies import (
    Decision,
    Situation,
    decide,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.sizes import PolicyError, Size
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.node_load import NodeLoad
from muster.controller.autoscaling.advisers import PendingError
from muster.controller.autoscaling.schedule import is_active
from tests.support.autoscalers import buffer, policy


def at(text):
    return datetime.fromisoformat(text).timestamp()


def period(cron, duration="2h", timezone=""):
    return {"activePeriod": {"startCron": cron, "duration": duration, "timezone": timezone}}


BETWEEN = {"between": {"start": "2030-01-01T12:00:00+02:00", "end": "2030-01-02T00:00:00Z"}}
FRIDAYS = period("0 18 * * fri", "2h45m", "Europe/Berlin")


@pytest.mark.parametrize(
    ("schedule", "moment", "active"),
    [
        ({}, "2030-01-01T00:00:00Z", True),
        (BETWEEN, "2030-01-01T09:59:59Z", False),
        (BETWEEN, "2030-01-01T10:00:00Z", True),
        (BETWEEN, "2030-01-02T00:00:01Z", False),
        (BETWEEN | period("0 9 * * *"), "2030-01-01T09:30:00Z", False),
        ({"between": {"end": "0001-01-01T00:00:00Z"}}, "2030-01-01T00:00:00Z", True),
        (FRIDAYS, "2030-01-04T16:58:29Z", False),
        (FRIDAYS, "2030-01-04T16:58:30Z", True),
        (FRIDAYS, "2030-01-04T19:45:00Z", True),
        (FRIDAYS, "2030-01-04T19:45:01Z", False),
        (FRIDAYS, "2030-01-05T17:30:00Z", False),
        (FRIDAYS, "2030-07-05T16:00:00Z", True),
        (FRIDAYS, "2030-07-05T19:00:00Z", False),
        (period("0 23 ? * *"), "2030-01-02T00:30:00Z", True),
        (period("0 0 1 1 *", "1.5h"), "2030-01-01T01:29:00Z", True),
        (period("0 0 1 1 *", "90000ms"), "2030-01-01T00:01:31Z", False),
        (period("0 0 1 1 *", ""), "2030-06-01T00:00:00Z", True),
        (period("@daily", timezone="Asia/Tokyo"), "2030-01-01T16:59:00Z", True),
        (period("@daily", timezone="Asia/Tokyo"), "2030-01-02T00:30:00Z", False),
        *[(period(name, "10m"), "2030-01-01T00:05:00Z", True) for name in ("@yearly", "@annually", "@midnight")],
        (period("@yearly"), "2030-02-01T00:05:00Z", False),
        (period("@monthly"), "2030-02-01T00:05:00Z", True),
        (period("@monthly"), "2030-02-02T00:05:00Z", False),
        (period("@weekly"), "2030-01-06T00:05:00Z", True),
        (period("@weekly"), "2030-01-07T00:05:00Z", False),
        (period("@hourly", "10m"), "2030-01-01T07:05:00Z", True),
        (period("@hourly", "10m"), "2030-01-01T07:15:00Z", False),
        (period("@every 90m", "10m"), "2030-01-01T01:29:00Z", True),
        (period("@every 90m", "10m"), "2030-01-01T01:41:00Z", False),
        (period("@every 0s", "1s"), "2030-01-01T01:41:00Z", True),
        # The clocks go from 2:00 to 3:00 that night.
        (period("30 2 * * *", "1h", "Europe/Berlin"), "2030-03-31T01:40:00Z", True),
    ],
)
def test_schedule(schedule, moment, active):
    assert is_active(schedule, at(moment)) is active


@pytest.mark.parametrize(
    ("schedule", "field"),
    [
        (period("0 0 30 2 *"), "startCron"),
        (period("0 0 * * *", timezone="Mars/Olympus"), "timezone"),
        (period("0 0 * * *", "2 days"), "duration"),
    ],
)
def test_a_schedule_that_cannot_be_read_names_its_field(schedule, field):
    with pytest.raises(PolicyError, match=f"activePeriod.{field}: "):
        is_active(schedule, at("2030-01-01T00:00:00Z"))


def advice(_position, asked):
    answer = asked["webhook"]["answer"]
    if isinstance(answer, Exception):
        raise answer
    return answer


NOW = Situation({}, [], NodeLoad(), Demand(0), {}, advice, partial(is_active, now=at("2029-01-01T00:00:00Z")), 0)
DOWN = policy("Webhook", answer=PolicyError("WebhookFailed", "it is down"))
LATER = policy("Schedule", policy=buffer(9), **BETWEEN)
RATE = policy("Rate", maxReplicas=99, minBufferSize=2, windowSeconds=60, headroomPercent=0, initialStartupSeconds=10)


@pytest.mark.parametrize(
    ("chosen", "expected"),
    [
        (LATER, Decision(None, "")),
        (policy("Schedule", policy=buffer(9)), Decision(Size(9), "Schedule", True)),
        (policy("Chain", [LATER, buffer(3) | {"id": "usual"}]), Decision(Size(3), "Chain:usual:Buffer", True)),
        (policy("Chain", [DOWN, buffer(3)]), Decision(Size(3), "Chain:1:Buffer", True, None, ("0: it is down",))),
        (policy("Chain", [policy("Webhook", answer=0), buffer(3)]), Decision(Size(0), "Chain:0:Webhook")),
        (policy("Chain", [policy("Webhook", answer=None), buffer(3)]), Decision(None, "Chain:0:Webhook")),
        (policy("Chain", [LATER, LATER]), Decision(None, "")),
    ],
)
def test_the_first_policy_that_works_decides(chosen, expected):
    assert decide(chosen, NOW) == expected


def test_a_chain_that_fails_throughout_gives_every_cause():
    with pytest.raises(PolicyError, match=r"^0: it is down; spare: it is down$"):
        decide(policy("Chain", [DOWN, LATER, DOWN | {"id": "spare"}]), NOW)


def test_a_chain_does_not_fall_back_while_an_answer_is_on_its_way():
    with pytest.raises(PendingError):
        decide(policy("Chain", [policy("Webhook", answer=PendingError()), buffer(3)]), NOW)


def test_a_new_leader_goes_by_the_stored_rate_for_one_window():
    resumed = replace(NOW, earlier_rate={"allocationsPerSecond": 2, "startupSeconds": 4.5})
    assert decide(RATE, replace(resumed, now=59)).size == Size(10)
    assert decide(RATE, replace(resumed, now=61)).rate == {
        "allocationsPerSecond": 0,
        "startupSeconds": 4.5,
        "bufferSize": 2,
    }


def rival(name, created, held=None, **metadata):
    metadata |= {"name": name, "creationTimestamp": created}
    return {"metadata": metadata, "spec": {"fleetName": "arena"}, "status": {"fleetName": held}}


@pytest.mark.parametrize(
    "rivals",
    [
        [rival("a", "2"), rival("wins", "1")],
        [rival("z", "1"), rival("wins", "1")],
        [rival("a", "1"), rival("wins", "2", "arena")],
        [rival("a", "1", "another"), rival("wins", "2", "arena")],
        [rival("a", "1", "arena", deletionTimestamp="3"), rival("wins", "2")],
    ],
)
def test_one_autoscaler_holds_a_fleet(rivals):
    assert holder_among(rivals) is holder_among(reversed(rivals)) is rivals[1]


def test_what_agones_lacks_is_found_at_any_depth():
    spec = {"policy": policy("Chain", [7, policy("Schedule", policy=RATE)]), "scaleDownDelaySeconds": 5}
    assert muster_only_fields(spec) == ["spec.policy.chain[1].schedule.policy.type", "spec.scaleDownDelaySeconds"]
    assert muster_only_fields({"policy": buffer(), "scaleDownDelaySeconds": 0}) == []


def test_a_new_type_of_policy_drops_the_old_block_and_keeps_unknown_fields():
    merged = {"spec": {"policy": buffer() | RATE | {"future": 1}}}
    assert autoscaler_update({"spec": {"policy": buffer()}}, merged) == {"spec": {"policy": RATE | {"future": 1}}}


@pytest.mark.parametrize(
    ("status", "obstacle"),
    [
        ({}, "no controller"),
        ({"ableToScale": True, "observedGeneration": 1}, "no controller"),
        ({"ableToScale": False}, "Events say why"),
        ({"conditions": [{"type": "AbleToScale", "reason": "Conflict", "message": "held"}]}, "Conflict: held"),
        ({"ableToScale": True}, None),
    ],
)
def test_obstacles_under_either_control_plane(status, obstacle):
    found = obstacle_of({"metadata": {"generation": 2}, "status": status})
    assert found is None if obstacle is None else obstacle in found


@pytest.mark.parametrize(("chosen", "spare"), [(buffer(3), 3), (RATE, 2)])
def test_a_waiting_request_gets_a_server_of_its_own_and_counts_once(chosen, spare):
    def size_at(now):
        return decide(chosen, replace(NOW, demand=demand, now=now)).size.replicas

    demand = Demand(0)
    demand.waiting(5, 100)
    assert size_at(100) == spare + 5
    demand.allocated(2, 100.1)
    assert demand.servers_awaited(100.2) == 3
    # No new report has come, so those two were plain requests. Later the allocator is taken to be gone.
    assert (demand.servers_awaited(102), size_at(200)) == (5, spare)
