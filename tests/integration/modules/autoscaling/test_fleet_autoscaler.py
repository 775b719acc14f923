import json

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import is_deleting, key_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEET_AUTOSCALERS,
    FLEETS,
    GAMESERVERS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import is_in_use
from tests.support.autoscalers import autoscaler, buffer, policy
from tests.support.clusters.relay import answer_once
from tests.support.fleets import fleet
from tests.support.modules import task

RATE = policy("Rate", maxReplicas=5)
ROOMS = policy("Counter", key="rooms", bufferSize=2, maxCapacity=9)


def test_from_creation_to_removal(play, is_muster):
    second = {"policy": RATE, "scale_down_delay": 60} if is_muster else {"policy": ROOMS}
    first = {"name": "scaler", "fleet": "arena", "policy": buffer("2", minReplicas=3)}
    results = play(
        planned=task("fleet_autoscaler", check=True, **first),
        created=task("fleet_autoscaler", **first),
        again=task("fleet_autoscaler", **first),
        replaced=task("fleet_autoscaler", name="scaler", sync_interval=5, **second),
        listed=task("fleet_autoscaler_info", fleet="arena"),
        removal_planned=task("fleet_autoscaler", check=True, name="scaler", state="absent"),
        removed=task("fleet_autoscaler", name="scaler", state="absent", wait=True),
        removed_again=task("fleet_autoscaler", name="scaler", state="absent"),
    )
    assert [name for name, result in results.items() if not result["changed"]] == ["again", "listed", "removed_again"]
    assert results["created"]["fleet_autoscaler"]["spec"]["policy"] == buffer(2, minReplicas=3)
    (stored,) = results["listed"]["fleet_autoscalers"]
    assert set(stored["spec"]["policy"]) == set(second["policy"])
    assert stored["spec"].get("scaleDownDelaySeconds") == second.get("scale_down_delay")
    assert (stored["spec"]["fleetName"], stored["spec"]["sync"]["fixedInterval"]["seconds"]) == ("arena", 5)


def test_a_policy_replaces_one_that_another_tool_wrote(run, api, namespace, is_muster):
    api.create(FLEET_AUTOSCALERS, namespace, autoscaler(buffer(2, minReplicas=9)))
    first, again = (run("fleet_autoscaler", name="scaler", policy=buffer(2)) for _ in range(2))
    # Agones' webhook writes out the zero.
    assert first["fleet_autoscaler"]["spec"]["policy"] == (buffer(2) if is_muster else buffer(2, minReplicas=0))
    assert not again["changed"]
    assert run("fleet_autoscaler_info", fleet="another")["fleet_autoscalers"] == []


def test_mistakes_name_their_field_and_store_nothing(run, api, namespace):
    for options, words in [
        ({"policy": buffer()}, "spec.fleetName: is required"),
        ({"fleet": "arena", "policy": buffer(maxReplica=3)}, "did you mean 'maxReplicas'"),
        ({"fleet": "arena", "policy": buffer(5, 4)}, "spec.policy.buffer.maxReplicas"),
    ]:
        assert words in run("fleet_autoscaler", name="scaler", **options)["msg"]
    assert api.list(FLEET_AUTOSCALERS, namespace) == []


def test_a_schedule_in_local_time_is_stored_once(run):
    schedule = {"between": {"start": "2100-02-20 16:00:00-0500", "end": "2100-02-21T16:00:00-05:00"}}
    options = {"name": "scaler", "fleet": "arena", "policy": policy("Schedule", **schedule, policy=buffer())}
    first, again = (run("fleet_autoscaler", **options) for _ in range(2))
    assert first["fleet_autoscaler"]["spec"]["policy"]["schedule"]["between"]["start"] == "2100-02-20T21:00:00Z"
    assert (again["changed"], again["failed"]) == (False, False)


