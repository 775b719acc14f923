"""The option `image`, and waits for builds that do or do not start."""

import json

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import key_of, labels_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
    PODS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import TRIAL_OF_LABEL
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import is_in_use, is_leaving
from tests.support.clusters.relay import HANG_UP, answer_once
from tests.support.fleets import fleet, gameserver
from tests.support.modules import playbook_process, task
from tests.support.servers import wait_state

pytestmark = pytest.mark.simulated

# The test would time out first.
PATIENT = {"wait": True, "wait_timeout": 3600}


def pod_of(manifest):
    return manifest["spec"]["template"]["spec"]["template"]["spec"]


def trials(api, namespace):
    return [each for each in api.list(GAMESERVERS, namespace, labels=TRIAL_OF_LABEL) if not is_leaving(each)]


def test_image_changes_nothing_else_and_a_template_that_loses_fields_says_so(run, api, namespace):
    manifest = fleet(replicas=0, container="game", labels={"mode": "duel"})
    pod_of(manifest)["containers"][0]["env"] = [{"name": "MAP", "value": "dunes"}]
    pod_of(manifest)["containers"].insert(0, {"name": "logs", "image": "logs:1"})
    before = run("fleet", definition=manifest, image="arena:1")["fleet"]
    assert pod_of(before)["containers"][1]["image"] == "arena:1"

    for image, wanted in (("arena:2", ["logs:1", "arena:2"]), ({"logs": "logs:2"}, ["logs:2", "arena:2"])):
        results = [run("fleet", name="arena", image=image, check=check) for check in (True, False, False)]
        assert [(each["changed"], each["warnings"]) for each in results] == [(True, "[]"), (True, "[]"), (False, "[]")]
        for container, each in zip(pod_of(before)["containers"], wanted, strict=True):
            container["image"] = each
        assert api.get(FLEETS, namespace, "arena")["spec"] == before["spec"]
    assert "did you mean 'logs'" in run("fleet", name="arena", image={"log": "logs:3"})["msg"]
    assert run("fleet", name="arena", image="arena:")["msg"].startswith("image: must be an image")

    only_an_image = {"spec": {"template": {"spec": {"containers": [{"name": "game", "image": "arena:3"}]}}}}
    warnings = run("fleet", name="arena", template=only_an_image)["warnings"]
    assert all(field in warnings for field in ("ports", "labels", "game.env", "logs", "option image"))


def with_a_log(call):
    # Simulated nodes run nothing, so they have no logs.
    return (200, b"loading map\nno licence \x1b[2J\n") if "/log?" in call.path else call.forward()


def test_a_single_server_that_crashes_shows_its_log(run):
    result = run("gameserver", definition=gameserver(simulate="crash"), intercept=with_a_log, **PATIENT)
    assert (result["failed"], result["msg"].splitlines()[2]) == (True, "  loading map")


def test_with_rights_only_to_agones_kinds_a_crash_still_fails_the_wait_early(run, agones_only):
    result = run("fleet", definition=fleet(simulate="crash"), **agones_only, **PATIENT)
    assert (result["failed"], "can start" in result["msg"], "log ends" in result["msg"]) == (True, True, False)


def test_a_build_that_crashes_fails_the_wait_early_with_its_cause_and_log(run, api, namespace):
    result = run("fleet", definition=fleet(simulate="crash"), intercept=with_a_log, **PATIENT)
    assert (result["failed"], result["changed"]) == (True, True)
    what, why, *log, advice = result["msg"].splitlines()
    assert ("can start" in what, "code 1" in why, "run again" in advice) == (True, True, True)
    assert (log[1], "no licence" in log[2], "\x1b" in log[2]) == ("  loading map", True, False)
    assert result["fleet"]["metadata"]["name"] == "arena"
    assert "containers" not in str(result["fleets"])
    assert trials(api, namespace) == []


