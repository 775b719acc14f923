import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS
from tests.support.fleets import fleet

pytestmark = pytest.mark.simulated

IMPATIENT = {"wait": True, "wait_timeout": 1, "rollback": True}


def test_a_rollback_restores_the_template_and_who_owns_its_fields(api, namespace, run):
    good = fleet(labels={"old": "yes"})
    deployed = run("fleet", definition=good, wait=True, rollback=True)
    assert not deployed["failed"]

    result = run("fleet", definition=fleet(replicas=3, image="example.com/arena:2", simulate="never"), **IMPATIENT)
    assert (result["failed"], result["changed"], result["rolled_back"]) == (True, True, ["arena"])
    assert result["blockers"][0] in result["msg"]
    spec = api.get(FLEETS, namespace, "arena")["spec"]
    assert (spec["replicas"], spec["template"]["metadata"]) == (3, {"labels": {"old": "yes"}})
    assert spec["template"] == deployed["fleet"]["spec"]["template"]

    assert "metadata" not in run("fleet", definition=fleet())["fleet"]["spec"]["template"]


def test_a_rollback_leaves_what_it_did_not_replace(api, namespace, run):
    created = run("fleet", definition=fleet(simulate="never"), **IMPATIENT)
    assert (created["failed"], created["rolled_back"]) == (True, [])
    theirs = {"spec": {"template": {"metadata": {"labels": {"by": "another"}}}}}

    def overtaken(call):
        answer = call.forward()
        if call.is_write and answer[0] == 200:
            api.patch(FLEETS, namespace, "arena", theirs)
        return answer

    ours = fleet(image="example.com/arena:2", simulate="never")
    assert run("fleet", definition=ours, intercept=overtaken, **IMPATIENT)["rolled_back"] == []
    assert "arena:2" in str(api.get(FLEETS, namespace, "arena")["spec"]["template"])
