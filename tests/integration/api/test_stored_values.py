"""Objects that an earlier release stored with bad values get through the upgrade, and can be mended."""

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.install.objects import CRDS, resource_for
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import RejectedError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import annotations_of, dig, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
)
from tests.support.clusters.refusals import nested, refusal
from tests.support.fleets import fleet, gameserver, wait_ready
from tests.support.install.playbooks import Operator
from tests.support.servers import allocate, condition, scale, set_state, wait_state
from tests.support.waiting import eventually

pytestmark = [pytest.mark.exclusive, pytest.mark.needs_muster("it replaces the CRDs")]

BINDINGS = resource_for("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding")
POD = {GAMESERVERS: "spec.template", **dict.fromkeys((FLEETS, GAMESERVER_SETS), "spec.template.spec.template")}
GAME = {"name": "game", "image": "arena:1"}
MISTAKES = {
    "env": [{"name": "PORT", "value": 7777}, {"name": "RULES", "value": {"mode": "duel"}}],
    "args": {"map": "dust"},
    "resources": {"requests": {"memory": "lots"}, "limits": 5},
}
BAD = {"spec": {"containers": [GAME | MISTAKES], "nodeSelector": [{"pool": "games"}], "priority": 2**31}}
MENDED = {"spec": {"containers": [GAME], "nodeSelector": None, "priority": None}}


def accepted(write, *arguments, **options):
    """The API server takes a moment to use a new schema or to drop a policy."""

    def attempt():
        try:
            return write(*arguments, **options)
        except RejectedError as error:
            raise AssertionError(error) from None

    return eventually(attempt)


def stop_checking_templates(api):
    api.delete(BINDINGS, None, "muster-specs")
    for resource, path in POD.items():
        versions = api.get(CRDS, None, f"{resource.plural}.agones.dev")["spec"]["versions"]
        schema = versions[0]["schema"]["openAPIV3Schema"]
        for step in path.split("."):
            schema.pop("x-kubernetes-validations", None)
            schema = schema["properties"][step]
        del schema["properties"]
        api.patch(CRDS, None, f"{resource.plural}.agones.dev", {"spec": {"versions": versions}})


def with_pod(resource, body, template):
    return merged(body, nested(POD[resource], template))


@pytest.fixture
def spoilt(api, sandbox, namespace, make_fleet):
    """Stores bad values in each kind, upgrades, and returns the name of a Ready server that holds some."""
    name = name_of(make_fleet("running", replicas=1)[0])
    try:
        stop_checking_templates(api)
        accepted(api.patch, GAMESERVERS, namespace, name, nested(POD[GAMESERVERS], BAD))
        its_set = fleet("own", replicas=1) | {"kind": "GameServerSet"}
        for resource, body in [(GAMESERVERS, gameserver()), (GAMESERVER_SETS, its_set), (FLEETS, fleet(replicas=1))]:
            accepted(api.create, resource, namespace, with_pod(resource, body, BAD))
        accepted(api.create, FLEETS, namespace, with_pod(FLEETS, fleet("unwanted", replicas=1), BAD))
        probe = {"spec": {"containers": [GAME | {"livenessProbe": {"tcpSocket": {"port": {"number": 1}}}}]}}
        api.create(GAMESERVERS, namespace, with_pod(GAMESERVERS, gameserver("probed"), probe))
        eventually(lambda: len(api.list(GAMESERVER_SETS, namespace)) == 4)
    finally:
        Operator(sandbox).succeeds("install")
    return name


def test_stored_objects_still_work_and_can_be_mended(api, namespace, spoilt, allocator_url):
    refusal(api.create, FLEETS, namespace, with_pod(FLEETS, fleet("new"), BAD), dry_run=True)
    for resource, name in [(GAMESERVERS, spoilt), (GAMESERVERS, "solo"), (GAMESERVER_SETS, "own"), (FLEETS, "arena")]:
        assert dig(api.get(resource, namespace, name), *POD[resource].split(".")) == BAD

    assert allocate(allocator_url, namespace, "running", metadata={"labels": {"mode": "duel"}}) == spoilt
    set_state(api, namespace, spoilt, "Shutdown")
    wait_state(api, namespace, spoilt, None)

    wait_state(api, namespace, "solo", "Error")
    assert api.patch(GAMESERVERS, namespace, "solo", nested(POD[GAMESERVERS], MENDED))
    api.delete(GAMESERVERS, namespace, "probed")
    wait_state(api, namespace, "probed", None)
    api.delete(FLEETS, namespace, "unwanted")
    eventually(lambda: api.get(FLEETS, namespace, "unwanted") is None)

    # The rest of a Fleet can change while its template is bad. Its new set is refused, and it says why.
    scale(api, namespace, 2)
    api.patch(FLEETS, namespace, "arena", {"spec": {"template": {"spec": {"health": {"disabled": True}}}}})
    message = eventually(lambda: dig(condition(api, namespace, "ReplicaFailure"), "message"))
    # A random name in the message would make each attempt change the Fleet, which starts the next attempt.
    assert ("env[0].value" in message, "arena-" in message) == (True, False), message
    everything = [each for resource in POD for each in api.list(resource, namespace)]
    assert not any(names.SET_ASIDE_ANNOTATION in annotations_of(each) for each in everything)

    api.patch(FLEETS, namespace, "arena", nested(POD[FLEETS], MENDED))
    accepted(api.patch, GAMESERVER_SETS, namespace, "own", nested(POD[GAMESERVER_SETS], MENDED))
    wait_ready(api, namespace, "arena", 2, timeout=45)
    for server in api.list(GAMESERVERS, namespace, labels=f"{names.SET_LABEL}=own", fields="status.state=Error"):
        api.delete(GAMESERVERS, namespace, name_of(server))
    eventually(lambda: dig(api.get(GAMESERVER_SETS, namespace, "own"), "status", "readyReplicas") == 1, timeout=60)
    eventually(lambda: "7777" not in str([each["spec"]["template"] for r in POD for each in api.list(r, namespace)]))
