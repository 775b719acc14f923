from contextlib import suppress

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import (
    ApiError,
    ConflictError,
    ForbiddenError,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEET_AUTOSCALERS,
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
    Resource,
)
from tests.support.autoscalers import autoscaler, buffer
from tests.support.clusters.api import Api
from tests.support.clusters.refusals import causes, nested, refusal
from tests.support.fleets import fleet, gameserver, server_spec, wait_ready
from tests.support.servers import set_state, wait_state

ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts")
GAME, LOGS = {"name": "game", "image": "arena:1"}, {"name": "logs", "image": "logs:1"}


def pod(**spec):
    return {"template": {"spec": {"containers": [GAME]} | spec}}


def ports(**port):
    return {"ports": [{"containerPort": 1}, port]}


def resources(**given):
    return pod(containers=[GAME | {"resources": given}])


REQUIRED, INVALID, FORBIDDEN = "FieldValueRequired", "FieldValueInvalid", "FieldValueForbidden"
FIXED = {"portPolicy": "Static", "hostPort": 7001}

BAD_SPECS = [
    (ports(), "ports[1].containerPort", REQUIRED),
    (ports(portPolicy="None"), "ports[1].containerPort", REQUIRED),
    (ports(containerPort=70000), "ports[1].containerPort", INVALID),
    (ports(containerPort=1, range="nowhere"), "ports[1].range", INVALID),
    (ports(containerPort=1, protocol="SCTP"), "ports[1].protocol", "FieldValueNotSupported"),
    (pod(containers=[GAME, LOGS]), "container", INVALID),
    (pod(containers=[]), "template.spec.containers", INVALID),
    (resources(limits={"memory": "lots"}), "template.spec.containers[0].resources.limits.memory", INVALID),
    (resources(requests={"cpu": "-1m"}), "template.spec.containers[0].resources.requests.cpu", INVALID),
    (resources(limits={"cpu": -0.5}), "template.spec.containers[0].resources.limits.cpu", INVALID),
    ({"template": {"metadata": {"labels": {"map": "x" * 64}}}}, "template.metadata.labels.map", "FieldValueTooLong"),
    ({"template": {"metadata": {"labels": {"map": "a b"}}}}, "template.metadata.labels.map", INVALID),
    ({"template": {"metadata": {"labels": {"a$b": "x"}}}}, "template.metadata.labels", INVALID),
    ({"template": {"metadata": {"annotations": {"a b": "x"}}}}, "template.metadata.annotations", INVALID),
    ({"lists": {"players": {"values": ["a", "a"]}}}, "lists.players.values[1]", "FieldValueDuplicate"),
    ({"counters": {"rooms": {"count": -1}}}, "counters.rooms.count", INVALID),
    ({"health": {"failureThreshold": 0}}, "health.failureThreshold", INVALID),
    ({"players": {"initialCapacity": 1}}, "players", FORBIDDEN),
]
# Where a rule needs more than the port, the cause's field is the list, and its message names the port.
BAD_PORTS = [
    (ports(portPolicy="Passthrough", containerPort=1), "ports[1].containerPort", FORBIDDEN),
    (ports(containerPort=1, hostPort=7000), "ports[1].hostPort", FORBIDDEN),
    (ports(containerPort=1, container="logs") | pod(initContainers=[LOGS]), "ports[1].container", INVALID),
]
# In a GameServer, only the policy can tell these from a development server's.
BAD_UNLESS_DEVELOPMENT = [
    (ports(**FIXED), "ports[1].containerPort", REQUIRED),
    (ports(**FIXED, containerPort=1, container="logs"), "ports[1].container", INVALID),
    (pod(containers=[GAME, LOGS]) | {"ports": []}, "container", INVALID),
]

GOOD_SPECS = [
    ports(containerPort=1, container="logs") | pod(initContainers=[LOGS | {"restartPolicy": "Always"}]),
    ports(portPolicy="Static", containerPort=1, hostPort=1, range="unused"),
    pod(containers=[GAME, LOGS]) | {"container": "logs"},
    pod(containers=[GAME | {"resources": {"requests": {"cpu": 0.5, "memory": "1Gi"}, "limits": {"cpu": 1}}}]),
    {"template": {"metadata": {"labels": {"map": "x" * 63}, "annotations": {"Example.com/Note": "any text"}}}},
]


def refused(api, resource, namespace, body):
    return refusal(api.create, resource, namespace, body, dry_run=True)


