"""The plugin in a user's own pytest run."""

import json
import re
import socket
import subprocess
import sys

import psutil
import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import is_deleting
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, NAMESPACES
from muster.sandbox.state import Folder
from tests.support.fleets import fleet
from tests.support.waiting import eventually

A_MATCH = """
def test_match(muster_cluster):
    muster_cluster.apply("arena.json")
    print("namespace:", muster_cluster.namespace, "match:", muster_cluster.allocate("arena").name)
"""


def finished(process, code):
    output = process.communicate()[0]
    assert process.returncode == code, output
    return output


def processes_in(folder):
    return [each.info for each in psutil.process_iter(["cmdline"]) if str(folder) in str(each.info["cmdline"])]


@pytest.fixture
def ambient(tmp_path):
    """Variables that name a cluster which the plugin was not given. Nothing may call it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        config = {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "clusters": [{"name": "a", "cluster": {"server": url}}],
        }
        (tmp_path / "ambient").write_text(json.dumps(config))
        yield dict.fromkeys(("KUBECONFIG", "K8S_AUTH_KUBECONFIG"), str(tmp_path / "ambient")) | {
            "K8S_AUTH_HOST": url,
            "MUSTER_ALLOCATOR_URL": url,
        }
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_unused_it_loads_and_starts_nothing(users_pytest, tmp_path):
    source = """
import sys
def test_alone():
    ours = {name for name in sys.modules if name.startswith(("muster", "ansible", "kubernetes", "aiohttp"))}
    assert ours == {"muster", "muster.pytest_plugin"}
"""
    finished(users_pytest(source, "-p", "no:pytest11.testinfra", "-p", "no:locust"), 0)
    assert not list((tmp_path / "temporary").iterdir())


def test_a_failure_shows_the_fleet_and_the_logs_and_leaves_nothing(users_pytest, sandbox, api, ambient):
    output = finished(users_pytest(A_MATCH + "    assert False", MUSTER_SANDBOX=str(sandbox.path), **ambient), 1)
    namespace, match = re.search(r"namespace: (muster-\S+) match: (\S+)", output).groups()
    state, log = output.split(f"Muster: namespace {namespace}")[1].split("Muster: controller-1.log")
    assert re.search(rf"{match} +Allocated +node-\d+", state)
    assert re.search(r"arena +3 +2 +1 ", state)
    assert "Created GameServerSet" in log
    assert (left := api.get(NAMESPACES, None, namespace)) is None or is_deleting(left)
    eventually(lambda: api.get(NAMESPACES, None, namespace) is None, 90)


def test_a_namespace_that_it_did_not_make_is_left_as_it_is(users_pytest, sandbox, api, namespace, make_fleet):
    make_fleet()
    source = f"def test_it(muster_cluster): assert muster_cluster.in_namespace({namespace!r}).fleet('arena').ready == 2"
    finished(users_pytest(source, MUSTER_SANDBOX=str(sandbox.path)), 0)
    assert not is_deleting(api.get(NAMESPACES, None, namespace))
    assert not is_deleting(api.get(FLEETS, namespace, "arena"))


def test_a_named_cluster_is_used_and_gets_no_fault(users_pytest, sandbox, ambient, tmp_path):
    config = json.loads(sandbox.kubeconfig.read_text())
    other = json.loads((tmp_path / "ambient").read_text())
    both = {part: config[part] + other.get(part, []) for part in ("clusters", "contexts", "users")}
    (tmp_path / "staging").write_text(json.dumps(both | {"current-context": "a"}))
    source = f"""
import json, pytest
from muster.testing import ClusterError, FaultError
{A_MATCH}
def test_no_fault(muster_cluster):
    assert len(json.loads(muster_cluster.kubeconfig.read_text())["clusters"]) == 1
    assert not muster_cluster.environment.keys() & {{"MUSTER_SANDBOX", "MUSTER_ALLOCATOR_URL", "K8S_AUTH_HOST"}}
    with pytest.raises(FaultError, match="only on a sandbox"):
        muster_cluster.faults.kill_allocator()
    with pytest.raises(ClusterError, match="--muster-allocator-url"):
        muster_cluster.allocator_url

def test_skipped(muster_faults):
    assert False
