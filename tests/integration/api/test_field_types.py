"""Nothing can be stored that a typed Go client could not decode."""

import copy

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import RejectedError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    ALLOCATION_POLICIES,
    FLEET_AUTOSCALERS,
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
    PODS,
    Resource,
)
from muster.sandbox.versions import NEWEST
from tests.support.autoscalers import autoscaler, buffer, policy
from tests.support.clusters.refusals import causes, nested, refusal
from tests.support.fleets import fleet, gameserver
from tests.support.waiting import eventually
from tools import pod_schema

pytestmark = pytest.mark.needs_muster("its CRDs check the types")

POD_TEMPLATES = Resource("v1", "PodTemplate", "podtemplates")
GAME = {"name": "game", "image": "arena:1"}
KINDS = [
    (GAMESERVERS, gameserver(), "spec.template"),
    (FLEETS, fleet(replicas=0), "spec.template.spec.template"),
    (GAMESERVER_SETS, fleet(replicas=0) | {"kind": "GameServerSet"}, "spec.template.spec.template"),
]

TIME = "2030-01-01T00:00:00Z"
BAD_TIMES = [
    "tomorrow",
    "2030-01-01",
    "2030-02-30T00:00:00Z",
    TIME.lower(),
    f"{TIME[:-1]}+99:00",
    f"{TIME}T",
    "",
    5,
    [],
]
NOT_INT32 = [2**31, -(2**31) - 1, 1.5, 1.000001, "5", True, [], {}]
NOT_INT64 = [2**63, 1e30, 1.5, 1.000001, "5"]
# A field of each type, with values that Go decodes and values that it does not.
VALUES = [
    ("spec.hostname", ["a"], [7777, 1.5, True, [], ["a"], {}]),
    ("spec.hostNetwork", [True], ["true", 1]),
    ("spec.priority", [2**31 - 1, -(2**31)], NOT_INT32),
    ("spec.activeDeadlineSeconds", [2**63 - 1], NOT_INT64),
    ("spec.tolerations", [[], [{}]], [5, {"key": "a"}]),
    ("spec.tolerations[0]", [{}], ["a", []]),
    ("spec.nodeSelector", [{}], [["a"], "a"]),
    ("spec.nodeSelector.a", ["1"], [1, True]),
    ("metadata.labels.a", ["1"], [1, True]),
    ("metadata.creationTimestamp", [TIME, "2030-01-01T00:00:00.5+01:00"], BAD_TIMES),
    ("spec.ephemeralContainers[0].livenessProbe.tcpSocket.port", [80, "game"], [2**31, 1.5, True, [], {}]),
    (
        "spec.overhead.cpu",
        [1, 0.5, 1e-7, 2**70, "1", "-1", "+.5", "1.", "500m", "64Mi", "1e3", "1E", "1Ei"],
        ["lots", "", "64MB", "1K", "1mi", "1 Gi", "1e1.5", "1e", "0x10", True, [], [1], {}, {"a": 1}],
    ),
]


def with_pod(body, path, change):
    return merged(body, nested(path, change))


def go_decodes(api, namespace, template):
    """The API server reads a PodTemplate as every Go client does."""
    body = {"metadata": {"name": "x"}, "template": template}
    return "cannot be handled as a PodTemplate" not in message(api.create, POD_TEMPLATES, namespace, body, dry_run=True)


def message(write, *arguments, **options):
    """The API server's refusal, which is empty if it accepts the write."""
    try:
        write(*arguments, **options)
    except RejectedError as error:
        return str(error)
    return ""


def test_the_committed_types_are_those_of_the_newest_kubernetes(api):
    if (version := api.request("GET", "/version")["gitVersion"]).split(".")[1] != NEWEST.split(".")[1]:
        pytest.skip(f"the types come from Kubernetes {NEWEST}, and this is {version}")
    assert pod_schema.TARGET.read_text() == pod_schema.generate(api), pod_schema.__doc__


