import json

import pytest
import yaml

from ansible_collections.muster.agones.plugins.module_utils import _documents as documents
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS
from ansible_collections.muster.agones.plugins.module_utils._rules.manifests.schema import conform, plain
from ansible_collections.muster.agones.plugins.module_utils._tasks.manifests.reading import (
    MANIFEST_OPTIONS,
    read_manifests,
)

CLEAN = """\
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: arena
  annotations: {note: "café"}
spec:
  replicas: 2
"""
EXPECTED = {
    "apiVersion": "agones.dev/v1",
    "kind": "Fleet",
    "metadata": {"name": "arena", "namespace": "default", "labels": {}, "annotations": {"note": "café"}},
    "spec": {"replicas": 2},
}
EXPORTED = yaml.safe_load(CLEAN) | {"status": {"replicas": 9}}
EXPORTED["metadata"] |= {"uid": "1", "resourceVersion": "7", "finalizers": ["muster/drain"], "managedFields": [{}]}
EXPORTED["metadata"]["annotations"] |= {"muster/applied-fields": "{}", "agones.dev/sdk-version": "1.60.0"}
EXPORTED["metadata"]["annotations"] |= {f"muster/{key}": "1" for key in ("counted", "requested-at", "sdk-write")}
EXPORTED["metadata"]["annotations"] |= {f"muster/{key}": "1" for key in ("match", "claimed", "idle-since", "ended")}


def read(warn=pytest.fail, **params):
    return plain(read_manifests(dict.fromkeys(MANIFEST_OPTIONS) | params, FLEETS, "default", warn))


@pytest.mark.parametrize(
    "data",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        CLEAN.replace("\n", "\r\n").encode(),
        f"---\n# nothing\n---\n{CLEAN}---\n".encode(),
        f"{CLEAN}\ufeff---\n{CLEAN}\x1a".encode(),
        CLEAN.replace("  replicas: 2", "  <<: [&a {replicas: 2}, {replicas: 3}, *a]").encode(),
        json.dumps(yaml.safe_load(CLEAN), indent="\t").encode(),
        yaml.safe_dump(yaml.safe_load(CLEAN), default_flow_style=True).encode(),
        yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [EXPORTED]}).encode(),
        f"kind: List\nitems:\n---\n{CLEAN}".encode(),
        CLEAN.replace("name: arena", "name: &a arena").replace("replicas: 2", "<<: [&a {replicas: 2}, *a]").encode(),
        CLEAN.replace('"café"', "!!binary Y2Fmw6k=").encode(),
    ],
    ids=lambda data: repr(data[:12]),
)
def test_files_as_people_save_them(tmp_path, data):
    (tmp_path / "fleet").write_bytes(data)
    assert read(src=str(tmp_path / "fleet")) == [EXPECTED]


def test_name_picks_one_of_several_and_other_kinds_are_skipped():
    text = f"{CLEAN}---\n{CLEAN.replace('arena', 'lobby')}---\nkind: FleetAutoscaler\n"
    warnings = []
    assert [each["metadata"]["name"] for each in read(warnings.append, definition=text)] == ["arena", "lobby"]
    assert read(warnings.append, definition=text, name="arena") == [EXPECTED]
    assert "skipped 'FleetAutoscaler'" in warnings[0]
    with pytest.raises(InvalidError, match="did you mean 'lobby'"):
        read(warnings.append, definition=text, name="loby")


def test_json_objects_may_follow_each_other():
    text = json.dumps(EXPECTED, indent=2) + "\n" + json.dumps(EXPECTED).replace("arena", "lobby") + "{}\n"
    assert [each["metadata"]["name"] for each in read(definition=text)] == ["arena", "lobby"]


def test_the_items_of_a_typed_list_have_its_kind():
    lists = [{"kind": f"{kind}List", "items": [{"metadata": {"name": kind.lower()}}]} for kind in ("Fleet", "Pod")]
    warnings = []
    assert [each["metadata"]["name"] for each in read(warnings.append, definition=lists)] == ["fleet"]
    assert "skipped 'Pod'" in warnings[0]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (CLEAN.replace("arena", "lobby") + CLEAN, "line 8: 'apiVersion' is given twice"),
        (f"kind: ConfigMap\ndata: {{a: b, a: b}}\n---\n{CLEAN}", "line 2: 'a' is given twice"),
        (json.dumps(EXPECTED).replace('"spec"', '"spec": {"scheduling": "Packed"}, "spec"'), "'spec' is given twice"),
    ],
)
def test_the_last_of_two_equal_keys_counts_with_a_warning(text, warning):
    warnings = []
    assert read(warnings.append, definition=text) == [EXPECTED]
    assert warning in warnings[0]
    with pytest.raises(InvalidError, match=warning):
        documents.parse(text, "body")


def test_a_merge_that_kubectl_reads_otherwise_gives_a_warning():
    assert read(definition=f"{CLEAN}  <<: {{replicas: 2}}") == [EXPECTED]
    warnings = []
    assert read(warnings.append, definition=f"{CLEAN}  <<: {{replicas: 3}}") == [EXPECTED]
    assert "line 8: 'replicas' keeps its earlier value, but kubectl would" in warnings[0]


