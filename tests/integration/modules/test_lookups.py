"""The lookups and the endpoint filter, in real playbooks."""

import json
import os
from pathlib import Path

from ansible.parsing.vault import VaultLib, VaultSecret

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from tests.support.modules import ansible_playbook, task

PORTS = [{"name": "game", "containerPort": 7654}, {"name": "voice", "containerPort": 7655}]


def show(expression):
    return {"ansible.builtin.debug": {"msg": "{{ " + expression + " }}"}, "ignore_errors": True}


def voice(server):
    return f"{server['status']['address']}:{server['status']['ports'][1]['port']}"


def test_lookups_read_as_the_modules_do_and_the_filter_takes_every_result(api, namespace, make_fleet, play):
    (server,) = make_fleet(replicas=1, ports=PORTS)
    make_fleet("lobby", 0)
    api.patch(GAMESERVERS, namespace, name_of(server), {"metadata": {"annotations": {"note": "{{ 1 + 1 }}"}}})
    fleets, servers = (f"'muster.agones.{kind}'" for kind in ("fleets", "gameservers"))
    here = f"namespace='{namespace}'"
    results = play(
        one=show(f"lookup({fleets}, 'arena', {here}).status.readyReplicas"),
        ordered=show(f"query({fleets}, 'lobby', 'arena', {here}) | map(attribute='metadata.name')"),
        every=show(f"query({fleets}, {here}) | map(attribute='metadata.name')"),
        no_match=show(f"query({servers}, states=['Allocated'], {here})"),
        kept={"ansible.builtin.set_fact": {"found": f"{{{{ lookup({servers}, fleet='arena', {here}) }}}}"}},
        note=show("found.metadata.annotations.note"),
        info=task("gameserver_info"),
        match=task("allocation", fleet="arena"),
        forms=show("[found, match, match.gameserver, info, info.gameservers] | map('muster.agones.endpoint', 'voice')"),
        no_port=show("match | muster.agones.endpoint(port='chat')"),
        misspelt=show(f"lookup({fleets}, 'arna', {here})"),
        tolerated=show(f"query({fleets}, 'arna', {here}, errors='ignore')"),
        filtered=show(f"lookup({servers}, found.metadata.name, states=['Ready'], {here})"),
        no_fleet=show(f"query({servers}, fleet='arna', {here})"),
        option=show(f"query({servers}, state='Ready')"),
        state=show(f"query({servers}, states=['Redy'])"),
        unset=show(f"query({servers}, fleet=unset_variable)"),
    )
    assert (results["one"]["msg"], results["no_match"]["msg"], results["tolerated"]["msg"]) == (1, [], [])
    assert (results["ordered"]["msg"], results["every"]["msg"]) == (["lobby", "arena"], ["arena", "lobby"])
    assert results["note"]["msg"] == "{{ 1 + 1 }}"
    assert results["forms"]["msg"] == [voice(server)] * 3 + [[voice(server)]] * 2
    assert (results["no_fleet"]["msg"], "Did you mean arena?" in str(results["no_fleet"]["warnings"])) == ([], True)
    failures = {
        "no_port": "its ports are 'game', 'voice'",
        "misspelt": "has no fleet named arna. Did you mean arena?",
        "filtered": "meets the filters",
        "option": "did you mean 'states'?",
        "state": "Redy",
        "unset": "'unset_variable' is undefined",
    }
    for name, words in failures.items():
        assert results[name]["failed"], name
        assert words in results[name]["msg"]


def test_a_vaulted_kubeconfig_serves_a_role_s_lookup_and_an_inventory(sandbox, namespace, make_fleet, tmp_path):
    (server,) = make_fleet(replicas=1, ports=PORTS)
    kubeconfig = Path(sandbox.kubeconfig).read_text()
    vault = VaultLib().encrypt(kubeconfig, VaultSecret(b"sesame")).decode()
    source = {"plugin": "muster.agones.gameservers", "kubeconfig": "beside.yml", "namespaces": [namespace]}
    tasks = [
        show("'lookup ' ~ lookup('muster.agones.gameservers', **cluster) | muster.agones.endpoint('voice')"),
        show("'host ' ~ hostvars[inventory_hostname] | muster.agones.endpoint('voice')"),
    ]
    variables = {"cluster": {"kubeconfig": "{{ 'cluster' }}.yml", "namespace": namespace}}
    files = {
        "password": "sesame",
        "inventory/beside.yml": vault,
        "inventory/live.gameservers.yml": json.dumps(source),
        "roles/games/files/cluster.yml": vault,
        "roles/games/tasks/main.yml": json.dumps(tasks),
        "site.yml": json.dumps([{"hosts": "all", "gather_facts": False, "vars": variables, "roles": ["games"]}]),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    flags = ("-vvv", "--vault-password-file=password", "-i", "inventory/live.gameservers.yml")
    output = ansible_playbook(os.devnull, *flags, "site.yml", cwd=tmp_path)
    assert f'"lookup {voice(server)}"' in output
    assert f'"host {voice(server)}"' in output
    assert not any(secret[-40:] in output for secret in json.loads(kubeconfig)["users"][0]["user"].values())