def in_each_kind(change):
    spec = merged(server_spec(), change)
    yield GAMESERVERS, {"metadata": {"name": "x"}, "spec": spec}, "spec"
    for resource in (FLEETS, GAMESERVER_SETS):
        yield (
            resource,
            {"metadata": {"name": "x"}, "spec": {"replicas": 1, "template": {"spec": spec}}},
            "spec.template.spec",
        )


def test_a_bad_spec_is_refused_with_its_field_and_type_in_every_kind(api, namespace):
    for change, field, reason in BAD_SPECS:
        for resource, body, path in in_each_kind(change):
            assert causes(refused(api, resource, namespace, body)) == {f"{path}.{field}": reason}
    for change in GOOD_SPECS:
        for resource, body, _ in in_each_kind(change):
            assert api.create(resource, namespace, body, dry_run=True)["kind"] == resource.kind


def test_a_check_that_spans_fields_names_the_one_at_fault(api, namespace):
    for case in BAD_PORTS + BAD_UNLESS_DEVELOPMENT:
        change, field, reason = case
        for resource, body, path in in_each_kind(change):
            error = refused(api, resource, namespace, body)
            assert f"{field}: " in str(error)
            if resource != GAMESERVERS or case in BAD_PORTS:
                assert causes(error) in ({f"{path}.{field}": reason}, {f"{path}.ports": reason})
    for resource, body, path in in_each_kind(resources(requests={"cpu": 2}, limits={"cpu": "500m"})):
        assert f"{path}.template.spec.containers[game].resources" in str(refused(api, resource, namespace, body))
    for resource, body, _ in in_each_kind({"template": {"metadata": {"labels": {"ok": "x", "a$b": "x"}}}}):
        assert "the key a$b is not valid" in str(refused(api, resource, namespace, body))


def test_a_large_spec_stays_within_the_cost_limits(api, namespace):
    limits = {"cpu": 1, "memory": "1Gi"}
    containers = [GAME | {"name": f"c{n}", "resources": {"requests": limits, "limits": limits}} for n in range(20)]
    texts = {f"example.com/{'k' * 50}{n}": "v" for n in range(500)}
    large = {
        "container": "c19",
        "ports": [{"containerPort": 1 + n, "container": "c19"} for n in range(1024)],
        "template": {"metadata": {"labels": texts, "annotations": texts}, "spec": {"containers": containers}},
    }
    for resource, body, _ in in_each_kind(large):
        assert api.create(resource, namespace, body, dry_run=True)


def test_fleet_fields(api, namespace):
    for field, value in [
        ("metadata.name", "x" * 64),
        ("spec.replicas", -1),
        ("spec.strategy.rollingUpdate.maxSurge", 0),
        ("spec.strategy.rollingUpdate.maxUnavailable", "100%"),
        ("spec.template.metadata.labels.map", "x" * 64),
        ("spec.template.metadata.annotations", {"a b": "x"}),
        ("spec.allocationOverflow.labels.old", "not valid"),
        ("spec.allocationOverflow.annotations", {"a b": "x"}),
    ]:
        found = causes(refused(api, FLEETS, namespace, merged(fleet(), nested(field, value))))
        # The scale subresource reports the replicas once more, with a leading dot.
        assert {place.lstrip(".") for place in found} == {field}
        assert all(found.values())
    bare = merged(fleet(labels={"map": "x" * 63}), {"spec": {"replicas": None}})
    spec = api.create(FLEETS, namespace, bare, dry_run=True)["spec"]
    assert (spec["replicas"], spec["scheduling"]) == (0, "Packed")
    assert spec["strategy"] == {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}}


def test_an_update_that_empties_a_field_is_refused_or_gets_the_default(api, namespace):
    api.create(FLEETS, namespace, fleet(replicas=0))
    api.create(FLEET_AUTOSCALERS, namespace, autoscaler(buffer(), fleet="none"))
    for resource, name, field, default in [
        (FLEETS, "arena", "spec.strategy.type", "RollingUpdate"),
        (FLEETS, "arena", "spec.strategy.rollingUpdate.maxSurge", "25%"),
        (FLEETS, "arena", "spec.strategy.rollingUpdate.maxUnavailable", "25%"),
        (FLEETS, "arena", "spec.scheduling", "Packed"),
        (FLEET_AUTOSCALERS, "scaler", "spec.sync.type", "FixedInterval"),
    ]:
        assert list(causes(refusal(api.patch, resource, namespace, name, nested(field, "")))) == [field]
        assert dig(api.patch(resource, namespace, name, nested(field, None)), *field.split(".")) == default
    api.create(GAMESERVERS, namespace, gameserver(simulate="never"))
    wait_state(api, namespace, "solo", "Scheduled")
    assert "cannot become empty" in str(refusal(set_state, api, namespace, "solo", ""))


