"""A Pod template's fields must have their types, and one that was stored without that check does no harm."""

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import RejectedError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
)
from tests.support.fleets import fleet, gameserver, wait_ready
from tests.support.servers import condition, scale, wait_state
from tests.support.waiting import eventually

pytestmark = pytest.mark.needs_muster("its admission policy checks the types")

GAME = {"name": "game", "image": "arena:1"}
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
# The policy skips what has this label, so such an object stands for one that was stored before the policy.
UNCHECKED = {"metadata": {"labels": {names.SET_LABEL: "none"}}}

MISTYPED = [
    ({"tolerations": 5}, "tolerations: must be a list"),
    ({"tolerations": {"key": "a"}}, "tolerations: must be a list"),
    ({"tolerations": [{}, "a"]}, "tolerations[1]: must be an object"),
    ({"tolerations": [None]}, "tolerations[0]: must be an object"),
    ({"tolerations": [{"value": True}]}, "tolerations[0].value: must be text"),
    ({"tolerations": [{"tolerationSeconds": "5"}]}, "tolerations[0].tolerationSeconds: must be a number"),
    ({"volumes": "a"}, "volumes: must be a list"),
    ({"nodeName": ["a"]}, "nodeName: must be text"),
    ({"affinity": []}, "affinity: must be an object"),
    ({"affinity": {"podAffinity": {PREFERRED: 1}}}, f"affinity.podAffinity.{PREFERRED}: must be a list"),
    ({"containers": [GAME | {"env": {"A": "b"}}]}, "containers[0].env: must be a list"),
    ({"containers": [GAME | {"env": ["A=b"]}]}, "containers[0].env[]: must be an object"),
    ({"containers": [GAME | {"resources": 5}]}, "containers[0].resources: must be an object"),
    ({"initContainers": [{"name": "a", "ports": [7]}]}, "initContainers[0].ports[]: must be an object"),
]
WELL_TYPED = {
    "tolerations": [{"key": "a", "value": None, "effect": "NoExecute", "tolerationSeconds": 5}],
    "containers": [GAME | {"env": None, "ports": [{"containerPort": 1}], "newField": 5}],
    "affinity": {},
}


def in_server(pod):
    return {"spec": {"template": {"spec": pod}}}


def in_fleet(pod):
    return {"spec": {"template": in_server(pod)}}


def test_a_field_of_the_wrong_type_is_refused_by_name(api, namespace):
    for resource, body, place, path in [
        (GAMESERVERS, gameserver(), in_server, "spec"),
        (FLEETS, fleet(), in_fleet, "spec.template.spec"),
        (GAMESERVER_SETS, fleet() | {"kind": "GameServerSet"}, in_fleet, "spec.template.spec"),
    ]:
        for pod, message in MISTYPED:
            with pytest.raises(RejectedError) as caught:
                api.create(resource, namespace, merged(body, place(pod)), dry_run=True)
            assert f"{path}.template.spec.{message}" in str(caught.value)
        assert api.create(resource, namespace, merged(body, place(WELL_TYPED)), dry_run=True)
    api.create(FLEETS, namespace, fleet(replicas=0))
    with pytest.raises(RejectedError, match="tolerations: must be a list"):
        api.patch(FLEETS, namespace, "arena", in_fleet({"tolerations": 5}))


@pytest.mark.parametrize("has_set", [False, True])
def test_a_stored_fleet_gets_a_condition_and_can_be_scaled_and_mended(api, namespace, has_set):
    bad = merged(merged(fleet(replicas=1), in_fleet({"tolerations": 5})), UNCHECKED)
    if has_set:
        its_set = {"kind": "GameServerSet", "metadata": {"labels": {names.FLEET_LABEL: "arena"}}}
        api.create(GAMESERVER_SETS, namespace, merged(bad, its_set))
    api.create(FLEETS, namespace, bad)
    api.patch(FLEETS, namespace, "arena", {"metadata": {"labels": None}})
    scale(api, namespace, 2)
    message = eventually(lambda: condition(api, namespace, "ReplicaFailure"))["message"]
    # A random name in the message would make each attempt change the Fleet, which starts the next attempt.
    assert ("tolerations" in message, "arena-" in message) == (True, False)
    everything = [each for kind in (FLEETS, GAMESERVER_SETS, GAMESERVERS) for each in api.list(kind, namespace)]
    assert not any(dig(each, "metadata", "annotations", names.SET_ASIDE_ANNOTATION) for each in everything)
    assert len(api.list(GAMESERVERS, namespace)) <= 2
    api.patch(FLEETS, namespace, "arena", in_fleet({"tolerations": None}))
    wait_ready(api, namespace, "arena", 2, timeout=30)


def test_the_rest_of_a_stored_template_can_still_change(api, namespace):
    api.create(FLEETS, namespace, merged(merged(fleet(replicas=0), in_fleet({"tolerations": 5})), UNCHECKED))
    api.patch(FLEETS, namespace, "arena", {"metadata": {"labels": None}})
    assert api.patch(FLEETS, namespace, "arena", {"spec": {"template": {"spec": {"health": {"disabled": True}}}}})


def test_a_stored_server_ends_in_error(api, namespace):
    api.create(GAMESERVERS, namespace, merged(merged(gameserver(), in_server({"tolerations": 5})), UNCHECKED))
    wait_state(api, namespace, "solo", "Error")
