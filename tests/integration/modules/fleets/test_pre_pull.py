import json

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.pulls import reported_progress
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import annotations_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVER_SETS
from ansible_collections.muster.agones.plugins.module_utils._rules.names import PRE_PULL_ANNOTATION
from tests.support.clusters.nodes import fleet_on, on_private_nodes, private_nodes
from tests.support.clusters.relay import answer_once
from tests.support.fleets import fleet
from tests.support.modules import ansible_playbook
from tests.support.pulls import NEW, OLD, image_of, pulling_pods, ready_images, set_registry
from tests.support.waiting import eventually

pytestmark = pytest.mark.simulated

RELEASE = {"name": "arena", "image": NEW, "pre_pull": True}


@pytest.fixture
def nodes(api, namespace):
    with private_nodes(api, namespace, 2) as names:
        set_registry(api, names, missing=NEW)
        yield names


def stored_image(api, namespace):
    return image_of(api.get(FLEETS, namespace, "arena")["spec"]["template"])


@pytest.mark.needs_muster
@pytest.mark.parametrize("counts", [[1, 1], [0, 0]], ids=["serving", "empty"])
def test_a_wait_fails_with_the_kubelets_message_and_can_roll_back(api, namespace, run, nodes, counts):
    fleet_on(api, namespace, nodes, counts)
    eventually(lambda: api.list(GAMESERVER_SETS, namespace))
    assert not run("fleet", name="arena", wait=True)["failed"]
    failed = run("fleet", **RELEASE, wait=True, wait_timeout=60, rollback=True)
    assert failed["blockers"][0].startswith(f"node {nodes[0]} cannot pull {NEW}: ErrImagePull")
    assert "wait_timeout" not in failed["msg"]
    assert (failed["rolled_back"], stored_image(api, namespace)) == (["arena"], OLD)

    set_registry(api, nodes, slow=NEW)
    is_pulling = answer_once(FLEETS, lambda: reported_progress(api.get(FLEETS, namespace, "arena")))
    slow = run("fleet", **RELEASE, wait=True, wait_timeout=3, intercept=is_pulling)
    assert "the rollout waits for its images: 0 of" in slow["blockers"][0]
    assert ready_images(api, namespace) == [OLD] * sum(counts)


def test_the_playbook_sets_the_annotation_and_only_false_removes_it(api, sandbox, namespace, run, make_fleet):
    make_fleet()
    variables = f"fleet_name=arena fleet_namespace={namespace} fleet_set_image={NEW} fleet_pre_pull=true"
    ansible_playbook(sandbox.kubeconfig, "muster.agones.deploy_fleet", "-e", variables)
    assert ready_images(api, namespace) == [NEW] * 2
    assert not run("fleet", **RELEASE)["changed"]
    assert annotations_of(run("fleet", definition=fleet(image=NEW))["fleet"])[PRE_PULL_ANNOTATION] == "true"
    assert PRE_PULL_ANNOTATION not in annotations_of(run("fleet", name="arena", pre_pull=False)["fleet"])
    assert not run("fleet", name="arena", pre_pull=False)["changed"]


@pytest.mark.exclusive
def test_without_musters_controller_the_modules_pull_first(api, namespace, run, nodes, agones_only, faults, tmp_path):
    fleet_on(api, namespace, nodes, [1, 1])
    # This leaves the Fleet as Agones' controller would have it.
    faults.stop("controller")
    api.patch(FLEETS, namespace, "arena", {"metadata": {"finalizers": None}})

    assert run("fleet", **RELEASE, check=True)["changed"]
    assert "needs the rights to list Nodes" in run("fleet", **RELEASE, **agones_only)["msg"]
    failed = run("fleet", **RELEASE)
    assert (failed["failed"], failed["changed"]) == (True, False)
    assert f"node {nodes[0]} cannot pull {NEW}" in failed["msg"]

    manifest = on_private_nodes(fleet(image=NEW), namespace)
    manifest["metadata"]["annotations"] = {PRE_PULL_ANNOTATION: "true"}
    (tmp_path / "arena.json").write_text(json.dumps(manifest))
    assert f"cannot pull {NEW}" in run("manifests", src=[str(tmp_path)])["msg"]
    assert (stored_image(api, namespace), pulling_pods(api, namespace)) == (OLD, {})

    set_registry(api, nodes)
    assert run("fleet", **RELEASE)["changed"]
    assert (stored_image(api, namespace), pulling_pods(api, namespace)) == (NEW, {})