def test_a_go_client_may_create_a_fleet_with_empty_scheduling(api, namespace):
    api.create(FLEETS, namespace, merged(fleet(replicas=0), {"spec": {"scheduling": ""}}))
    assert api.patch(FLEETS, namespace, "arena", {"spec": {"scheduling": "", "replicas": 1}})
    assert wait_ready(api, namespace, "arena", 1)[0]["spec"]["scheduling"] == "Packed"


def test_only_the_garbage_collector_is_kept_from_deleting_a_match(api, sandbox, namespace, make_fleet):
    match, idle = (name_of(each) for each in make_fleet())
    set_state(api, namespace, match, "Allocated")
    with suppress(ConflictError):
        api.create(ACCOUNTS, "kube-system", {"metadata": {"name": "generic-garbage-collector"}})
    collector = Api(sandbox.kubeconfig_for("generic-garbage-collector", "kube-system"))
    with pytest.raises(ForbiddenError, match="a match is running"):
        collector.delete(GAMESERVERS, namespace, match)
    assert collector.delete(GAMESERVERS, namespace, idle)
    assert api.delete(GAMESERVERS, namespace, match)


def test_an_edit_is_checked_too_and_a_sets_template_is_fixed(api, namespace):
    api.create(FLEETS, namespace, fleet(replicas=0))
    with pytest.raises(ApiError, match=r"spec.template.spec.ports\[1\].containerPort"):
        api.patch(FLEETS, namespace, "arena", {"spec": {"template": {"spec": ports()}}})
    api.create(GAMESERVERS, namespace, gameserver())
    for change, field in [(pod(containers=[LOGS]), r"spec.ports\[0\].container"), ({"players": {}}, "spec.players")]:
        wait_state(api, namespace, "solo", "Ready")
        with pytest.raises(ApiError, match=field):
            api.patch(GAMESERVERS, namespace, "solo", {"spec": change})
    api.create(GAMESERVER_SETS, namespace, {"metadata": {"name": "own"}, "spec": fleet(replicas=0)["spec"]})
    with pytest.raises(ApiError, match="cannot change"):
        api.patch(GAMESERVER_SETS, namespace, "own", {"spec": {"template": {"spec": {"ports": None}}}})


def test_a_development_server_needs_an_address_and_static_ports(api, namespace):
    static = [{"portPolicy": "Static", "hostPort": 7001}]
    for address, its_ports, field in [
        ("laptop", static, "dev-address"),
        ("127.0.0.1", [{"containerPort": 1}], "portPolicy"),
    ]:
        metadata = {"metadata": {"annotations": {"agones.dev/dev-address": address}}}
        assert field in str(refused(api, GAMESERVERS, namespace, merged(gameserver(ports=its_ports), metadata)))
        error = refused(api, FLEETS, namespace, merged(fleet(ports=its_ports), {"spec": {"template": metadata}}))
        assert field in str(error)
        assert all(place and reason for place, reason in causes(error).items())
    metadata = {"metadata": {"annotations": {"agones.dev/dev-address": "127.0.0.1"}}}
    loose = gameserver(ports=[FIXED | {"container": "none"}], **pod(containers=[GAME, LOGS]))
    assert api.create(GAMESERVERS, namespace, merged(loose, metadata), dry_run=True)


def test_illegal_state_changes_are_refused(api, namespace):
    api.create(GAMESERVERS, namespace, merged(gameserver(), {"metadata": {"finalizers": ["example.com/hold"]}}))
    wait_state(api, namespace, "solo", "Ready")
    for state, illegal_states in [
        ("Allocated", ["Creating", "Error", None]),
        ("Unhealthy", ["Ready"]),
        ("Shutdown", ["Allocated", "Ready"]),
    ]:
        set_state(api, namespace, "solo", state)
        for illegal in illegal_states:
            with pytest.raises(ApiError, match=f"a server that is {state}"):
                set_state(api, namespace, "solo", illegal)
    api.request(
        "PATCH",
        GAMESERVERS.path(namespace, "solo"),
        {"metadata": {"finalizers": None}},
        content_type="application/merge-patch+json",
    )


def test_scale_subresources(api, namespace, make_fleet):
    name = make_fleet(replicas=1)[0]["metadata"]["name"]
    for path in (GAMESERVERS.path(namespace, name, "scale"), FLEETS.path(namespace, "arena", "scale")):
        scale = api.request("GET", path)
        assert (scale["spec"]["replicas"], scale["status"]["replicas"]) == (1, 1)
