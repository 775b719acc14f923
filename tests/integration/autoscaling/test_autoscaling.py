import hashlib
import time

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    EVENTS,
    FLEET_AUTOSCALERS,
    FLEETS,
    GAMESERVERS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from tests.support.autoscalers import WASM, autoscaler, buffer, endpoint, policy, wants
from tests.support.fleets import wait_ready
from tests.support.servers import allocate, from_fleet, post, set_state, state_now
from tests.support.waiting import eventually


@pytest.fixture
def create(api, namespace):
    return lambda *policy_and_name, **options: api.create(
        FLEET_AUTOSCALERS, namespace, autoscaler(*policy_and_name, **options)
    )


@pytest.fixture
def replicas(api, namespace):
    return lambda: api.get(FLEETS, namespace, "arena")["spec"]["replicas"]


@pytest.fixture
def reports(api, namespace):
    """Waits for a status with these fields, among which are the condition's reason and message."""

    def wait(name="scaler", **fields):
        def reported():
            status = api.get(FLEET_AUTOSCALERS, namespace, name).get("status") or {}
            status |= {key: each[key] for each in status.get("conditions", ()) for key in ("reason", "message")}
            assert {key: status.get(key) for key in fields} == fields, status
            return status

        return eventually(reported)

    return wait


def test_a_buffer_follows_allocations_at_once_and_spares_matches(
    api, namespace, make_fleet, allocator_url, create, reports, replicas
):
    create(buffer(2, 4))
    reports(ableToScale=False, reason="FleetNotFound")
    make_fleet(replicas=2)
    assert "lastScaleTime" not in reports(ableToScale=True, desiredReplicas=2, lastAppliedPolicy="Buffer")
    matches = [allocate(allocator_url, namespace) for _ in range(2)]
    assert reports(desiredReplicas=4, currentReplicas=4, scalingLimited=False)["lastScaleTime"]
    wait_ready(api, namespace, "arena", 2)
    matches.append(allocate(allocator_url, namespace))
    reports(desiredReplicas=4, scalingLimited=True)

    api.patch(FLEET_AUTOSCALERS, namespace, "scaler", {"spec": {"policy": buffer(1, 1)}})
    wait_ready(api, namespace, "arena", 0)
    assert replicas() == 1
    assert [state_now(api, namespace, name) for name in matches] == ["Allocated"] * 3


@pytest.mark.parametrize(
    ("kind", "section", "full"), [("Counter", "counters", {"count": 3}), ("List", "lists", {"values": list("abc")})]
)
def test_free_capacity_is_kept(api, namespace, make_fleet, allocator_url, create, reports, kind, section, full):
    make_fleet(replicas=1, **{section: {"rooms": {"capacity": 3}}})
    create(policy(kind, key="rooms", bufferSize=4, maxCapacity=30))
    wait_ready(api, namespace, "arena", 2)
    match = allocate(allocator_url, namespace)
    api.patch(GAMESERVERS, namespace, match, {"status": {section: {"rooms": full}}})
    reports(desiredReplicas=3, currentReplicas=3, lastAppliedPolicy=kind)
    set_state(api, namespace, match, "Shutdown")
    reports(desiredReplicas=2, currentReplicas=2)


def test_of_two_autoscalers_one_acts_and_the_other_reports_it(api, namespace, make_fleet, create, reports, replicas):
    make_fleet(replicas=1)
    create(buffer(2), "first")
    reports("first", desiredReplicas=2)
    generation = api.get(FLEETS, namespace, "arena")["metadata"]["generation"]
    create(buffer(3), "another")
    assert "FleetAutoscaler first holds" in reports("another", ableToScale=False, reason="Conflict")["message"]
    reports("first", ableToScale=True, currentReplicas=2)
    assert api.get(FLEETS, namespace, "arena")["metadata"]["generation"] == generation
    assert eventually(lambda: api.list(EVENTS, namespace, fields="reason=Conflict"))[0]["type"] == "Warning"

    api.delete(FLEET_AUTOSCALERS, namespace, "first")
    reports("another", ableToScale=True, desiredReplicas=3)
    assert replicas() == 3


