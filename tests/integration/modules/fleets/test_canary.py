import json
import re

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import key_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import is_in_use
from tests.support.fleets import fleet, wait_ready
from tests.support.modules import ansible_playbook, task
from tests.support.waiting import eventually

pytestmark = pytest.mark.simulated

LABELS = {"mode": "duel"}


def image(spec):
    return spec["template"]["spec"]["containers"][0]["image"]


@pytest.fixture
def canary(sandbox, namespace, tmp_path):
    def run(*conditions, then=(), **variables):
        (tmp_path / "arena.json").write_text(json.dumps(fleet(image="example.com/arena:2", labels=LABELS)))
        (tmp_path / "check.yml").write_text(json.dumps([{"ansible.builtin.assert": {"that": conditions}}, *then]))
        variables |= {"fleet_src": "arena.json", "fleet_namespace": namespace}
        variables |= {"canary_tasks": "check.yml", "canary_soak_seconds": 0}
        return ansible_playbook(sandbox.kubeconfig, "muster.agones.canary", "-e", json.dumps(variables), cwd=tmp_path)

    return run


def test_a_build_that_passes_is_promoted_around_a_match(canary, api, namespace, make_fleet, start_match):
    busy = start_match(make_fleet(labels=LABELS)[0])
    checks = ("canary_server.name is match('arena-canary-')", "'mode' not in canary_server.labels")
    assert "All assertions passed" in canary(*checks, fleet_replicas=3)
    assert [image(server["spec"]) for server in wait_ready(api, namespace, "arena", 2)] == ["example.com/arena:2"] * 2
    assert is_in_use(api.get(GAMESERVERS, *key_of(busy)))
    eventually(lambda: list(map(name_of, api.list(FLEETS, namespace))) == ["arena"])
    assert "changed=0" in canary("false", fleet_replicas=3)


def test_players_who_get_the_canary_after_its_test_match_keep_it(canary, api, namespace):
    where = {"namespace": namespace}
    reuse = [
        task("gameserver_patch", name="{{ canary_server.name }}", state="Ready", force=True, **where),
        task("allocation", fleet="arena-canary", **where),
    ]
    canary("true", then=reuse, canary_promote=False)
    assert list(map(is_in_use, api.list(GAMESERVERS, namespace))) == [True]
    assert api.get(FLEETS, namespace, "arena") is None


def test_a_build_that_fails_is_removed_and_not_promoted(canary, api, namespace, make_fleet):
    make_fleet(replicas=0, labels=LABELS)
    with pytest.raises(AssertionError, match=r'"assertion": "canary_server\.port == 1"'):
        canary("canary_server.port == 1")
    assert image(api.get(FLEETS, namespace, "arena")["spec"]["template"]["spec"]) == "example.com/arena:1"
    eventually(lambda: list(map(name_of, api.list(FLEETS, namespace))) == ["arena"])


def test_a_fleet_that_only_has_a_canarys_name_is_left_alone(canary, api, namespace):
    api.create(FLEETS, namespace, fleet("arena-canary", 0))
    with pytest.raises(AssertionError, match="no other fleet may be named arena-canary"):
        canary("true")
    assert list(map(name_of, api.list(FLEETS, namespace))) == ["arena-canary"]


def test_a_vaulted_manifest_is_refused_with_the_cause(sandbox, namespace, tmp_path):
    (tmp_path / "arena.json").write_bytes(VaultLib().encrypt(json.dumps(fleet()), VaultSecret(b"sesame")))
    (tmp_path / "password").write_text("sesame")
    flags = ("--vault-password-file=password", "-e", f"fleet_src=arena.json fleet_namespace={namespace}")
    with pytest.raises(AssertionError, match="fleet_src is vaulted"):
        ansible_playbook(sandbox.kubeconfig, "muster.agones.canary", *flags, cwd=tmp_path)


def test_an_image_alone_is_tried_and_promoted(sandbox, api, namespace, make_fleet):
    make_fleet(labels=LABELS)
    variables = {"fleet_name": "arena", "fleet_set_image": "example.com/arena:2", "fleet_namespace": namespace}
    output = ansible_playbook(
        sandbox.kubeconfig, "muster.agones.canary", "-e", json.dumps(variables | {"canary_soak_seconds": 0})
    )
    assert re.search(r"Start the canary\].*\nchanged", output)
    assert [image(server["spec"]) for server in wait_ready(api, namespace, "arena", 2)] == ["example.com/arena:2"] * 2
