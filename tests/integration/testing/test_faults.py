"""The faults that a user can cause on simulated nodes. Those that need relays or real games are tested apart."""

import json
import subprocess

import pytest
import urllib3

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import NODES
from muster.testing import FaultError
from tests.support.clusters.sandbox import SANDBOX
from tests.support.fleets import fleet
from tests.support.servers import allocate
from tests.support.waiting import eventually

pytestmark = pytest.mark.exclusive


@pytest.fixture
def match(muster_cluster, manifest):
    muster_cluster.apply(manifest)
    return muster_cluster.allocate("arena")


def is_ready(api, node):
    return [each["status"] for each in api.get(NODES, None, node)["status"]["conditions"]] == ["True"]


def command(sandbox, *arguments):
    return subprocess.run([*SANDBOX, "fault", *arguments], env=sandbox.environment(), capture_output=True, text=True)


def test_a_node_dies_and_comes_back(muster_cluster, muster_faults, match, api):
    with muster_faults.kill_node() as fault:
        assert fault.node == match.node
        assert not is_ready(api, match.node)
        with pytest.raises(FaultError, match=f"another fault acts on {match.node}"):
            muster_faults.drain_node(match.node)
    assert is_ready(api, match.node)
    assert not api.get(NODES, None, match.node)["spec"].get("taints")
    assert muster_cluster.server(match).state == "Allocated"


@pytest.mark.parametrize(("safe", "survives"), [("Never", True), ("Always", False)])
def test_a_drain_ends_a_match_only_if_its_manifest_allows(muster_cluster, muster_faults, api, tmp_path, safe, survives):
    (tmp_path / "fleet.json").write_text(json.dumps(fleet(replicas=1, eviction={"safe": safe})))
    muster_cluster.apply(tmp_path / "fleet.json")
    match = muster_cluster.allocate("arena")
    with muster_faults.drain_node() as fault:
        assert api.get(NODES, None, match.node)["spec"]["unschedulable"]
        if not survives:
            muster_cluster.wait_until_gone(match)
    assert fault.heal().had_effect
    assert not api.get(NODES, None, match.node)["spec"].get("unschedulable")
    assert [each.name for each in muster_cluster.servers(state="Allocated")] == [match.name] * survives


def test_the_game_that_crashes_is_the_one_in_a_match(muster_cluster, muster_faults, match):
    others = {each.name for each in muster_cluster.servers(state="Ready")}
    assert muster_faults.crash_game().server == match.name
    muster_cluster.wait_until_gone(match)
    muster_cluster.wait_for_fleet("arena", ready=3, allocated=0)
    assert others < {each.name for each in muster_cluster.servers()}
    with pytest.raises(FaultError, match=f"no server with the name '{match.name}'"):
        muster_faults.crash_game(match)


def test_an_allocator_is_killed_and_started_again(muster_cluster, muster_faults, match):
    with muster_faults.kill_allocator(), pytest.raises(urllib3.exceptions.NewConnectionError):
        allocate(muster_cluster.allocator_url, muster_cluster.namespace)
    assert eventually(lambda: allocate(muster_cluster.allocator_url, muster_cluster.namespace)) != match.name


def test_the_command_holds_a_fault_while_another_runs(sandbox, api, match):
    done = command(sandbox, "node-dies", f"--namespace={match.namespace}", "--", "sh", "-c", "echo inside; exit 7")
    assert (done.returncode, done.stdout) == (7, "inside\n")
    assert done.stderr == f"Fault: {match.node} is unreachable\nHealed: {match.node} is back\n"
    assert is_ready(api, match.node)


def test_a_fault_is_healed_when_its_command_is_killed(sandbox, api):
    argv = [*SANDBOX, "fault", "node-dies", "--node=node-3", "--seconds=280"]
    with subprocess.Popen(argv, env=sandbox.environment(), stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr.readline() == "Fault: node-3 is unreachable\n"
            assert not is_ready(api, "node-3")
        finally:
            process.kill()
    eventually(lambda: is_ready(api, "node-3") and not api.get(NODES, None, "node-3")["spec"].get("taints"))


def test_the_command_gets_the_signal_that_ends_the_fault(sandbox):
    script = "trap 'exit 9' TERM; echo started; while sleep 0.1; do :; done"
    argv = [*SANDBOX, "fault", "node-dies", "--node=node-3", "--", "sh", "-c", script]
    with subprocess.Popen(argv, env=sandbox.environment(), stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "started\n"
        process.terminate()
        assert process.wait(60) == 9


def test_bad_input_is_explained(sandbox, tmp_path):
    for arguments, code, cause in [
        (["node-dies", "--node=node-999"], 125, "no node 'node-999'"),
        (["game-crashes", "--fleet=nobody"], 125, "no server with the fleet 'nobody'"),
        (["node-dies", f"--dir={tmp_path}"], 125, "faults act only on a running sandbox"),
        (["api-slow", "--node=node-1"], 2, "it has no meaning for api-slow"),
        (["node-dies", "--seconds=1", "--", "true"], 2, "a COMMAND in its place"),
        (["node-dies", "--", "no-such-program"], 127, "not an executable"),
    ]:
        done = command(sandbox, *arguments)
        assert (done.returncode, cause in done.stderr) == (code, True), done.stderr