def test_a_fleet_that_is_all_in_use_has_a_new_build_tried(run, api, namespace, make_fleet, start_match):
    matches = list(map(start_match, make_fleet(labels={"mode": "duel"})))
    good = api.get(FLEETS, namespace, "arena")["spec"]["template"]
    result = run("fleet", definition=fleet(simulate="crash"), rollback=True, **PATIENT)
    assert (result["failed"], result["rolled_back"]) == (True, ["arena"])
    assert api.get(FLEETS, namespace, "arena")["spec"]["template"] == good

    has_a_set = answer_once(FLEETS, lambda: '"never"' in json.dumps(api.list(GAMESERVER_SETS, namespace)))
    slow = run(
        "fleet", definition=fleet(simulate="never"), wait=True, wait_timeout=2, rollback=True, intercept=has_a_set
    )
    assert (slow["failed"], slow["rolled_back"], "has been Ready" in slow["msg"]) == (True, ["arena"], True)

    created = []

    def losing_the_trials_reply(call):
        status, body = call.forward()
        if status == 201 and creates_a_trial(call):
            created.append(json.loads(body))
            return HANG_UP
        return status, body

    for changed in (True, False):
        result = run("fleet", name="arena", image="example.com/arena:2", intercept=losing_the_trials_reply, **PATIENT)
        assert (result["failed"], result["changed"]) == (False, changed), result
    assert ["mode" in labels_of(each) for each in created] == [False]
    assert trials(api, namespace) == []
    assert all(is_in_use(api.get(GAMESERVERS, *key_of(each))) for each in matches)


def creates_a_trial(call):
    return call.is_write and call.method == "POST" and call.path.partition("?")[0].endswith("/gameservers")


def test_a_trial_that_is_refused_or_loses_its_pod_is_started_again(run, api, namespace, make_fleet, start_match):
    start_match(make_fleet(replicas=1)[0])
    attempts = []

    def unlucky(call):
        if creates_a_trial(call):
            attempts.append(call)
            if len(attempts) == 1:
                return 403, b'{"kind": "Status", "reason": "Forbidden", "message": "exceeded quota"}'
        status, body = call.forward()
        if creates_a_trial(call) and len(attempts) == 2:
            key = key_of(json.loads(body))
            wait_state(api, *key, "Scheduled")
            api.delete(PODS, *key)
        return status, body

    slow = fleet(replicas=1, simulate="slow", simulate_seconds=3)
    result = run("fleet", definition=slow, intercept=unlucky, **PATIENT)
    assert (result["failed"], len(attempts) >= 3, trials(api, namespace)) == (False, True, []), result


def test_a_trial_that_is_in_use_stays_and_is_named(run, api, namespace, make_fleet, start_match):
    start_match(make_fleet(replicas=1)[0])

    def allocating(call):
        status, body = call.forward()
        if creates_a_trial(call):
            start_match(wait_state(api, *key_of(json.loads(body)), "Ready"))
        return status, body

    result = run("fleet", name="arena", image="example.com/arena:2", intercept=allocating, **PATIENT)
    (trial,) = trials(api, namespace)
    assert (result["failed"], is_in_use(trial), key_of(trial)[1] in result["warnings"]) == (False, True, True)


def test_a_wait_does_not_pass_on_the_template_of_another_writer(run, api, namespace, make_fleet):
    make_fleet()
    earlier = {"spec": {"template": {"spec": {"template": {"spec": pod_of(api.get(FLEETS, namespace, "arena"))}}}}}

    def undone(call):
        answer = call.forward()
        if call.is_write:
            api.patch(FLEETS, namespace, "arena", earlier)
        return answer

    result = run("fleet", name="arena", image="example.com/arena:2", intercept=undone, **PATIENT)
    assert (result["failed"], "someone else changed its template" in result["msg"]) == (True, True)


def test_a_slow_fleet_does_not_hold_back_the_failure_of_another(run):
    result = run("fleet", definition=[fleet("slow", simulate="never"), fleet(simulate="crash")], **PATIENT)
    assert (result["failed"], "arena is not ready, because" in result["msg"]) == (True, True)


def test_a_long_wait_shows_its_progress_beside_the_callbacks_output(sandbox, namespace, tmp_path):
    slow = task("fleet", definition=fleet(simulate="slow", simulate_seconds=8), namespace=namespace, wait=True)
    (tmp_path / "site.yml").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": [slow]}]))
    shown = playbook_process(sandbox.kubeconfig, tmp_path / "site.yml")
    assert ["arena: 0 of 2 servers are Ready" in text for text in (shown.stdout, shown.stderr)] == [False, True]
