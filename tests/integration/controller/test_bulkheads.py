"""One broken namespace or object leaves the controller working for all the others."""

import asyncio
import secrets

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import annotations_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    EVENTS,
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
    NAMESPACES,
    NODES,
    PODS,
)
from muster.kube import Client, load_config
from muster.service.events import Events
from muster.service.runtime import running
from tests.support.clusters.nodes import fleet_on, private_nodes
from tests.support.clusters.policies import dry_write, policy
from tests.support.clusters.webhooks import hanging_webhook
from tests.support.fleets import fleet, gameserver, servers_of, wait_ready
from tests.support.metrics import scrape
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


@pytest.mark.parametrize("resource", [GAMESERVER_SETS, PODS], ids=["set", "pod"])
def test_a_500_while_a_set_or_pod_is_created_is_no_refusal(api, namespace, resource):
    template = fleet()["spec"]["template"]
    spec = template["spec"]["template"]["spec"] if resource is PODS else {"replicas": 0, "template": template}
    probe = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": "probe"}, "spec": spec}
    with hanging_webhook(api, namespace, resource, "CREATE", seconds=1) as hook:
        eventually(lambda: hook.is_in_force(lambda: api.create(resource, namespace, probe, dry_run=True)))
        api.create(FLEETS, namespace, fleet(replicas=1))
        eventually(lambda: "ApiUnavailable" in reasons(api, namespace))
        assert condition(api, namespace, "ReplicaFailure", "False")
    wait_ready(api, namespace, "arena", 1)
    assert not {"SetRefused", "Error"} & set(reasons(api, namespace))


def test_a_failing_api_server_is_an_outage_and_no_failure_of_the_build(api, namespace):
    with hanging_webhook(api, namespace, GAMESERVERS, "CREATE", seconds=1) as hook:
        eventually(lambda: hook.is_in_force(lambda: api.create(GAMESERVERS, namespace, gameserver(), dry_run=True)))
        api.create(FLEETS, namespace, fleet())
        eventually(lambda: "ApiUnavailable" in reasons(api, namespace))
        assert condition(api, namespace, "ReplicaFailure", "False")
    wait_ready(api, namespace, "arena", 2)
    assert "SetRefused" not in reasons(api, namespace)


@pytest.mark.exclusive
def test_an_object_that_is_nested_too_deeply_is_set_aside_until_it_is_mended(api, sandbox, namespace, make_fleet):
    def patch_status(value):
        # Python's own JSON encoder could not write the deep value.
        body = b'{"status": {"deep": %s}}' % value
        api._send("PATCH", GAMESERVERS.path(namespace, odd), body, "application/merge-patch+json")

    odd, _ = map(name_of, make_fleet())
    patch_status(b"[" * 600 + b"]" * 600)
    eventually(lambda: "SetAside" in reasons(api, namespace))
    assert "nested more than" in annotations_of(api.get(GAMESERVERS, namespace, odd))[names.SET_ASIDE_ANNOTATION]
    assert scrape(sandbox, "controller-1").value("muster_set_aside_objects", kind="GameServer") >= 1
    scale(api, namespace, 3)
    wait_ready(api, namespace, "arena", 3)
    patch_status(b"null")
    eventually(lambda: names.SET_ASIDE_ANNOTATION not in annotations_of(api.get(GAMESERVERS, namespace, odd)))
    assert state_now(api, namespace, odd) == "Ready"


def test_a_server_that_cannot_be_retired_is_reported_and_its_set_goes_on(api, namespace):
    with private_nodes(api, namespace, 2) as (closing, staying):
        protected = name_of(fleet_on(api, namespace, [closing, staying], [1, 1])[0])
        with policy(api, namespace, f"object.metadata.name != '{protected}'", "Forbidden"):
            eventually(lambda: "not this one" in str(dry_write(api, namespace, protected)))
            api.patch(NODES, None, closing, {"spec": {"unschedulable": True}})
            scale(api, namespace, 3)
            eventually(lambda: len(servers_of(api, namespace, "arena")) == 4)
            eventually(lambda: "WriteRefused" in reasons(api, namespace))
            eventually(lambda: condition(api, namespace, "ReplicaFailure", "False"))
        eventually(lambda: protected not in map(name_of, servers_of(api, namespace, "arena")))


async def test_a_namespace_with_a_flood_of_events_costs_no_other_its_own(api, sandbox, namespace, other_namespace):
    noisy, quiet = (api.create(FLEETS, each, fleet(replicas=0)) for each in (other_namespace, namespace))
    async with Client(load_config(sandbox.kubeconfig)) as client:
        events = Events(client, "test")
        for _ in range(200):
            events.record(noisy, "Noise", "again")
        events.record(quiet, "Rare", "once")
        async with running(events.run()):
            await asyncio.to_thread(eventually, lambda: "Rare" in reasons(api, namespace))
