import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    finalizers_of,
    is_deleting,
    key_of,
    name_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import is_in_use, is_leaving
from tests.support.fleets import fleet
from tests.support.modules import task
from tests.support.waiting import eventually

ABSENT = {"name": "arena", "state": "absent"}


@pytest.fixture
def match(make_fleet, start_match):
    """One of a fleet's three servers."""
    return start_match(make_fleet(replicas=3)[0])


@pytest.fixture
def unprotected(api, namespace, match):
    """Deleting the fleet would end its matches, as it does under upstream."""
    api.patch(FLEETS, namespace, "arena", {"metadata": {"annotations": {names.END_MATCHES_ANNOTATION: "true"}}})


def staying(api, namespace):
    return [name_of(server) for server in api.list(GAMESERVERS, namespace) if not is_leaving(server)]


def test_check_mode_with_force_reports_a_change_and_touches_nothing(play, api, namespace, match):
    before = api.list(GAMESERVERS, namespace)
    results = play(
        fleet_plan=task("fleet", check=True, force=True, wait=True, **ABSENT),
        server_plan=task("gameserver", check=True, force=True, wait=True, state="absent", name=name_of(match)),
    )
    assert [(result["changed"], len(result["retired"])) for result in results.values()] == [(True, 3), (True, 1)]
    assert results["fleet_plan"]["deleted"]
    assert api.list(GAMESERVERS, namespace) == before
    stored = api.get(FLEETS, namespace, "arena")
    assert (stored["spec"]["replicas"], is_deleting(stored)) == (3, False)


@pytest.mark.needs_muster("its controller holds a deleted Fleet until the matches end")
def test_a_draining_fleet_keeps_its_match_and_then_goes(play, run, api, namespace, match):
    eventually(lambda: names.DRAIN_FINALIZER in finalizers_of(api.get(FLEETS, namespace, "arena")))
    results = play(
        removed=task("fleet", **ABSENT),
        again=task("fleet", **ABSENT),
        revived=task("fleet", may_fail=True, definition=fleet()),
        waited=task("fleet", may_fail=True, wait=True, wait_timeout=1, **ABSENT),
    )
    for name, changed in (("removed", True), ("again", False)):
        assert (results[name]["changed"], results[name]["deleted"]) == (changed, True)
        assert [server["name"] for server in results[name]["spared"]] == [name_of(match)]
    assert "is being deleted" in results["revived"]["msg"]
    assert f"in use: {name_of(match)}" in results["waited"]["msg"]
    eventually(lambda: staying(api, namespace) == [name_of(match)])

    api.patch(GAMESERVERS, *key_of(match), {"status": {"state": "Shutdown"}})
    assert not run("fleet", wait=True, **ABSENT)["failed"]
    assert api.list(FLEETS, namespace) == api.list(GAMESERVERS, namespace) == []


@pytest.mark.usefixtures("unprotected")
def test_an_unprotected_fleet_stays_at_zero_until_its_match_ends(run, api, namespace, match):
    # Ownership decides what a deletion takes with it, whatever the labels say.
    api.patch(GAMESERVERS, *key_of(match), {"metadata": {"labels": {names.FLEET_LABEL: "elsewhere"}}})
    assert not run("fleet", check=True, **ABSENT)["deleted"]
    first, second = run("fleet", **ABSENT), run("fleet", **ABSENT)
    assert [(result["changed"], result["deleted"]) for result in (first, second)] == [(True, False), (False, False)]
    assert "stays at 0 replicas" in first["warnings"]
    stored = api.get(FLEETS, namespace, "arena")
    assert (stored["spec"]["replicas"], is_deleting(stored)) == (0, False)
    assert staying(api, namespace) == [name_of(match)]

    api.patch(GAMESERVERS, *key_of(match), {"status": {"state": "Shutdown"}})
    last = run("fleet", wait=True, **ABSENT)
    assert (last["changed"], last["deleted"], last["failed"]) == (True, True, False)
    assert api.list(FLEETS, namespace) == []


@pytest.mark.usefixtures("unprotected")
def test_an_unprotected_fleet_that_is_scaled_up_again_is_not_deleted(run, api, namespace, match):
    def autoscaler(call):
        answer = call.forward()
        if call.is_write and "/fleets/" in call.path:
            api.patch(FLEETS, namespace, "arena", {"spec": {"replicas": 3}})
        return answer

    assert "FleetAutoscaler" in run("fleet", intercept=autoscaler, **ABSENT)["msg"]
    assert not is_deleting(api.get(FLEETS, namespace, "arena"))
    assert is_in_use(api.get(GAMESERVERS, *key_of(match)))


def test_force_ends_the_match(run, api, namespace, match):
    result = run("fleet", force=True, wait=True, **ABSENT)
    assert (name_of(match), "Allocated") in [(server["name"], server["state"]) for server in result["retired"]]
    assert result["spared"] == api.list(FLEETS, namespace) == api.list(GAMESERVERS, namespace) == []
    assert not run("fleet", force=True, **ABSENT)["changed"]


@pytest.mark.usefixtures("unprotected")
def test_servers_that_cannot_be_listed_are_not_taken_for_none(run, api, namespace):
    def outage(call):
        return (503, b"overloaded") if "/gameservers?" in call.path else call.forward()

    result = run("fleet", intercept=outage, request_retries=1, **ABSENT)
    assert (result["failed"], result["deleted"]) == (True, False)
    assert not is_deleting(api.get(FLEETS, namespace, "arena"))