def test_a_manifest_does_not_shrink_a_fleet_that_an_autoscaler_holds(run, api, namespace, is_muster):
    manifest = fleet(replicas=2)
    run("fleet", definition=manifest)
    assert not run("fleet_autoscaler", definition=autoscaler(buffer(20)), wait=True)["failed"]
    before = api.get(FLEETS, namespace, "arena")
    assert before["spec"]["replicas"] == 20

    again = run("fleet", definition=manifest)
    assert (again["changed"], again["fleet"]["spec"]["replicas"]) == (False, 20)
    assert "stays at 20 replicas, not 2, because FleetAutoscaler scaler" in again["msg"]
    assert [(each["autoscaler"], each["ignored_replicas"]) for each in again["autoscaled"]] == [("scaler", 2)]
    assert again["warnings"] == "[]"
    assert "stays at 20 replicas, not 3" in run("fleet", name="arena", replicas=3)["warnings"]
    labelled = run("fleet", definition=manifest, labels={"tier": "eu"})
    assert (labelled["changed"], labelled["fleet"]["metadata"]["labels"]) == (True, {"tier": "eu"})
    assert labelled["fleet"]["metadata"]["generation"] == before["metadata"]["generation"]

    has_a_status = answer_once(FLEET_AUTOSCALERS, lambda: api.get(FLEET_AUTOSCALERS, namespace, "second").get("status"))
    briefly = {"wait": True, "wait_timeout": 3, "intercept": has_a_status}
    second = run("fleet_autoscaler", definition=autoscaler(buffer(), "second"), **briefly)
    assert (second["changed"], "also named by FleetAutoscaler scaler" in second["warnings"]) == (True, True)
    # Agones lets both act.
    assert "Conflict: FleetAutoscaler scaler holds" in second["msg"] if is_muster else not second["failed"]

    for name in ("second", "scaler"):
        api.delete(FLEET_AUTOSCALERS, namespace, name)
    freed = run("fleet", definition=manifest)
    assert (freed["fleet"]["spec"]["replicas"], freed["autoscaled"]) == (2, [])


def as_under_agones(call):
    """The real reply, but with a schema that lacks the delay."""
    status, body = call.forward()
    if "/openapi/" in call.path:
        body = body.replace(b"scaleDownDelaySeconds", b"other")
    return status, body


def test_what_agones_lacks_is_refused_there(run, api, namespace):
    def attempt(**options):
        return run("fleet_autoscaler", intercept=as_under_agones, name="scaler", fleet="arena", **options)

    assert attempt(policy=policy("Chain", [RATE]))["msg"].startswith("spec.policy.chain[0].type: Rate needs Muster")
    assert attempt(policy=buffer(), scale_down_delay=5)["msg"].startswith("spec.scaleDownDelaySeconds: ")
    assert api.list(FLEET_AUTOSCALERS, namespace) == []
    assert "scaleDown" not in json.dumps(attempt(policy=buffer(), scale_down_delay=0)["fleet_autoscaler"])


DRAINING = pytest.mark.needs_muster("its controller holds a deleted Fleet until the matches end")


@pytest.mark.parametrize("drains_itself", [pytest.param(True, marks=DRAINING), False])
def test_an_autoscaler_does_not_undo_a_fleet_s_removal(run, api, namespace, make_fleet, start_match, drains_itself):
    match = start_match(make_fleet(replicas=2)[0])
    run("fleet_autoscaler", definition=[autoscaler(buffer(1)), autoscaler(buffer(), "unrelated", fleet="duel")])
    if not drains_itself:
        api.patch(FLEETS, namespace, "arena", {"metadata": {"annotations": {names.END_MATCHES_ANNOTATION: "true"}}})
    doomed = [] if drains_itself else ["scaler"]
    for check in (True, False):
        assert len(api.list(FLEET_AUTOSCALERS, namespace)) == 2
        result = run("fleet", check=check, name="arena", state="absent")
        assert (result["failed"], result["deleted"], result["removed_autoscalers"]) == (False, drains_itself, doomed)
    stored = api.get(FLEETS, namespace, "arena")
    assert is_deleting(stored) if drains_itself else stored["spec"]["replicas"] == 0
    assert set(map(name_of, api.list(FLEET_AUTOSCALERS, namespace))) == {"scaler", "unrelated"} - set(doomed)
    assert is_in_use(api.get(GAMESERVERS, *key_of(match)))
