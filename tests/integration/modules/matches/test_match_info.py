"""What became of a match, from the module and from `muster why`."""

import json
import subprocess
import sys

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import PODS
from tests.support.clusters.nodes import fleet_on, private_nodes
from tests.support.fleets import IMAGE
from tests.support.servers import allocate, sdk_allocate, set_state, wait_state
from tests.support.waiting import eventually

TICKET = "ticket \x1b[2J {{ 7 * 7 }}"


def why(sandbox, namespace, *arguments):
    argv = [sys.executable, "-m", "muster", "why", f"--kubeconfig={sandbox.kubeconfig}", "-n", namespace, *arguments]
    return subprocess.run(argv, capture_output=True, text=True, check=False)


def test_a_crash_is_explained_after_its_server_is_gone(sandbox, api, namespace, make_fleet, allocator_url, run):
    make_fleet()
    name = allocate(allocator_url, namespace, requestId=TICKET)
    [running] = run("match_info", request_id=TICKET)["matches"]
    assert {"server": name, "state": "running", "image": IMAGE, "request_id": TICKET}.items() <= running.items()

    game = {"name": "game", "image": "game", "ready": False, "state": {"terminated": {"exitCode": 139}}}
    api.patch(PODS, namespace, name, {"status": {"phase": "Failed", "containerStatuses": [game]}}, subresource="status")
    wait_state(api, namespace, name, None)
    [ended] = eventually(lambda: run("match_info", request_id=TICKET)["matches"])
    assert {"state": "ended", "reason": "crashed", "author": "crash", "exit_code": 139}.items() <= ended.items()
    assert json.loads(why(sandbox, namespace, name, "--json").stdout) == [ended]
    told = why(sandbox, namespace, TICKET).stdout
    assert "the game crashed (exit code 139)" in told
    assert "\x1b" not in told

    unknown = why(sandbox, namespace, "another ticket")
    assert (unknown.returncode, unknown.stdout) == (1, "")
    assert "search the controller's log" in unknown.stderr


def test_an_end_names_its_author_and_the_game_s_own_leaves_no_event(api, namespace, run):
    with private_nodes(api, namespace, 2) as nodes:
        drained, finished, removed, reset = map(name_of, fleet_on(api, namespace, nodes, [1, 3]))
        for name in (drained, finished, removed, reset):
            sdk_allocate(api, namespace, name)
        set_state(api, namespace, finished, "Shutdown")
        assert run("gameserver", name=removed, state="absent", force=True)["changed"]
        assert run("gameserver_patch", name=reset, state="Ready", force=True)["changed"]
        assert run("node_drain", name=nodes[0], force=True, wait_timeout=1)["changed"]

        def are_named():
            found = {each["server"]: each["author"] for each in run("match_info", fleet="arena")["matches"]}
            assert found == {removed: "playbook", reset: "playbook", drained: "drain"}
            return True

        eventually(are_named)
