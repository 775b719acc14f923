from pathlib import Path

import pytest
import yaml
from ansible.template import Templar, trust_as_template

from ansible_collections.muster.agones.plugins.module_utils._rules.install.dropped_fields import lost_fields
from ansible_collections.muster.agones.plugins.module_utils._rules.install.preflight import (
    is_held,
    matches_held_by_muster,
    version_problems,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.names import AGONES_VERSION

ROLE = Path(__file__).parents[3] / "roles/control_plane"


def read(name):
    return yaml.safe_load((ROLE / name).read_text())


def test_the_role_judges_sdks_against_the_release_that_the_sidecar_serves():
    assert read("vars/main.yml")["__control_plane_agones_version"] == AGONES_VERSION


def test_the_documented_defaults_are_the_real_ones():
    entries = read("meta/argument_specs.yml")["argument_specs"].values()
    options = {name: option for entry in entries for name, option in entry["options"].items()}
    defaults = read("defaults/main.yml")
    templar = Templar(variables=defaults | {"__control_plane_carried": {}})
    real = {name: templar.template(trust_as_template(v)) if isinstance(v, str) else v for name, v in defaults.items()}
    assert {name: each["default"] for name, each in options.items() if "default" in each} == real


@pytest.mark.parametrize(
    ("version", "fits"),
    [
        ("v1.32.0", True),
        ("v1.34.3-gke.100", True),
        ("v2.0.0", True),
        ("v1.31.9+k3s1", False),
        ("v1.9.0", False),
        ("?", False),
    ],
)
def test_kubernetes_versions(version, fits):
    assert (not list(version_problems(version))) == fits


@pytest.mark.parametrize(("holder", "age", "held"), [("a", 14, True), ("a", 16, False), ("", 1, False)])
def test_a_lease_is_held_until_it_is_released_or_lapses(holder, age, held):
    spec = {"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": timestamp(1000 - age)}
    assert is_held({"spec": spec}, 1000) == held


def owned(kind, owner=None, deleted=False, **fields):
    metadata = {"uid": kind, "deletionTimestamp": timestamp(1) if deleted else None}
    references = [{"kind": owner, "uid": owner, "controller": True}] if owner else []
    return {
        "metadata": {key: value for key, value in metadata.items() if value} | {"ownerReferences": references}
    } | fields


@pytest.mark.parametrize(
    ("fleets", "sets", "held"),
    [
        ([owned("Fleet")], [owned("GameServerSet", "Fleet")], False),
        ([], [owned("GameServerSet")], False),
        ([owned("Fleet", deleted=True)], [owned("GameServerSet", "Fleet")], True),
        ([owned("Fleet")], [owned("GameServerSet", "Fleet", deleted=True)], True),
        ([], [owned("GameServerSet", "Fleet")], True),
        ([owned("Fleet")], [], True),
    ],
)
def test_the_matches_that_would_be_collected_without_muster(fleets, sets, held):
    match, idle = (owned("GameServer", "GameServerSet", status={"state": state}) for state in ("Allocated", "Ready"))
    alone = owned("GameServer", status={"state": "Allocated"})
    assert matches_held_by_muster([match, idle, alone], fleets, sets) == [match] * held


ENTRY = {"properties": {"name": {}}}
FIELDS = {
    "ports": {"items": ENTRY},
    "port": {"x-kubernetes-int-or-string": True},
    "counters": {"additionalProperties": ENTRY},
    "template": {"x-kubernetes-preserve-unknown-fields": True, "properties": {"known": ENTRY}},
}


@pytest.mark.parametrize(
    ("spec", "lost"),
    [
        ({"ports": [{"name": "a"}], "counters": {"a": {"name": "a"}}, "template": {"any": {"thing": 1}}}, set()),
        ({"new": None, "newer": {"inner": {}}}, set()),
        ({"port": {"number": 1}}, set()),
        ({"new": 0, "newer": False}, {"spec.new", "spec.newer"}),
        ({"ports": [{"name": "a"}, {"new": 1}]}, {"spec.ports[].new"}),
        ({"counters": {"a": {"new": 1}}}, {"spec.counters.a.new"}),
        ({"template": {"known": {"new": 1}}}, {"spec.template.known.new"}),
    ],
)
def test_the_fields_that_a_schema_would_drop(spec, lost):
    obj = {"kind": "Fleet", "metadata": {"name": "a"}, "spec": spec}
    assert lost_fields(obj, {"properties": {"spec": {"properties": FIELDS}}}) == lost
