"""The steps behind the playbooks molecule_create and molecule_destroy, where they start no sandbox."""

import json
import os
import subprocess
import sys

import pytest

from muster.sandbox.state import FOREIGN_PREFIXES


@pytest.fixture
def scenario(tmp_path):
    """The variables that Molecule and a scenario's molecule.yml set."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN_PREFIXES)}
    return inherited | {
        "MOLECULE_EPHEMERAL_DIRECTORY": str(tmp_path),
        "MOLECULE_PROJECT_DIRECTORY": str(tmp_path),
        "MUSTER_SANDBOX": str(tmp_path / "sandbox"),
        "KUBECONFIG": str(tmp_path / "sandbox/kubeconfig"),
    }


def step(name, environment, **variables):
    given = json.dumps({"sandbox_options": {}, "existing_cluster": {}} | variables)
    argv = [sys.executable, "-m", "muster.testing.molecule", name]
    done = subprocess.run(argv, input=given, env=environment, capture_output=True, text=True, check=False)
    return done.stderr if done.returncode else json.loads(done.stdout)


def fleets_seen_by_status(environment):
    argv = [sys.executable, "-m", "muster", "status", "--json", "--interval=0.1"]
    alone = {name: value for name, value in environment.items() if "KUBECONFIG" not in name}
    reading = json.loads(subprocess.run(argv, env=alone, capture_output=True, check=True).stdout)
    return [(each["namespace"], each["name"]) for each in reading["fleets"]]


def test_an_existing_cluster_stands_in_and_is_left_alone(scenario, sandbox, namespace, make_fleet, tmp_path):
    make_fleet()
    existing = {"kubeconfig": str(sandbox.kubeconfig), "allocator_url": "https://allocator.example.com"}
    created = step("create", scenario, existing_cluster=existing)
    assert (created["changed"], created["allocator_urls"]) == (True, ["https://allocator.example.com"])
    assert not step("create", scenario, existing_cluster=existing)["changed"]
    assert (namespace, "arena") in fleets_seen_by_status(scenario)
    fault = [sys.executable, "-m", "muster", "sandbox", "fault", "allocator-killed"]
    assert b"only on a running sandbox" in subprocess.run(fault, env=scenario, capture_output=True, check=False).stderr

    for name in ("create", "destroy"):
        assert "its own MOLECULE_EPHEMERAL" in step(name, scenario | {"MOLECULE_PROJECT_DIRECTORY": "/another"})
    assert step("destroy", scenario) == {"changed": True}
    assert not (tmp_path / "sandbox").exists()
    assert step("destroy", scenario) == {"changed": False}
    assert (namespace, "arena") in fleets_seen_by_status(sandbox.environment())


def test_the_users_own_sandbox_is_used_and_never_removed(scenario, sandbox):
    inside = scenario | sandbox.variables(sandbox.state)
    created = step("create", inside)
    assert (created["changed"], created["allocator_urls"]) == (False, sandbox.allocator_urls)
    assert step("destroy", inside) == {"changed": False}
    assert sandbox.load().supervised


@pytest.mark.parametrize(
    ("environment", "variables", "cause"),
    [
        ({"MUSTER_SANDBOX": ""}, {}, "Put these lines in molecule.yml"),
        ({"KUBECONFIG": "/production"}, {}, "Put these lines in molecule.yml"),
        ({"K8S_AUTH_HOST": "https://example.com"}, {}, "K8S_AUTH_HOST would lead the scenario to another cluster"),
        ({"K8S_AUTH_KUBECONFIG": "/production"}, {}, "K8S_AUTH_KUBECONFIG would lead"),
        ({}, {"sandbox_options": {"nodecount": 2}}, "nodecount: is unknown; did you mean 'node_count'"),
        ({}, {"sandbox_options": {"node_count": 0}}, "--node-count"),
        ({}, {"sandbox_options": {"node_labels": {"a b": "c"}}}, "--node-labels"),
        ({}, {"sandbox_options": {"kubernetes_version": 1.4}}, "put it in quotes"),
        ({}, {"sandbox_options": ["--no-install"]}, "must be a dictionary"),
        ({}, {"existing_cluster": {"kubeconfig": "missing"}}, "no file is named"),
        ({}, {"existing_cluster": {"context": "staging"}}, "existing_cluster.kubeconfig"),
    ],
)
def test_what_cannot_work_is_refused_and_leaves_nothing(scenario, tmp_path, environment, variables, cause):
    assert cause in step("create", scenario | environment, **variables)
    assert not list(tmp_path.iterdir())
