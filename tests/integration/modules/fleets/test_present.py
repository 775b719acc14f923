import json
import os

import pytest
import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ForbiddenError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, labels_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEETS,
    GAMESERVERS,
    PODS,
    Resource,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import state_of
from tests.support.clusters.relay import at_write, lose_reply
from tests.support.fleets import fleet, server_spec, servers_of
from tests.support.modules import ansible_playbook, task
from tests.support.waiting import eventually

QUOTAS = Resource("v1", "ResourceQuota", "resourcequotas")


def game(manifest):
    return manifest["spec"]["template"]["spec"]["template"]["spec"]["containers"][0]


@pytest.mark.simulated
def test_a_fleet_is_created_scaled_and_rolled_out(play):
    options = {"name": "arena", "replicas": 2, "template": {"spec": server_spec()}, "wait": True}
    new_build = {"spec": server_spec(image="example.com/arena:2")}
    builds = "[].[status.state, spec.template.spec.containers[0].image]"
    results = play(
        planned=task("fleet", check=True, **options),
        before=task("fleet_info"),
        created=task("fleet", **options),
        again=task("fleet", **options),
        scaled=task("fleet", name="arena", replicas=3, wait=True),
        match=task("allocation", fleet="arena"),
        rollout_planned=task("fleet", check=True, name="arena", template=new_build),
        generation=task("fleet_info", name="arena", query="[0].metadata.generation"),
        rolled=task("fleet", name="arena", template=new_build, wait=True),
        servers=task("gameserver_info", fleet="arena", states=["Ready", "Allocated"], query=builds),
    )
    changed = [name for name, result in results.items() if result["changed"]]
    assert changed == ["planned", "created", "scaled", "match", "rollout_planned", "rolled"]
    assert results["before"]["fleets"] == []
    assert results["created"]["fleet"]["status"]["readyReplicas"] == 2
    assert results["generation"]["result"] == results["scaled"]["fleet"]["metadata"]["generation"]
    (diff,) = results["rollout_planned"]["diff"]
    assert [game(diff[side])["image"][-1] for side in ("before", "after")] == ["1", "2"]
    assert sorted(results["servers"]["result"]) == [
        ["Allocated", "example.com/arena:1"],
        *[["Ready", "example.com/arena:2"]] * 2,
    ]


def test_the_playbook_deploys_a_file_named_from_the_working_directory(sandbox, api, namespace, tmp_path):
    (tmp_path / "arena.yml").write_text(yaml.safe_dump(fleet()))
    variables = ("-e", "fleet_src=arena.yml", "-e", f"fleet_namespace={namespace}")
    assert "changed=1" in ansible_playbook(sandbox.kubeconfig, "muster.agones.deploy_fleet", *variables, cwd=tmp_path)
    assert len(servers_of(api, namespace, "arena", "Ready")) == 2
    inline = json.dumps({"fleet_definition": fleet(), "fleet_namespace": namespace})
    assert "changed=0" in ansible_playbook(sandbox.kubeconfig, "muster.agones.deploy_fleet", "-e", inline)


def test_a_task_gives_one_answer_in_ansibles_process_and_as_a_module(play, run, tmp_path):
    (tmp_path / "arena.yml").write_text(yaml.safe_dump(fleet(replicas=1)))
    options = {"src": str(tmp_path / "arena.yml"), "wait": True}
    run("fleet", **options)
    results = play(
        quick=task("fleet", **options),
        shipped=task("fleet", **options) | {"environment": {"ANY": "thing"}},
        elsewhere=task("fleet", may_fail=True, **options) | {"environment": {"KUBECONFIG": os.devnull}},
        misspelt=task("fleet", may_fail=True, replica=1, **options),
        scaled=task("fleet", name="arena", replicas=2),
        invalid=task("fleet", may_fail=True, wait_timeout=-1, **options),
    )
    assert results["quick"] == results["shipped"]
    assert (results["quick"]["changed"], results["quick"]["fleet"]["status"]["readyReplicas"]) == (False, 1)
    assert "no cluster is configured" in results["elsewhere"]["msg"]
    assert "Unsupported parameters" in results["misspelt"]["msg"]
    assert (results["scaled"]["changed"], results["scaled"]["diff"][0]["after"]["spec"]["replicas"]) == (True, 2)
    assert results["invalid"]["msg"].startswith("wait_timeout: ")


def test_saved_forms_of_a_manifest_change_nothing(run, api, namespace, tmp_path):
    clean = fleet(replicas=0, labels={"version": "1.10"}, lists={"players": {"capacity": None}})
    game(clean)["resources"] = {"requests": {"cpu": "500m"}}
    assert run("fleet", definition=clean)["changed"]
    version = api.get(FLEETS, namespace, "arena")["metadata"]["generation"]
    templated = yaml.safe_dump(clean).replace("7654", "'7654'").replace("'1.10'", "1.10").replace("500m", "0.5")
    exported = yaml.safe_dump({"kind": "List", "apiVersion": "v1", "items": [api.get(FLEETS, namespace, "arena")]})
    for text in (templated, exported):
        (tmp_path / "saved.yml").write_text(text, encoding="utf-16", newline="\r\n")
        result = run("fleet", src=str(tmp_path / "saved.yml"))
        assert (result["changed"], result["failed"]) == (False, False), result
    assert api.get(FLEETS, namespace, "arena")["metadata"]["generation"] == version
    assert run("fleet", definition=exported, name="copy")["changed"]
    assert api.get(FLEETS, namespace, "copy")["spec"] == api.get(FLEETS, namespace, "arena")["spec"]


