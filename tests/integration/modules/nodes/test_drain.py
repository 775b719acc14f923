import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.nodes import is_cordoned
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import annotations_of, key_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS, NODES, PODS
from ansible_collections.muster.agones.plugins.module_utils._rules.names import DRAIN_DEADLINE_ANNOTATION
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes import cordons
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import (
    is_in_use,
    node_of,
    shutdown_patch,
)
from tests.support import modules
from tests.support.clusters.nodes import fleet_on, private_nodes
from tests.support.clusters.relay import at_write
from tests.support.fleets import servers_of, wait_ready
from tests.support.servers import change
from tests.support.waiting import eventually

pytestmark = pytest.mark.simulated


@pytest.fixture
def nodes(api, namespace):
    with private_nodes(api, namespace, 2) as names:
        yield names


def names(summaries):
    return sorted(each["name"] for each in summaries)


def closed(api, name):
    node = api.get(NODES, None, name)
    return cordons.is_tainted(node), is_cordoned(node)


def told(api, server):
    return annotations_of(api.get(GAMESERVERS, *key_of(server))).get(DRAIN_DEADLINE_ANNOTATION)


def test_idle_servers_move_without_breaking_the_floor(run, api, namespace, nodes):
    servers = fleet_on(api, namespace, nodes, [3, 0], simulate="slow", simulate_seconds=0.5)
    taints = api.get(NODES, None, nodes[0])["spec"]["taints"]
    planned = run("node_drain", name=nodes[0], min_ready=2, check=True)
    assert (planned["changed"], len(planned["retired"]), len(planned["held"])) == (True, 1, 2)
    assert closed(api, nodes[0]) == (False, False)
    ready = []

    def count_ready(call):
        reply = call.forward()
        if call.is_write:
            ready.append(len(servers_of(api, namespace, "arena", "Ready")))
        return reply

    result = run("node_drain", name=nodes[0], min_ready=2, wait_timeout=90, intercept=count_ready)
    assert (result["drained"], names(result["retired"])) == (True, sorted(map(name_of, servers)))
    assert min(ready) == 2
    assert closed(api, nodes[0]) == (True, True)
    assert set(map(node_of, wait_ready(api, namespace, "arena", 3))) == {nodes[1]}
    assert not run("node_drain", name=nodes[0])["changed"]
    assert [run("node_drain", name=nodes[0], state="open")["changed"] for _ in range(2)] == [True, False]
    assert api.get(NODES, None, nodes[0])["spec"] == {"taints": taints}


def test_servers_on_a_dead_node_do_not_count_toward_the_floor(run, api, namespace, nodes):
    def without_listing_nodes(call):
        assert call.path.partition("?")[0] != NODES.path(None)
        return call.forward()

    def plan(node):
        result = run("node_drain", name=node, min_ready=2, check=True, intercept=without_listing_nodes)
        return len(result["retired"]), len(result["held"])

    # The controller leaves servers that tolerate every failure where they are.
    tolerations = [{"key": key, "operator": "Exists"} for key in ("example.com/test", "node.kubernetes.io/not-ready")]
    fleet_on(api, namespace, nodes, [2, 2], pod={"tolerations": tolerations})
    assert plan(nodes[0]) == (2, 0)
    dead = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    api.patch(NODES, None, nodes[1], dead, subresource="status")
    assert (plan(nodes[0]), plan(nodes[1])) == ((0, 2), (2, 0))


@pytest.mark.parametrize("other", [{"state": "open"}, {"wait": False, "wait_timeout": 77}], ids=["opened", "changed"])
def test_an_overtaken_drain_leaves_a_match_the_other_run_s_deadline(run, api, namespace, nodes, start_match, other):
    match = start_match(fleet_on(api, namespace, nodes, [1, 0])[0])
    deadlines = []

    def overtake(call):
        deadlines.append(run("node_drain", name=nodes[0], **other)["deadline"])
        return call.forward()

    result = run("node_drain", name=nodes[0], wait=False, intercept=at_write(GAMESERVERS, overtake))
    assert "Another run opened" in result["msg"]
    assert [told(api, match)] == deadlines != [result["deadline"]]


