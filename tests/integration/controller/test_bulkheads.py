"""One broken namespace or object leaves the controller working for all the others."""

import secrets

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import annotations_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    EVENTS,
    FLEETS,
    GAMESERVERS,
    NAMESPACES,
    PODS,
)
from tests.support.clusters.webhooks import hanging_webhook
from tests.support.fleets import fleet, gameserver, wait_ready
from tests.support.servers import condition, scale, state_now, wait_state
from tests.support.waiting import eventually


@pytest.fixture
def other_namespace(api):
    name = f"test-{secrets.token_hex(4)}"
    api.create(NAMESPACES, None, {"metadata": {"name": name}})
    yield name
    api.discard_namespace(name)


def reasons(api, namespace):
    return [event["reason"] for event in api.list(EVENTS, namespace)]


@pytest.mark.exclusive
def test_a_namespace_whose_pods_hang_holds_up_no_other(api, namespace, other_namespace):
    with hanging_webhook(api, other_namespace, PODS, "CREATE") as hook:
        api.create(FLEETS, other_namespace, fleet(replicas=100))
        eventually(lambda: len(hook.calls) >= 16)
        api.create(GAMESERVERS, namespace, gameserver())
        wait_state(api, namespace, "solo", "Ready")
        assert not hook.some_call_was_given_up()


def test_a_failing_api_server_is_an_outage_and_no_failure_of_the_build(api, namespace):
    with hanging_webhook(api, namespace, GAMESERVERS, "CREATE", seconds=1) as hook:
        eventually(lambda: hook.is_in_force(lambda: api.create(GAMESERVERS, namespace, gameserver(), dry_run=True)))
        api.create(FLEETS, namespace, fleet())
        eventually(lambda: "ApiUnavailable" in reasons(api, namespace))
        assert condition(api, namespace, "ReplicaFailure", "False")
    wait_ready(api, namespace, "arena", 2)
    assert "SetRefused" not in reasons(api, namespace)


@pytest.mark.exclusive
def test_an_object_that_is_nested_too_deeply_is_set_aside_until_it_is_mended(api, namespace, make_fleet):
    def patch_status(value):
        # Python's own JSON encoder could not write the deep value.
        body = b'{"status": {"deep": %s}}' % value
        api._send("PATCH", GAMESERVERS.path(namespace, odd), body, "application/merge-patch+json")

    odd, _ = map(name_of, make_fleet())
    patch_status(b"[" * 600 + b"]" * 600)
    eventually(lambda: "SetAside" in reasons(api, namespace))
    assert "nested more than" in annotations_of(api.get(GAMESERVERS, namespace, odd))[names.SET_ASIDE_ANNOTATION]
    scale(api, namespace, 3)
    wait_ready(api, namespace, "arena", 3)
    patch_status(b"null")
    eventually(lambda: names.SET_ASIDE_ANNOTATION not in annotations_of(api.get(GAMESERVERS, namespace, odd)))
    assert state_now(api, namespace, odd) == "Ready"
