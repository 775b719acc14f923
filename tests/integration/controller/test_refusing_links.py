"""The controller behind a proxy that sheds load, or has lost its route."""

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    EVENTS,
    FLEETS,
    GAMESERVERS,
    PODS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import ROLE_LABEL
from tests.support.clusters.links import faulty_link
from tests.support.fleets import fleet, gameserver, wait_ready
from tests.support.servers import condition, sdk_allocate, state_now, wait_state
from tests.support.services import service
from tests.support.waiting import eventually

pytestmark = pytest.mark.exclusive


@pytest.fixture
def relay(sandbox, faults):
    """The relay in front of the only controller."""
    faults.stop("controller")
    with (
        faulty_link(sandbox.kubeconfig_for("muster-controller")) as (relay, kubeconfig),
        service(sandbox, "controller", "--sidecar-image=sidecar:1", kubeconfig=kubeconfig),
    ):
        yield relay


def test_a_429_while_a_set_or_pod_is_created_is_no_refusal(api, namespace, relay):
    relay.throttled_writes = rb"POST \S*/(gameserversets|pods) "
    relay.is_throttling = True
    api.create(FLEETS, namespace, fleet(replicas=1))
    api.create(GAMESERVERS, namespace, gameserver())

    def reports():
        return {(each["involvedObject"]["name"], each["reason"]) for each in api.list(EVENTS, namespace)}

    eventually(lambda: reports() == {("arena", "ApiUnavailable"), ("solo", "ApiUnavailable")})
    assert not condition(api, namespace, "ReplicaFailure")
    relay.is_throttling = False
    wait_ready(api, namespace, "arena", 1)
    wait_state(api, namespace, "solo", "Ready")
    assert not {"SetRefused", "Error"} & {reason for _, reason in reports()}


def test_a_proxys_404_for_a_pod_ends_no_match(api, namespace, relay, make_fleet):
    name = name_of(make_fleet(replicas=1)[0])
    sdk_allocate(api, namespace, name)
    relay.is_misrouting = True
    # The controller's watch then reports the Pod as gone, so it asks for proof.
    api.patch(PODS, namespace, name, {"metadata": {"labels": {ROLE_LABEL: None}}})
    eventually(lambda: relay.misrouted >= 3)
    assert state_now(api, namespace, name) == "Allocated"
    relay.is_misrouting = False
    api.delete(PODS, namespace, name)
    wait_state(api, namespace, name, None)