def test_a_value_is_stored_only_if_go_decodes_it(api, namespace):
    resource, body, path = KINDS[0]
    wrong = []
    for field, good, bad in VALUES:
        for value, is_good in [*((each, True) for each in good), *((each, False) for each in bad)]:
            said = message(api.create, resource, namespace, with_pod(body, path, nested(field, value)), dry_run=True)
            is_right = not said if is_good else f"{path}.{field}" in said
            if not is_right or go_decodes(api, namespace, nested(field, value)) != is_good:
                wrong.append((field, value, said))
    assert wrong == []


def full_template(api, leaf):
    """A Pod template with every field that this Kubernetes has. `leaf` gives each value, from its path and schema."""
    definitions = api.request("GET", "/openapi/v3/api/v1")["components"]["schemas"]

    def build(schema, path):
        if reference := schema.get("allOf", [schema])[0].get("$ref"):
            return build(definitions[reference.rpartition("/")[2]], path)
        if "properties" in schema:
            return {name: build(inner, f"{path}.{name}") for name, inner in schema["properties"].items()}
        if "items" in schema:
            return [build(schema["items"], f"{path}[0]")]
        if "additionalProperties" in schema:
            return {"key": build(schema["additionalProperties"], f"{path}.key")}
        return {} if schema.get("type") == "object" else leaf(path, schema)

    return build(definitions["io.k8s.api.core.v1.PodTemplateSpec"], "")


def test_a_wrong_type_is_refused_with_its_field_at_every_depth(api, namespace):
    fields = []
    template = full_template(api, lambda path, _schema: fields.append(path) or ["wrong"])
    assert len(fields) > 700
    for resource, body, path in KINDS:
        found = causes(refusal(api.create, resource, namespace, with_pod(body, path, template), dry_run=True))
        assert found.keys() == {path + field for field in fields}
        assert all(found.values())


def with_unknown_fields(value):
    if isinstance(value, list):
        return list(map(with_unknown_fields, value))
    if not isinstance(value, dict) or value.keys() == {"key"}:
        return value
    return {name: with_unknown_fields(item) for name, item in value.items()} | {"fromTheFuture": {"a": [1]}}


def test_known_and_unknown_fields_are_stored_as_given(api, namespace):
    def valid(_path, schema):
        return (
            TIME
            if schema.get("format") == "date-time"
            else {"integer": 1, "boolean": True}.get(schema.get("type"), "1")
        )

    template = with_unknown_fields(full_template(api, valid))
    for resource, body, path in KINDS:
        stored = api.create(resource, namespace, with_pod(body, path, template), dry_run=True)
        assert dig(stored, *path.split(".")) == template


def test_an_edit_of_a_fleet_or_of_its_server_is_checked_too(api, namespace, make_fleet):
    (server,) = make_fleet(replicas=1)
    change = {"spec": {"containers": [GAME | {"env": [{"name": "PORT", "value": 7777}]}]}}
    for (resource, _, path), name in [(KINDS[0], server["metadata"]["name"]), (KINDS[1], "arena")]:
        error = refusal(api.patch, resource, namespace, name, nested(path, change))
        assert causes(error) == {f"{path}.spec.containers[0].env[0].value": "FieldValueTypeInvalid"}