def test_an_allocation_wins_and_its_match_is_told_named_and_ended_only_by_force(
    run, api, namespace, nodes, start_match
):
    (server,) = fleet_on(api, namespace, nodes, [1, 0])

    def allocate_first(call):
        start_match(server)
        return call.forward()

    late = run("node_drain", name=nodes[0], wait_timeout=1, intercept=at_write(GAMESERVERS, allocate_first))
    assert (late["failed"], late["retired"], names(late["spared"])) == (True, [], [name_of(server)])
    assert f"Players may be on {name_of(server)}" in late["msg"]
    assert told(api, server) == late["deadline"]
    assert is_in_use(api.get(GAMESERVERS, *key_of(server)))

    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(run, "node_drain", name=nodes[0], wait_timeout=60, force=True)
        eventually(lambda: told(api, server) != late["deadline"])
        run("node_drain", name=nodes[0], state="open")
        assert "Another run opened" in waiting.result()["msg"]
    assert (told(api, server), closed(api, nodes[0])) == (None, (False, False))
    assert is_in_use(api.get(GAMESERVERS, *key_of(server)))

    forced = run("node_drain", name=nodes[0], wait_timeout=0, force=True)
    assert (forced["drained"], [each["state"] for each in forced["retired"]]) == (True, ["Allocated"])
    assert api.get(PODS, *key_of(server)) is None


def test_a_server_that_is_slow_to_exit_is_named_and_waited_for(run, api, namespace, nodes):
    (server,) = fleet_on(api, namespace, nodes, [1, 0])
    api.patch(PODS, *key_of(server), {"metadata": {"finalizers": ["example.com/slow"]}})
    with ThreadPoolExecutor() as threads:
        try:
            late = run("node_drain", name=nodes[0], wait_timeout=2)
            assert (late["failed"], late["drained"]) == (True, False)
            assert late["exiting"] == [f"{namespace}/{name_of(server)}"]
            assert f"The Pods of {name_of(server)} have not exited" in late["msg"]
            looks = []

            def count_looks(call):
                looks.extend([call] * ("/pods" in call.path))
                return call.forward()

            waiting = threads.submit(run, "node_drain", name=nodes[0], wait_timeout=60, intercept=count_looks)
            eventually(lambda: len(looks) > 4)
            assert not waiting.done()
        finally:
            api.patch(PODS, *key_of(server), {"metadata": {"finalizers": None}})
        assert waiting.result()["drained"]
    assert api.get(PODS, *key_of(server)) is None


def test_what_cannot_be_drained_is_explained(run, api, namespace, nodes):
    fleet_on(api, namespace, nodes, [1, 0])
    held = run("node_drain", name=nodes[0], min_ready=1, wait_timeout=0)
    assert f"fleet {namespace}/arena has 1 Ready and must keep 1" in held["msg"]
    assert closed(api, nodes[0]) == (True, False)

    fleet_on(api, namespace, nodes, [0, 1], name="pinned", pod={"nodeName": nodes[1]})
    refused = run("node_drain", name=nodes[1])
    assert (refused["failed"], refused["changed"]) == (True, False)
    assert "could land on it again" in refused["msg"]
    assert "no node named" in run("node_drain", name=f"{namespace}-none")["msg"]


def test_rolling_maintenance_resumes_where_it_was_interrupted(sandbox, api, namespace, nodes, start_match, tmp_path):
    (server,) = fleet_on(api, namespace, nodes, [0, 1])
    start_match(server)
    log = tmp_path / "log"
    # The time makes each line differ, so a second visit to a node would show.
    note = {"path": str(log), "line": "{{ inventory_hostname }} {{ now().timestamp() }}", "create": True}
    (tmp_path / "work.yml").write_text(json.dumps([{"ansible.builtin.lineinfile": note}]))
    variables = {"maintenance_hosts": "all", "maintenance_tasks": "work.yml", "maintenance_id": "kernel"}
    variables |= {"maintenance_poll": 1, "maintenance_timeout": 120, "ansible_python_interpreter": sys.executable}
    variables["ansible_async_dir"] = str(tmp_path / "jobs")
    arguments = ["muster.agones.maintain_nodes", "-i", ",".join(nodes), "-c", "local", "-e", json.dumps(variables)]

    environment = modules.environment(sandbox.kubeconfig)
    command = [modules.PLAYBOOK, *arguments]
    with subprocess.Popen(command, env=environment, cwd=tmp_path, stdin=subprocess.DEVNULL) as first:
        try:
            deadline = eventually(lambda: told(api, server) or first.poll() is not None, 120)
        finally:
            first.terminate()
    assert [closed(api, name)[0] for name in nodes] == [False, True]

    def visited():
        return [line.split()[0] for line in log.read_text().splitlines()]

    def jobs():
        seen.update((tmp_path / "jobs").glob("j*[0-9]"))
        return len(seen)

    seen = set()
    with ThreadPoolExecutor() as threads:
        started = jobs()
        second = threads.submit(modules.ansible_playbook, sandbox.kubeconfig, *arguments, cwd=tmp_path)
        eventually(lambda: jobs() >= started + 2 or second.done(), 120)
        assert told(api, server) == deadline
        assert visited() == nodes[:1]
        change(api, *key_of(server), shutdown_patch)
        second.result()
    assert visited() == nodes
    assert [closed(api, name) for name in nodes] == [(False, False)] * 2