@pytest.mark.simulated
def test_removed_fields_go_and_those_of_other_writers_stay(run, api, namespace, is_muster):
    manifest = fleet(replicas=0, labels={"map": "harbour"}, health={"periodSeconds": 9})
    game(manifest)["env"] = [{"name": "DEBUG", "value": "1"}]
    spec = run("fleet", definition=manifest)["fleet"]["spec"]
    game({"spec": spec})["workingDir"] = "/srv"
    spec["template"]["metadata"]["labels"]["team"] = "blue"
    api.patch(FLEETS, namespace, "arena", {"metadata": {"labels": {"owner": "ops"}}, "spec": spec | {"replicas": 1}})
    del manifest["spec"]["replicas"]
    assert not run("fleet", definition=manifest)["changed"]

    smaller = fleet()
    del smaller["spec"]["replicas"]
    assert run("fleet", definition=smaller)["changed"]
    stored = api.get(FLEETS, namespace, "arena")
    from_webhook = {} if is_muster else {"resources": {}}
    assert game(stored) == {"name": "game", "image": "example.com/arena:1", "workingDir": "/srv"} | from_webhook
    assert "health" not in stored["spec"]["template"]["spec"]
    assert stored["spec"]["template"]["metadata"]["labels"] == {"team": "blue"}
    assert (labels_of(stored), stored["spec"]["replicas"]) == ({"owner": "ops"}, 1)


def test_a_write_that_meets_another_is_planned_again(run, api, namespace):
    api.create(FLEETS, namespace, fleet(replicas=0))

    def after_another_writer(call):
        api.patch(FLEETS, namespace, "arena", {"spec": {"scheduling": "Distributed"}})
        return call.forward()

    manifest = fleet(replicas=0, image="example.com/arena:2")
    assert run("fleet", definition=manifest, intercept=at_write(FLEETS, after_another_writer))["changed"]
    stored = api.get(FLEETS, namespace, "arena")
    assert (stored["spec"]["scheduling"], game(stored)["image"]) == ("Distributed", "example.com/arena:2")


def test_a_creation_whose_reply_is_lost_still_counts(run):
    result = run("fleet", definition=fleet(replicas=0), intercept=at_write(FLEETS, lose_reply))
    assert (result["changed"], result["failed"]) == (True, False)


POD = "spec.template.spec.template"


@pytest.mark.parametrize(
    ("container", "expected"),
    [
        (
            {"imagePullPolcy": "Always"},
            f"{POD}.spec.containers[0].imagePullPolcy: unknown field; did you mean 'imagePullP",
        ),
        ({"ports": [{"containerPort": "many"}]}, f"{POD}.spec.containers[0].ports[0].containerPort: must be a whole"),
        (
            {"volumeMounts": [{"name": "maps", "mountPath": "/m"}]},
            f"{POD}.spec.containers[0].volumeMounts[0].name: Not",
        ),
    ],
)
def test_a_bad_pod_template_is_named_and_no_document_is_written(run, api, namespace, container, expected):
    bad = fleet("second")
    game(bad).update(container)
    result = run("fleet", definition=[fleet("first"), bad])
    assert result["failed"]
    assert f"Fleet {namespace}/second: {expected}" in result["msg"]
    assert api.list(FLEETS, namespace) == []


def test_a_label_value_may_have_63_characters_but_not_64(run, api, namespace):
    for path in ("spec.template", POD):
        manifest = fleet(replicas=0)
        dig(manifest, *path.split("."))["metadata"] = {"labels": {"build": "x" * 64}}
        assert run("fleet", definition=manifest)["msg"].startswith(f"{path}.metadata.labels[build]: ")
    assert api.list(FLEETS, namespace) == []
    assert run("fleet", definition=fleet(replicas=0, labels={"build": "x" * 63}))["changed"]


def test_scaling_a_fleet_that_does_not_exist_asks_for_a_template(run):
    assert run("fleet", name="arena", replicas=3)["msg"].startswith("spec.template: is required")


def test_no_right_to_create_pods_is_only_a_warning(run, agones_only):
    result = run("fleet", definition=fleet(replicas=1), wait=True, **agones_only)
    assert result["fleet"]["status"]["readyReplicas"] == 1
    assert "may not be fully checked" in result["warnings"]


def quota_refuses_pods(api, namespace):
    try:
        api.create(PODS, namespace, server_spec()["template"] | {"metadata": {"name": "trial"}}, dry_run=True)
    except ForbiddenError as error:
        return "exceeded quota" in str(error)
    return False


@pytest.mark.simulated
def test_a_timeout_says_what_blocks_each_fleet(run, api, namespace):
    homeless = fleet("homeless", 1)
    homeless["spec"]["template"]["spec"]["template"]["spec"]["nodeSelector"] = {"pool": "none"}
    run("fleet", definition=[homeless, fleet("silent", 1, simulate="never")])

    def explains(name, cause):
        result = run("fleet", name=name, wait=True, wait_timeout=1)
        assert result["failed"]
        assert "0 of 1 servers are Ready" in result["msg"]
        assert cause in result["blockers"][0]
        return True

    eventually(lambda: explains("silent", "the game has not called Ready"))
    eventually(lambda: explains("homeless", "didn't match Pod's node affinity/selector"))

    api.create(QUOTAS, namespace, {"metadata": {"name": "none"}, "spec": {"hard": {"pods": "0"}}})
    # A quota holds once it has a status, which not every test cluster has a controller to write.
    counted = {"hard": {"pods": "0"}, "used": {"pods": "2"}}
    api.patch(QUOTAS, namespace, "none", {"status": counted}, subresource="status")
    eventually(lambda: quota_refuses_pods(api, namespace))
    result = run("fleet", definition=fleet("capped", 1), wait=True, wait_timeout=0)
    assert (result["changed"], result["failed"]) == (True, True)
    eventually(lambda: explains("capped", "quota"))
    assert "Ready" not in map(state_of, api.list(GAMESERVERS, namespace))
