import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.diagnosis.findings import Survey
from ansible_collections.muster.agones.plugins.module_utils._rules.diagnosis.supply import diagnose_supply
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import parse_timestamp
from tests.support.autoscalers import autoscaler, buffer, policy
from tests.support.fleets import fleet
from tests.support.objects import a_node, rooms, server, stored

FULL = ("exhausted_fleets", "warning")
STARVED = ("exhausted_fleets", "error")
CAPPED = ("autoscaler_limits", "warning")
UNABLE = ("autoscalers", "error")
ODD = ("autoscalers", "warning")
ROOMS = policy("Counter", key="rooms", bufferSize=5, maxCapacity=20)
NIGHTS = policy("Schedule", policy=buffer(2, most=2))
RATE = policy("Rate", maxReplicas=2)


def members(*states, **fields):
    return [server(f"s{at}", each, labels={"agones.dev/fleet": "arena"}, **fields) for at, each in enumerate(states)]


def scaler(chosen, reason=None, name="scaler", **status):
    """Agones gives no reason."""
    conditions = [{"type": "AbleToScale", "reason": reason, "message": "why"}] if reason else []
    return stored(autoscaler(chosen, name)) | {"status": {"ableToScale": True, "conditions": conditions} | status}


def findings(servers, *autoscalers, replicas=2, nodes=None, age=0, **metadata):
    arena = stored(fleet(replicas=replicas, counters=rooms(0)), **metadata)
    now = parse_timestamp(arena["metadata"]["creationTimestamp"]) + age
    return list(diagnose_supply(Survey("games", [arena], [], servers, list(autoscalers), nodes=nodes), now))


def found(*parts, **options):
    return [(each.check, each.severity) for each in findings(*parts, **options)]


@pytest.mark.parametrize(
    ("servers", "options", "words"),
    [
        (members("Ready", "Ready"), {"nodes": {"node-a": a_node(unschedulable=True)}}, "none of its 2 Ready servers"),
        (members("Ready", metadata={"musterUnreadable": "deep"}), {}, "none of its 1 Ready servers"),
    ],
)
def test_a_fleet_whose_ready_servers_are_all_unusable_is_an_error(servers, options, words):
    (finding,) = findings(servers, **options)
    assert (finding.check, finding.severity, words in finding.problem) == (*STARVED, True)


@pytest.mark.parametrize(
    ("servers", "options", "words"),
    [
        (members("Allocated", "Reserved"), {}, "2 of 2 are in use Raise its replicas"),
        (members("Allocated", "Scheduled"), {}, "1 of 2 are in use, and the others have not started"),
        (members("Ready", metadata={"deletionTimestamp": "2026-01-01T00:00:00Z"}), {}, "0 of 2 are in use"),
        (members("Allocated", "Allocated", counters=rooms(9)), {}, "ask for room on an Allocated server may still"),
    ],
)
def test_a_fleet_with_nothing_to_offer_is_a_warning_that_says_why(servers, options, words):
    (finding,) = findings(servers, **options)
    assert (finding.check, finding.severity, finding.fleet) == (*FULL, ("games", "arena"))
    assert words in f"{finding.problem} {finding.advice}"


def test_a_fleet_that_can_serve_or_is_not_meant_to_is_no_finding():
    assert found(members("Allocated", "Ready"), nodes={"node-a": a_node()}) == []
    assert found(members("Allocated"), replicas=0) == []
    assert (
        found(members("Allocated"), scaler(buffer(), "FleetNotFound", ableToScale=False), deletionTimestamp="x") == []
    )


@pytest.mark.parametrize(
    ("chosen", "status", "servers", "expected"),
    [
        (buffer(2, most=2), {}, members("Allocated", "Ready"), [CAPPED]),
        (buffer(2, most=2), {}, members("Allocated", "Allocated"), [STARVED, CAPPED]),
        (buffer(2, most=2), {}, members("Allocated", "Scheduled"), [FULL, CAPPED]),
        (buffer("50%", most=2), {}, members("Allocated", "Allocated"), [STARVED, CAPPED]),
        (buffer(1, most=9, minReplicas=2), {}, members("Ready", "Ready"), []),
        (buffer(1, most=2, minReplicas=2), {}, members("Ready", "Ready"), []),
        (RATE, {"rate": {"bufferSize": 2}}, members("Allocated", "Ready"), [CAPPED]),
        (RATE, {"rate": {"bufferSize": 1}}, members("Allocated", "Ready"), []),
        (NIGHTS, {}, members("Allocated", "Ready"), [CAPPED]),
        (
            policy("Chain", [NIGHTS, buffer()]),
            {"lastAppliedPolicy": "Chain:0:Schedule"},
            members("Allocated", "Ready"),
            [CAPPED],
        ),
        (
            policy("Chain", [NIGHTS, buffer() | {"id": "a:b"}]),
            {"lastAppliedPolicy": "Chain:a:b:Buffer"},
            members("Allocated", "Ready"),
            [],
        ),
        (ROOMS, {}, members("Allocated", "Allocated", counters=rooms(1)), []),
        (ROOMS, {}, members("Allocated", "Allocated", counters=rooms(9)), [CAPPED]),
        (ROOMS, {}, members("Allocated", "Allocated", counters=rooms(10)), [STARVED, CAPPED]),
    ],
)
def test_only_an_upper_limit_counts_and_it_makes_a_full_fleet_an_error(chosen, status, servers, expected):
    assert found(servers, scaler(chosen, scalingLimited=True, **status)) == expected


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        (scaler(ROOMS, "UnknownKey", ableToScale=False), [UNABLE]),
        (scaler(ROOMS, "UnknownKey", ableToScale=False, observedGeneration=0), []),
        (scaler(NIGHTS, "WebhookFailed", ableToScale=False), [UNABLE]),
        (scaler(NIGHTS, "ScheduleInactive"), []),
        (scaler(buffer(), "Fallback"), [ODD]),
        (scaler(buffer(), "Conflict", ableToScale=False), [ODD]),
        (scaler(buffer(), "FleetNotFound", ableToScale=False), []),
        (stored(autoscaler(buffer())), []),
        (scaler(ROOMS, ableToScale=False), [UNABLE]),
        (scaler(NIGHTS, ableToScale=False), []),
        (scaler(policy("Chain", [NIGHTS, NIGHTS]), ableToScale=False), []),
        (scaler(policy("Chain", [NIGHTS, ROOMS]), ableToScale=False), [UNABLE]),
    ],
)
def test_an_autoscaler_that_cannot_scale(subject, expected):
    assert found(members("Ready"), subject) == expected


def test_an_autoscaler_that_never_gets_a_status_is_unable_unless_it_may_be_resting():
    assert found(members("Ready"), stored(autoscaler(ROOMS)), age=60) == [UNABLE]
    assert found(members("Ready"), stored(autoscaler(NIGHTS)), age=60) == []


def test_an_autoscaler_with_a_misspelt_fleet_is_told_the_nearest():
    (finding,) = findings(members("Ready"), stored(autoscaler(buffer(), fleet="arna")))
    assert ((finding.check, finding.severity), finding.advice.endswith("Did you mean arena?")) == (ODD, True)


def test_a_fleet_that_sleeps_is_not_exhausted():
    matches = members("Allocated", "Allocated")
    assert found(matches, scaler(RATE, rate={"bufferSize": 0})) == []
    assert found(matches, scaler(RATE, rate={"bufferSize": 1})) == [FULL]