def test_a_webhook_is_obeyed_only_while_it_makes_sense(
    namespace, make_fleet, allocator_url, create, reports, replicas, tmp_path
):
    make_fleet(replicas=1)
    allocate(allocator_url, namespace)
    with endpoint(wants(3), tls_folder=tmp_path) as hook:
        create(policy("Webhook", hook.settings), seconds=1)
        reports(desiredReplicas=3, lastAppliedPolicy="Webhook")
        eventually(lambda: dig(hook.requests[-1][2], "request", "status", "totalAllocations") == 1)
        assert (
            post(allocator_url, from_fleet(namespace, gameServerSelectors=[{"counters": {"a": {"minCount": 1}}}]))[0]
            == 429
        )
        eventually(lambda: dig(hook.requests[-1][2], "request", "status", "demand", "refused") == 1)
        assert not any("ledger" in request["request"]["status"] for _, _, request in hook.requests)

        hook.body = wants(2_000_000_000)
        assert "response.replicas" in reports(ableToScale=False, reason="InvalidReply")["message"]
        hook.status, hook.body = 503, wants(0)
        assert "status 503" in reports(ableToScale=False, reason="WebhookFailed")["message"]
        assert replicas() == 3
        hook.body, hook.status = b'{"response": {"scale": false, "replicas": 0}}', 200
        reports(ableToScale=True, desiredReplicas=3)
        assert replicas() == 3


def test_a_wasm_module_sizes_the_fleet(namespace, make_fleet, allocator_url, create, reports, replicas):
    make_fleet(replicas=1)
    allocate(allocator_url, namespace)
    with endpoint(WASM) as host:
        config = {"after": '"totalAllocations":', "plus": "2"}
        source = {"from": {"url": host.settings}, "hash": hashlib.sha256(WASM).hexdigest()}
        create(policy("Wasm", config=config, **source), seconds=1)
        reports(desiredReplicas=3, currentReplicas=3, lastAppliedPolicy="Wasm")
        assert (replicas(), len(host.requests)) == (3, 1)


def test_a_chain_falls_back_and_returns(make_fleet, create, reports, replicas):
    make_fleet(replicas=1)
    tomorrow = policy("Schedule", between={"start": timestamp(time.time() + 86400)}, policy=buffer(9))
    with endpoint(b"") as hook:
        hook.status = 500
        chain = [tomorrow, policy("Webhook", hook.settings) | {"id": "hook"}, buffer(2) | {"id": "spare"}]
        create(policy("Chain", chain))
        status = reports(desiredReplicas=2, lastAppliedPolicy="Chain:spare:Buffer", ableToScale=True, reason="Fallback")
        assert status["message"].startswith("hook: ")
        hook.body, hook.status = wants(3), 200
        reports(desiredReplicas=3, lastAppliedPolicy="Chain:hook:Webhook", reason="PolicyApplied")
        assert replicas() == 3


def test_a_schedule_leaves_the_fleet_alone_until_it_begins(make_fleet, create, reports, replicas):
    make_fleet(replicas=1)
    begins = timestamp(time.time() + 5)
    period = {"startCron": "* * * * *", "duration": "5m", "timezone": "Asia/Tokyo"}
    create(policy("Schedule", between={"start": begins}, activePeriod=period, policy=buffer(2)), seconds=1)
    assert reports(desiredReplicas=2, lastAppliedPolicy="Schedule")["lastScaleTime"] >= begins
    assert replicas() == 2


def test_shrinking_waits_for_the_delay(make_fleet, create, reports, replicas):
    make_fleet(replicas=3)
    earliest = timestamp(time.time() + 4)
    create(buffer(1), scaleDownDelaySeconds=4)
    reports(desiredReplicas=3, reason="ScaleDownDelayed")
    assert reports(desiredReplicas=1, reason="PolicyApplied")["lastScaleTime"] >= earliest
    assert replicas() == 1


def test_a_rate_buffer_grows_with_a_rush_and_shrinks_after_it(namespace, make_fleet, allocator_url, create, reports):
    make_fleet(replicas=6, simulate="slow", simulate_seconds=6)
    for _ in range(4):
        allocate(allocator_url, namespace)
    create(policy("Rate", maxReplicas=9, minBufferSize=1, windowSeconds=12, initialStartupSeconds=0))
    assert reports(desiredReplicas=9, scalingLimited=True)["rate"]["startupSeconds"] >= 6
    assert reports(desiredReplicas=5, scalingLimited=False)["rate"]["allocationsPerSecond"] == 0