def test_generate_name_gives_the_same_name_on_every_run():
    (manifest,) = read(definition=CLEAN.replace("name: arena", "generateName: arena-"))
    assert manifest["metadata"]["name"] == "arena-2ce5f"


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "holds nothing"),
        ("fleet.yml", "use src"),
        (CLEAN.replace("Fleet", "Flet"), "it holds 'Flet'"),
        (CLEAN.replace("/v1", "/v2"), "apiVersion: must be agones.dev/v1"),
        (CLEAN.replace("spec", "spce"), "spce: unknown field; did you mean 'spec'"),
        (CLEAN.replace("annotations", "anotations"), "metadata.anotations: unknown field; did you mean 'annotations'"),
        (CLEAN.replace("name: arena", "namespace: games"), "metadata.name: is required"),
        (f"```yaml\n{CLEAN}```", "remove the Markdown fence"),
        (CLEAN.replace("kind: ", "kind:\u00a0").replace("apiVersion: ", "apiVersion:\u00a0"), "no-break spaces"),
        (CLEAN.replace("arena", "../pods"), "metadata.name: '../pods' is not a name"),
        (CLEAN.replace("  replicas", "\treplicas"), "line 7.*indent with spaces"),
        (CLEAN.replace(": 2", ": {{ count }}"), "line 7: .*render it first"),
        (CLEAN.replace(": 2", ": !vault x"), "line 7: the tag !vault"),
        ('{"kind": "Fleet"}\n{"kind": "Fle', "invalid YAML at line 2"),
        pytest.param("{}" * 200_001, "200,000 values", id="long-stream"),
        (f"{CLEAN}---\n{CLEAN.replace(': 2', ': 3')}", "default/arena twice"),
        ("spec: [1]", "spec: must be a mapping"),
        ("a: \x00", "control characters"),
        ("&loop {spec: *loop}", "contains itself"),
        pytest.param("[" * 100_000, "64 levels", id="deep-json"),
        pytest.param("- " * 100_000, "64 levels", id="deep-yaml"),
        pytest.param(BOMB, "200,000 values", id="anchors"),
        pytest.param("#" * (documents.MAX_BYTES + 1), "larger than 3 MiB", id="large"),
        pytest.param("---\n".join([CLEAN] * 101), "more than 100 objects", id="many"),
    ],
)
def test_bad_documents_are_explained(text, problem):
    with pytest.raises(InvalidError, match=problem):
        read(definition=text)


def test_unreadable_files_are_explained(tmp_path):
    (tmp_path / "latin").write_bytes(CLEAN.encode("latin-1"))
    with pytest.raises(InvalidError, match=r"line 5 .* save the file as UTF-8"):
        read(src=str(tmp_path / "latin"))
    (tmp_path / "vault").write_text("$ANSIBLE_VAULT;1.1;AES256\n6162\n")
    with pytest.raises(InvalidError, match="is vaulted, and only a file on the controller"):
        read(src=str(tmp_path / "vault"))
    with pytest.raises(InvalidError, match="is not a file"):
        read(src=str(tmp_path))


SCHEMA = {
    "type": "object",
    "properties": {
        "count": {"type": "integer"},
        "word": {"type": "string"},
        "flag": {"type": "boolean"},
        "start": {"type": "string", "format": "date-time"},
        "either": {"x-kubernetes-int-or-string": True},
        "policy": {"type": "string", "enum": ["Dynamic", "Static"]},
        "cpu": {"allOf": [{"$ref": "#/components/schemas/resource.Quantity"}]},
        "children": {"type": "array", "items": {"$ref": "#/components/schemas/Self"}},
    },
}


def fitted(text):
    return conform(documents.parse(text, "src")[0], SCHEMA, {"Self": SCHEMA})


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("count: '7'", 7), ("count: 7.0", 7), ("count: 0644", 420), ("count:", None)],
        *[("count: 1e+06", 10**6), ("count: 1.5E3", 1500), ("count: 0o17", 15), ("count: 08", 8), ("either: 1e1", 10)],
        *[("flag: n", False), ("cpu: 1_000", "1000"), ("cpu: 0x10", "16"), ("cpu: 1e3", "1e3"), ("word: 1e3", "1e3")],
        *[("word: 1.10", "1.10"), ("word: no", "no"), ("word: 007", "007"), ("word: 2026-01-02", "2026-01-02")],
        *[
            ("flag: 'False'", False),
            ("flag: on", True),
            ("either: '3'", 3),
            ("either: 25%", "25%"),
            ("cpu: 0.5", "0.5"),
            ("start: 2030-01-01 00:30:00+0530", "2029-12-31T19:00:00Z"),
        ],
    ],
)
def test_types_follow_the_schema(text, value):
    (result,) = fitted(text).values()
    assert (result, type(result)) == (value, type(value))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("children: [{cuont: 1}]", r"children\[0\].cuont: unknown field; did you mean 'count'"),
        ("policy: dynamic", "policy: .*did you mean 'Dynamic'"),
        ("count: 1.5", "count: must be a whole number"),
        ("count: 1e-1", "count: must be a whole number"),
        ("count: 1e999", "count: must be a whole number"),
        ("count: true", "count: must be a whole number"),
        ("count: '0644'", "count: must be a whole number"),
        ("flag: maybe", "flag: must be true or false"),
        ("start: 2030-01-01 00:30:00", "start: must be a time with its offset"),
        ("cpu: 1 core", "cpu: must be a quantity"),
        ("children: {count: 1}", "children: must be a list"),
        ("children: [null]", r"children\[0\]: is empty"),
        ('{"word": 1.10}', "word: must be text.*quotes"),
    ],
)
def test_what_does_not_fit_is_named(text, problem):
    with pytest.raises(InvalidError, match=problem):
        fitted(text)
