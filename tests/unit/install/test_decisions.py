"""The decisions that the role's modules ask the rules for."""

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.install.diffs import without_secrets
from ansible_collections.muster.agones.plugins.module_utils._rules.install.preflight import (
    Upstream,
    installation_problems,
    rival_problems,
    stopping_problems,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.install.rights import needed_rights, rights_problems
from ansible_collections.muster.agones.plugins.module_utils._rules.install.sidecars import (
    SIDECAR_ANNOTATION,
    wanted_mark,
)

HOOK = {"kind": "APIService", "metadata": {"name": "v1.allocation.agones.dev"}}


def test_only_a_takeover_needs_to_delete_webhooks():
    right = ("delete", "admissionregistration.k8s.io", "mutatingwebhookconfigurations")
    assert [right in needed_rights(purpose) for purpose in ("install", "takeover", "uninstall")] == [False, True, False]


def test_missing_rights_are_grouped_by_resource():
    assert list(
        rights_problems([("get", "", "secrets"), ("patch", "", "secrets"), ("list", "apps", "deployments")])
    ) == [
        "These credentials need the right to list deployments.apps, cluster-wide.",
        "These credentials need the right to get, patch secrets, cluster-wide.",
    ]


def test_an_installation_keeps_its_namespace_and_its_runtime():
    assert list(installation_problems("muster", ["host"], "muster", "host")) == []
    namespace, runtime = installation_problems("muster", ["host"], "other", "cluster")
    assert "installed in namespace muster" in namespace
    assert "control_plane_runtime=host" in runtime


@pytest.mark.parametrize(
    ("purpose", "advice"), [("install", ["takeover"]), ("uninstall", ["keep_servers"]), ("leave", [])]
)
def test_agones_stands_in_the_way_of_all_but_leaving(purpose, advice):
    problems = rival_problems(Upstream([], [HOOK], []), purpose)
    assert all(words in problem for words, problem in zip(advice, problems, strict=True))


@pytest.mark.parametrize(("stopped_by_hand", "problems"), [(False, 1), (True, 0)])
def test_an_agones_outside_the_cluster_must_be_stopped_by_hand(stopped_by_hand, problems):
    found = stopping_problems(Upstream([], [HOOK], []), has_crd=True, stopped_by_hand=stopped_by_hand)
    assert len(list(found)) == problems


@pytest.mark.parametrize(
    ("marked", "state", "wanted"),
    [
        ("old", "Ready", "new"),
        ("new", "Allocated", "new"),
        ("new", "Ready", "new (7)"),
        ("new (3)", "Ready", "new (7)"),
    ],
)
def test_a_fleet_rolls_again_while_an_idle_server_of_its_template_has_another_sidecar(marked, state, wanted):
    metadata = {"annotations": {SIDECAR_ANNOTATION: marked}}
    fleet = {"metadata": {"generation": 7}, "spec": {"template": {"metadata": metadata}}}
    assert wanted_mark(fleet, "new", [{"metadata": metadata, "status": {"state": state}}]) == wanted


@pytest.mark.parametrize(
    "obj",
    [
        {"kind": "Secret", "data": {"a": "private"}, "stringData": {"b": "private"}},
        {"kind": "APIService", "spec": {"caBundle": "private"}},
        {
            "kind": "Secret",
            "metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "private"}},
        },
    ],
)
def test_a_diff_shows_no_secret(obj):
    assert str(without_secrets(obj)) == str(obj).replace("private", "(hidden)")
