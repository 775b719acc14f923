import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ApiError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
)
from tests.support.fleets import fleet, gameserver, server_spec
from tests.support.servers import set_state, wait_state

GAME, LOGS = {"name": "game", "image": "arena:1"}, {"name": "logs", "image": "logs:1"}


def pod(**spec):
    return {"template": {"spec": {"containers": [GAME]} | spec}}


def ports(**port):
    return {"ports": [{"containerPort": 1}, port]}


BAD_SPECS = [
    (ports(), "ports[1].containerPort"),
    (ports(portPolicy="None"), "ports[1].containerPort"),
    (ports(portPolicy="Passthrough", containerPort=1), "ports[1].containerPort"),
    (ports(containerPort=70000), "ports[1].containerPort"),
    (ports(containerPort=1, hostPort=7000), "ports[1].hostPort"),
    (ports(containerPort=1, range="nowhere"), "ports[1].range"),
    (ports(containerPort=1, protocol="SCTP"), "ports[1].protocol"),
    (ports(containerPort=1, container="logs") | pod(initContainers=[LOGS]), "ports[1].container"),
    (pod(containers=[GAME, LOGS]), "container"),
    (pod(containers=[]), "template.spec.containers"),
    (
        pod(containers=[GAME | {"resources": {"requests": {"cpu": 2}, "limits": {"cpu": "500m"}}}]),
        "template.spec.containers[game].resources",
    ),
    (
        pod(containers=[GAME | {"resources": {"limits": {"memory": "lots"}}}]),
        "template.spec.containers[game].resources",
    ),
    ({"template": {"metadata": {"labels": {"map": "x" * 64}}}}, "template.metadata.labels[map]"),
    ({"template": {"metadata": {"labels": {"a$b": "x"}}}}, "template.metadata.labels[a$b]"),
    ({"template": {"metadata": {"annotations": {"a b": "x"}}}}, "template.metadata.annotations[a b]"),
    ({"lists": {"players": {"values": ["a", "a"]}}}, "lists[players].values"),
    ({"counters": {"rooms": {"count": -1}}}, "counters.rooms.count"),
    ({"health": {"failureThreshold": 0}}, "health.failureThreshold"),
]

GOOD_SPECS = [
    ports(containerPort=1, container="logs") | pod(initContainers=[LOGS | {"restartPolicy": "Always"}]),
    ports(portPolicy="Static", containerPort=1, hostPort=1, range="unused"),
    pod(containers=[GAME, LOGS]) | {"container": "logs"},
    pod(containers=[GAME | {"resources": {"requests": {"cpu": 0.5, "memory": "1Gi"}, "limits": {"cpu": 1}}}]),
    {"template": {"metadata": {"labels": {"map": "x" * 63}, "annotations": {"Example.com/Note": "any text"}}}},
]


def refusal(api, resource, namespace, body):
    with pytest.raises(ApiError) as caught:
        api.create(resource, namespace, body, dry_run=True)
    assert caught.value.status == 422
    return str(caught.value)


def in_each_kind(change):
    spec = merged(server_spec(), change)
    yield GAMESERVERS, {"metadata": {"name": "x"}, "spec": spec}, "spec"
    for resource in (FLEETS, GAMESERVER_SETS):
        yield (
            resource,
            {"metadata": {"name": "x"}, "spec": {"replicas": 1, "template": {"spec": spec}}},
            "spec.template.spec",
        )


def test_a_bad_spec_is_refused_with_its_path_in_every_kind(api, namespace):
    for change, field in BAD_SPECS:
        for resource, body, path in in_each_kind(change):
            assert f"{path}.{field}" in refusal(api, resource, namespace, body)
    for change in GOOD_SPECS:
        for resource, body, _ in in_each_kind(change):
            assert api.create(resource, namespace, body, dry_run=True)["kind"] == resource.kind


def test_fleet_fields(api, namespace):
    for change, field in [
        ({"metadata": {"name": "x" * 64}}, "metadata.name"),
        ({"spec": {"replicas": -1}}, "spec.replicas"),
        ({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0}}}}, "spec.strategy.rollingUpdate.maxSurge"),
        ({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": "100%"}}}}, "rollingUpdate.maxUnavailable"),
        ({"spec": {"template": {"metadata": {"labels": {"map": "x" * 64}}}}}, "spec.template.metadata.labels[map]"),
        ({"spec": {"allocationOverflow": {"labels": {"old": "not valid"}}}}, "spec.allocationOverflow.labels[old]"),
    ]:
        assert field in refusal(api, FLEETS, namespace, merged(fleet(), change))
    bare = merged(fleet(labels={"map": "x" * 63}), {"spec": {"replicas": None}})
    spec = api.create(FLEETS, namespace, bare, dry_run=True)["spec"]
    assert (spec["replicas"], spec["scheduling"]) == (0, "Packed")
    assert spec["strategy"] == {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}}


def test_an_edit_is_checked_too_and_a_sets_template_is_fixed(api, namespace):
    api.create(FLEETS, namespace, fleet(replicas=0))
    with pytest.raises(ApiError, match=r"spec.template.spec.ports\[1\].containerPort"):
        api.patch(FLEETS, namespace, "arena", {"spec": {"template": {"spec": ports()}}})
    api.create(GAMESERVER_SETS, namespace, {"metadata": {"name": "own"}, "spec": fleet(replicas=0)["spec"]})
    with pytest.raises(ApiError, match="cannot change"):
        api.patch(GAMESERVER_SETS, namespace, "own", {"spec": {"template": {"spec": {"ports": None}}}})


def test_a_development_server_needs_an_address_and_static_ports(api, namespace):
    static = [{"portPolicy": "Static", "hostPort": 7001}]
    for address, its_ports, field in [
        ("laptop", static, "dev-address"),
        ("127.0.0.1", [{"containerPort": 1}], "portPolicy"),
    ]:
        body = merged(gameserver(ports=its_ports), {"metadata": {"annotations": {"agones.dev/dev-address": address}}})
        assert field in refusal(api, GAMESERVERS, namespace, body)


def test_illegal_state_changes_are_refused(api, namespace):
    api.create(GAMESERVERS, namespace, merged(gameserver(), {"metadata": {"finalizers": ["example.com/hold"]}}))
    wait_state(api, namespace, "solo", "Ready")
    for state, refused in [
        ("Allocated", ["Creating", "Error", None]),
        ("Unhealthy", ["Ready"]),
        ("Shutdown", ["Allocated", "Ready"]),
    ]:
        set_state(api, namespace, "solo", state)
        for illegal in refused:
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