"""
    options = ("--muster-kubeconfig=staging", f"--muster-context={config['current-context']}")
    output = finished(users_pytest(source, *options, MUSTER_SANDBOX=str(sandbox.path), **ambient), 0)
    assert "2 passed, 1 skipped" in output


def test_the_scaffold_s_checks_reach_only_the_named_cluster(
    users_pytest, sandbox, namespace, make_fleet, ambient, tmp_path
):
    make_fleet()
    own = fleet()
    own["metadata"]["namespace"] = namespace
    (tmp_path / "own.json").write_text(json.dumps(own))
    subprocess.run([sys.executable, "-m", "muster", "init", "game", "--from=own.json"], cwd=tmp_path, check=True)
    # The doctor's verdict covers the nodes, which other tests disturb.
    options = (
        "game/molecule/default/tests/test_deployment.py",
        "-k",
        "load_test",
        f"--muster-kubeconfig={sandbox.kubeconfig}",
    )
    assert "1 passed" in finished(users_pytest("", *options, **ambient), 0)


@pytest.mark.parametrize(
    ("options", "variables", "code", "cause"),
    [
        ([], {"MUSTER_SANDBOX": "gone"}, 1, "no sandbox is running in"),
        (["--muster-kubeconfig=missing"], {}, 1, "no file is named"),
        (["--muster-kubeconfig=ambient", "--muster-context=b"], {}, 1, "no context named 'b'; it has: a"),
        (["--muster-kubeconfig="], {}, 4, "--muster-kubeconfig is empty"),
        (["--muster-context=a"], {}, 4, "--muster-context needs --muster-kubeconfig"),
        (["--muster-sandbox-options=--nodes paper"], {}, 1, "'paper' is not one of"),
    ],
)
def test_a_cluster_that_cannot_be_had_is_explained(users_pytest, ambient, options, variables, code, cause):
    output = finished(users_pytest(A_MATCH, *options, **ambient | variables), code)
    assert cause in output
    assert "Traceback" not in output


@pytest.mark.second_sandbox
def test_workers_share_one_sandbox_and_a_fault_meets_no_other_test(users_pytest, ambient, tmp_path):
    source = """
import os, pathlib, pytest, time

@pytest.mark.parametrize("number", range(2))
def test_alone_from_the_start(muster_cluster, muster_faults, number):
    mark = pathlib.Path(f"running-alone-{number}")
    mark.touch()
    time.sleep(1)
    assert list(pathlib.Path().glob("running-*")) == [mark]
    muster_faults.kill_node("node-1").heal()
    mark.unlink()

@pytest.mark.parametrize("number", range(6))
def test_it(muster_cluster, number, worker_id):
    mark = pathlib.Path(f"running-{number}")
    if number % 3 == 1:
        with muster_cluster.faults.kill_node("node-1"):
            for _ in range(20):
                assert not list(pathlib.Path().glob("running-*"))
                time.sleep(0.05)
    else:
        mark.touch()
        muster_cluster.apply("arena.json")
        assert muster_cluster.allocate("arena").node == "node-1"
        mark.unlink()
    with open("seen", "a") as file:
        print(worker_id, muster_cluster.allocator_url, muster_cluster.namespace, file=file)
"""
    finished(users_pytest(source, "-n", 2, "--muster-sandbox-options=--node-count 1", **ambient), 0)
    workers, urls, namespaces = map(
        set, zip(*map(str.split, (tmp_path / "seen").read_text().splitlines()), strict=True)
    )
    assert (len(workers), len(urls), len(namespaces)) == (2, 1, 6)
    assert not list((tmp_path / "temporary").glob("muster-*"))
    assert not processes_in(tmp_path / "temporary")


@pytest.mark.second_sandbox
def test_its_sandbox_goes_when_pytest_is_killed(users_pytest, tmp_path):
    source = "import time\ndef test_it(muster_cluster):\n    open('begun', 'w').close()\n    time.sleep(280)"
    with users_pytest(source, "--muster-sandbox-options=--no-install --node-count 1") as process:
        try:
            eventually(lambda: (tmp_path / "begun").exists() or process.poll() is not None, 200)
            (folder,) = tmp_path.glob("temporary/muster-pytest-*/sandbox")
            assert Folder(folder).cluster.pid("etcd")
            assert processes_in(folder)
        finally:
            process.kill()
    eventually(lambda: not folder.exists() and not processes_in(folder), 60)