def test_a_key_with_nothing_under_it_means_that_it_is_left_out(api, namespace):
    resources = {"requests": {"memory": "64Mi"}, "limits": None}
    containers = [GAME | {"env": None, "resources": resources}, GAME | {"name": "logs", "resources": None}]
    blank = {
        "metadata": {"creationTimestamp": None, "labels": None},
        "spec": {"containers": containers, "initContainers": None, "affinity": None},
    }
    for resource, body, path in KINDS:
        body = copy.deepcopy(body) | {"metadata": {"name": resource.plural}}
        dig(body, *path.split(".")[:-1]).update(template=blank, container="game")
        if resource != GAMESERVERS:
            body["spec"]["replicas"] = 1
        assert api.create(resource, namespace, body, dry_run=True)
        address, query = resource.path(namespace, resource.plural), {"fieldManager": "test"}
        api.request("PATCH", address, body, query=query, content_type="application/apply-patch+yaml")
    eventually(lambda: len(api.list(GAMESERVERS, namespace, fields="status.state=Ready")) == len(KINDS))
    for pod in api.list(PODS, namespace):
        assert pod["spec"]["containers"][0]["resources"] == {"requests": {"memory": "64Mi"}}
    resource, body, path = KINDS[0]
    astray = merged(body, {"spec": {"ports": [{"containerPort": 1, "container": "none"}], "container": "game"}})
    astray["spec"]["template"] = blank
    assert "ports[0].container: name a container" in message(api.create, resource, namespace, astray, dry_run=True)


NOT_BYTES = ["not base64!", "YQ", "YQ-_", [], 5]
COUNTS = ("replicas", "readyReplicas", "reservedReplicas", "allocatedReplicas")
OF_BOTH_GROUPS = {
    **{f"status.{count}": NOT_INT32 for count in COUNTS},
    "status.counters.a.allocatedCount": NOT_INT64,
    "spec.replicas": NOT_INT32,
    "spec.template.metadata.creationTimestamp": BAD_TIMES,
    "spec.template.metadata.labels.a": [1],
    "spec.allocationOverflow.annotations.a": [True],
}
PEER = {"metadata": {"name": "peer"}, "spec": {"priority": 1, "weight": 1, "connectionInfo": {"namespace": "a"}}}
# Only the Buffer is in use, so nothing calls the webhook.
POLICIES = policy("Webhook", url="http://127.0.0.1/") | policy("Schedule", policy=buffer()) | buffer(1, minReplicas=1)
OUTSIDE_THE_POD = [
    (
        *KINDS[0][:2],
        {
            "spec.health.periodSeconds": NOT_INT32,
            "spec.counters.a.count": NOT_INT64,
            "status.ports[0].port": NOT_INT32,
            "status.reservedUntil": BAD_TIMES,
            "status.players.count": NOT_INT64,
        },
    ),
    (
        *KINDS[1][:2],
        OF_BOTH_GROUPS | {"spec.strategy.rollingUpdate.maxSurge": NOT_INT32, "status.allocations": NOT_INT64},
    ),
    (*KINDS[2][:2], OF_BOTH_GROUPS | {"status.shutdownReplicas": NOT_INT32}),
    (
        FLEET_AUTOSCALERS,
        autoscaler(POLICIES, fleet="none"),
        {
            "spec.policy.buffer.bufferSize": NOT_INT32,
            "spec.policy.webhook.caBundle": NOT_BYTES,
            "spec.policy.schedule.between.start": BAD_TIMES,
            "status.currentReplicas": NOT_INT32,
            "status.desiredReplicas": NOT_INT32,
            "status.lastScaleTime": BAD_TIMES,
        },
    ),
    (
        ALLOCATION_POLICIES,
        PEER,
        {"spec.priority": NOT_INT32, "spec.weight": NOT_INT64, "spec.connectionInfo.serverCa": NOT_BYTES},
    ),
]


@pytest.mark.parametrize(
    ("resource", "body", "fields"), OUTSIDE_THE_POD, ids=[each[0].kind for each in OUTSIDE_THE_POD]
)
def test_the_other_fields_hold_only_what_go_decodes(api, namespace, resource, body, fields):
    name = api.create(resource, namespace, body)["metadata"]["name"]
    wrong = []
    for field, values in fields.items():
        part = "status" if field.startswith("status") and resource != GAMESERVERS else None
        for value in values:
            said = message(api.patch, resource, namespace, name, nested(field, value), subresource=part, dry_run=True)
            if field.removeprefix("status.") not in said:
                wrong.append((field, value, said))
    assert wrong == []
