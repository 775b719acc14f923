"""An object that is nested absurdly deep breaks neither a listing nor Ansible, and is never stored in its cut form."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS
from tests.support.fleets import fleet
from tests.support.modules import environment, task

# Agones' schemas have no room for such a value.
pytestmark = pytest.mark.needs_muster

MERGE = "application/merge-patch+json"


def output_of(sandbox, program, *arguments):
    argv = [str(Path(sys.executable).with_name(program)), *map(str, arguments)]
    env = environment(sandbox.kubeconfig)
    return subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stdout


@pytest.mark.exclusive
def test_listings_show_deep_servers_as_unreadable_beside_the_others(
    api, sandbox, namespace, make_fleet, play, tmp_path
):
    names = sorted(map(name_of, make_fleet(replicas=3)))
    for name, value in zip(names, (b'{"a":' * 1000 + b"1" + b"}" * 1000, b"[" * 9000 + b"]" * 9000), strict=False):
        # Python's own JSON encoder could not write the deep value.
        api._send("PATCH", GAMESERVERS.path(namespace, name), b'{"status": {"deep": %s}}' % value, MERGE)
    results = play(
        listed=task("gameserver_info"),
        shown={"ansible.builtin.debug": {"msg": "{{ listed | to_nice_yaml | length }}"}},
        doctor=task("cluster_info"),
        patched=task("gameserver_patch", name=names[0], labels={"map": "dunes"}),
    )
    found = {name_of(each): each["metadata"].get("musterUnreadable") for each in results["listed"]["gameservers"]}
    assert [bool(found[name]) for name in names] == [True, True, False]
    aside = [each["subject"] for each in results["doctor"]["findings"] if each["check"] == "set_aside"]
    assert aside == [f"GameServer {namespace}/{name}" for name in names[:2]]
    assert results["patched"]["changed"]
    assert api.get(GAMESERVERS, namespace, names[0])["metadata"]["musterUnreadable"]

    source = tmp_path / "test.gameservers.yml"
    source.write_text(json.dumps({"plugin": "muster.agones.gameservers", "namespaces": [namespace]}))
    inventory = json.loads(output_of(sandbox, "ansible-inventory", "-i", source, "--list"))
    assert {f"{name}.{namespace}" for name in names} <= inventory["_meta"]["hostvars"].keys()
    board = output_of(sandbox, "muster", "status", "--namespace", namespace, "--interval", "0.1")
    assert board.count("is set aside") == 2


@pytest.mark.simulated
def test_a_task_never_writes_a_cut_value_back(api, namespace, run):
    manifest = fleet(replicas=0)
    (game,) = manifest["spec"]["template"]["spec"]["template"]["spec"]["containers"]
    game["deep"] = json.loads("[" * 150 + "]" * 150)
    api.create(FLEETS, namespace, manifest)
    assert run("fleet", name="arena", labels={"tier": "a"})["changed"]
    stored = json.dumps(api.get(FLEETS, namespace, "arena"))
    assert "musterUnreadable" in stored, "a stored cut would no longer be too deep"
    impatient = {"wait": True, "wait_timeout": 1, "rollback": True}
    result = run("fleet", definition=fleet(replicas=1, simulate="never"), **impatient)
    assert (result["rolled_back"], "nested too deeply" in result["msg"]) == ([], True)
    assert "deep" not in json.dumps(api.get(FLEETS, namespace, "arena")["spec"])
