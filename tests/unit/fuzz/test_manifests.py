"""Any file or definition gives manifests that can be sent, or an InvalidError."""

import json
from contextlib import suppress

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_ids import fingerprint
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.manifests.schema import conform, plain
from ansible_collections.muster.agones.plugins.module_utils._tasks.allocation.manifest import request_from_manifest
from ansible_collections.muster.agones.plugins.module_utils._tasks.manifests.reading import (
    MANIFEST_OPTIONS,
    read_manifests,
)
from tests.support.fuzzing import ALLOCATION, fuzz, json_bodies, merge_bomb, variants, yaml_bodies

EXPORTED = {
    "apiVersion": "agones.dev/v1",
    "kind": "GameServer",
    "metadata": {"generateName": "a-", "uid": "1", "labels": {"mode": "duel"}, "annotations": {"note": "café"}},
    "spec": {
        "ports": [{"name": "game", "portPolicy": "Dynamic", "containerPort": 7777, "hostPort": 7001}],
        "scheduling": "Packed",
        "disabled": False,
        "surge": "25%",
        "cpu": "250m",
    },
}
LISTED = {"kind": "List", "items": [EXPORTED, {"kind": "Pod"}]}
# One field of each type that a cluster's schema has.
SPEC_FIELDS = {
    "ports": {"type": "array", "items": {"type": "object", "additionalProperties": {"format": "int-or-string"}}},
    "scheduling": {"type": "string", "enum": ["Packed", "Distributed"]},
    "disabled": {"type": "boolean"},
    "surge": {"x-kubernetes-int-or-string": True},
    "cpu": {"$ref": "io.k8s.apimachinery.pkg.api.resource.Quantity"},
}
OPTIONS = dict.fromkeys(MANIFEST_OPTIONS) | {"request_id": None, "via": "api", "strict": True}
OPTIONS |= {"wait_seconds": None, "newest_build": "Ignore"}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "manifest.yml"


def specs(**source):
    manifests = read_manifests(OPTIONS | source, GAMESERVERS, "default", lambda _warning: None)
    assert json.dumps(plain(manifests), allow_nan=False)
    return [conform(each["spec"], {"type": "object", "properties": SPEC_FIELDS}, {}) for each in manifests]


def request(**source):
    return request_from_manifest(OPTIONS | source, "default", lambda _warning: None)


def test_the_undamaged_manifests_are_read():
    assert [spec["cpu"] for spec in specs(definition=json.dumps(LISTED))] == ["250m"]
    assert request(definition=json.dumps(ALLOCATION)).request_id == "match-1"


@fuzz
@given(data=yaml_bodies(LISTED) | json_bodies(LISTED), encoding=st.sampled_from([None, None, "utf-16", "utf-32"]))
@example(data=merge_bomb(60), encoding=None)
def test_files(file, data, encoding):
    file.write_bytes(data.decode(errors="ignore").encode(encoding) if encoding else data)
    with suppress(InvalidError):
        assert json.dumps(specs(src=str(file)), allow_nan=False)


@fuzz
@given(
    definition=variants(LISTED) | yaml_bodies(EXPORTED).map(lambda data: data.decode(errors="surrogateescape")),
    name=st.sampled_from([None, "arena"]),
)
def test_definitions(definition, name):
    with suppress(InvalidError):
        assert json.dumps(specs(definition=definition, name=name), allow_nan=False)


@fuzz
@given(definition=variants(ALLOCATION) | yaml_bodies(ALLOCATION).map(lambda data: data.decode(errors="replace")))
def test_allocations(definition):
    with suppress(InvalidError):
        assert fingerprint(request(definition="" if definition is None else definition))
