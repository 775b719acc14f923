"""Uses examples/repository as its operator would. The vaulted kubeconfig is the only way to the cluster."""

import json
import os
import shutil

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import is_in_use
from tests.support.fleets import wait_ready
from tests.support.manual import ROOT
from tests.support.modules import playbook_process, run_module

CRASHING = {"arena_image": "example.com/arena:3", "arena_pod_annotations": {"muster/simulate": "crash"}}


@pytest.fixture
def production(sandbox, namespace, tmp_path):
    """Runs a playbook of the repository. The operator's guide uses the other inventory."""
    folder = shutil.copytree(ROOT / "examples/repository", tmp_path / "ops")
    config = json.loads(sandbox.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = namespace
    (folder / ".vault-password").write_text("sesame")
    vault = VaultLib().encrypt(json.dumps(config), VaultSecret(b"sesame"))
    (folder / "kubeconfigs/production.vault").write_bytes(vault)

    def run(playbook, *, fails=False, **variables):
        variables = json.dumps({"canary_soak_seconds": 0, "arena_ready_servers": 2} | variables)
        arguments = ("-i", "inventories/production.yml", "-vvv", "--diff", "-e", variables, playbook)
        shown = playbook_process(os.devnull, *arguments, cwd=folder, fails=fails)
        for secret in config["users"][0]["user"].values():
            assert secret[-40:] not in shown.stdout + shown.stderr
        return shown.stdout

    return run


def images_of(servers):
    return {each["spec"]["template"]["spec"]["containers"][0]["image"] for each in servers}


def test_a_good_build_is_released_and_a_broken_one_is_not(production, sandbox, api, namespace):
    production("deploy.yml")
    assert images_of(wait_ready(api, namespace, "arena", 2)) == {"example.com/arena:1"}
    match = run_module("allocation", {"fleet": "arena", "namespace": namespace}, sandbox.kubeconfig)["gameserver"]

    assert "The canary listens at 127." in production("release.yml", arena_image="example.com/arena:2")
    assert images_of(wait_ready(api, namespace, "arena", 2)) == {"example.com/arena:2"}
    assert " changed=0 " in production("release.yml", arena_image="example.com/arena:2")
    good = api.get(FLEETS, namespace, "arena")

    assert "arena-canary is not ready" in production("release.yml", fails=True, **CRASHING)
    assert api.get(FLEETS, *key_of(good))["metadata"]["generation"] == good["metadata"]["generation"]

    assert "Rolled back: arena" in production("deploy.yml", fails=True, **CRASHING)
    assert api.get(FLEETS, *key_of(good))["spec"]["template"] == good["spec"]["template"]
    assert is_in_use(api.get(GAMESERVERS, namespace, match["name"]))
