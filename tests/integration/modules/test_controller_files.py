"""`src` and `kubeconfig` where Ansible keeps files, for a task in Ansible's process, a local one and a remote one."""

import base64
import json
import os
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS
from tests.support.clusters import elsewhere, everything
from tests.support.fleets import fleet
from tests.support.modules import playbook_process, task

SECRET = "licence-key-4711"
WAYS = {
    "in Ansible": {"connection": "local"},
    "shipped": {"connection": "local", "environment": {"ANY": "thing"}},
    "remote": {"connection": "elsewhere"},
}


def manifest(name, value="plain", **fields):
    document = fleet(name, replicas=0) | fields
    document["spec"]["template"]["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "KEY", "value": value}]
    return yaml.safe_dump(document)


def vaulted(text):
    return VaultLib().encrypt(text, VaultSecret(b"sesame")).decode()


class Repository:
    """A playbook with one role. Its tasks have no kubeconfig but the one that they name."""

    def __init__(self, folder, way, namespace):
        self.folder, self.host, self.way, self.namespace = folder / "repository", folder / "host", way, namespace
        self.host.mkdir()
        self.temporary = folder / "temporary"
        self.temporary.mkdir()
        self.write(
            {
                "password": "sesame",
                "connection_plugins/elsewhere.py": Path(elsewhere.__file__).read_text(),
                "callback_plugins/everything.py": Path(everything.__file__).read_text(),
            }
        )

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def run(self, tasks, *flags, **settings):
        play = {
            "hosts": "all",
            "gather_facts": False,
            "vars": {"ansible_python_interpreter": sys.executable, "build": "rendered"},
            "module_defaults": {"group/muster.agones.all": {"namespace": self.namespace, "kubeconfig": "cluster.yml"}},
            "roles": ["games"],
        }
        self.write({"site.yml": json.dumps([play | WAYS[self.way]]), "roles/games/tasks/main.yml": json.dumps(tasks)})
        places = dict.fromkeys(("TMPDIR", "ANSIBLE_LOCAL_TEMP", "ANSIBLE_REMOTE_TMP"), str(self.temporary))
        arguments = ("-i", f"{self.host},", "--diff", "-vvvvv", *flags, self.folder / "site.yml")
        log = self.folder / "ansible.log"
        env = places | {"ANSIBLE_PIPELINING": "false", "ANSIBLE_LOG_PATH": str(log)} | settings
        process = playbook_process(os.devnull, *arguments, env=env)
        assert [file for file in self.temporary.rglob("*") if file.is_file()] == []
        return process.stdout + process.stderr + log.read_text()


def shows(output, secret):
    """As it is, or anywhere inside a text in base64."""
    encoded = (base64.b64encode(secret[skipped:].encode()).decode()[:-4] for skipped in range(3))
    return any(each in output for each in (secret, *encoded))


def values_in(api, namespace):
    games = {
        name_of(each): each["spec"]["template"]["spec"]["template"]["spec"] for each in api.list(FLEETS, namespace)
    }
    return {name: spec["containers"][0]["env"][0]["value"] for name, spec in games.items()}


@pytest.mark.parametrize("way", WAYS)
def test_files_are_found_decrypted_and_rendered_and_no_secret_is_shown(api, sandbox, namespace, tmp_path, way):
    repository = Repository(tmp_path, way, namespace)
    kubeconfig = yaml.safe_load(Path(sandbox.kubeconfig).read_text())
    cluster, user = kubeconfig["clusters"][0]["cluster"], kubeconfig["users"][0]["user"]
    issuer = base64.b64decode(cluster.pop("certificate-authority-data")).decode()
    cluster["certificate-authority"] = "ca.crt"
    repository.write(
        {
            "roles/games/files/cluster.yml": vaulted(yaml.safe_dump(kubeconfig)),
            "roles/games/files/ca.crt": issuer,
            "roles/games/files/role.yml": manifest("role"),
            "roles/games/files/both.yml": manifest("both", "the controller's"),
            "roles/games/files/wrong.yml": vaulted(manifest("wrong").replace("replicas: 0", f"replicas: {SECRET}")),
            "roles/games/templates/template.yml.j2": manifest("template", "{{ build }}"),
            "roles/games/templates/broken.yml.j2": vaulted(f"key: {{{{ {SECRET.replace('-', '_')} }}}}"),
            "vault.yml": vaulted(manifest("vault", SECRET)),
        }
    )
    ((repository.host if way == "remote" else repository.folder) / "both.yml").write_text(
        manifest("both", "the host's")
    )
    tasks = [task("fleet", src=name) for name in ("role.yml", "both.yml", "template.yml.j2", "vault.yml")]
    tasks += [task("fleet", src=name, may_fail=True) for name in ("wrong.yml", "broken.yml.j2")]
    output = repository.run(tasks, f"--vault-password-file={repository.folder}/password")

    assert values_in(api, namespace) == {"role": "plain", "both": "the host's", "template": "rendered", "vault": SECRET}
    assert "because src is vaulted" in output
    assert "spec.replicas" in output
    assert ("Using module file" in output) == (way != "in Ansible")
    assert "A callback is told" in output
    assert "cannot render" in output
    # Another cluster's token may be so short that it is part of ordinary words.
    credentials = [value[-40:] for value in user.values() if len(value) > 8]
    for secret in (SECRET, SECRET.replace("-", "_"), *credentials):
        assert not shows(output, secret)


def test_a_credential_plugin_leaves_no_key_behind(sandbox, namespace, tmp_path):
    repository = Repository(tmp_path, "in Ansible", namespace)
    kubeconfig = yaml.safe_load(Path(sandbox.kubeconfig).read_text())
    version = "client.authentication.k8s.io/v1"
    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": kubeconfig["users"][0]["user"]})
    plugin = {"apiVersion": version, "command": "echo", "args": [credential]}
    kubeconfig["users"][0]["user"] = {"exec": plugin, "client-key-data": base64.b64encode(SECRET.encode()).decode()}
    repository.write({"cluster.yml": vaulted(yaml.safe_dump(kubeconfig))})
    assert not shows(
        repository.run([task("fleet_info")], f"--vault-password-file={repository.folder}/password"), SECRET
    )


@pytest.mark.parametrize("setting", ["ANSIBLE_KEEP_REMOTE_FILES", "ANSIBLE_DEBUG"])
def test_a_vault_is_not_shipped_while_ansible_would_give_it_away(sandbox, namespace, tmp_path, setting):
    repository = Repository(tmp_path, "shipped", namespace)
    repository.write({"vault.yml": vaulted(manifest("vault", SECRET)), "cluster.yml": sandbox.kubeconfig.read_text()})
    tasks = [task("fleet", src="vault.yml", may_fail=True)]
    output = repository.run(tasks, f"--vault-password-file={repository.folder}/password", **{setting: "true"})
    assert f"uses a vaulted file, and {setting} would" in output
    assert not shows(output, SECRET)


def test_a_file_that_cannot_be_used_is_refused_with_its_cause(sandbox, namespace, tmp_path):
    repository = Repository(tmp_path, "in Ansible", namespace)
    repository.write({"vault.yml": vaulted(manifest("vault")), "bad.yml.j2": "{{ unknown }}"})
    shutil.copy(sandbox.kubeconfig, repository.folder / "cluster.yml")
    output = repository.run([task("fleet", src=name, may_fail=True) for name in ("vault.yml", "bad.yml.j2", "no.yml")])
    for cause in ("cannot decrypt", "--ask-vault-pass", "'unknown' is undefined", "no.yml is not a file"):
        assert cause in output


@pytest.mark.parametrize("way", WAYS)
def test_folders_are_found_and_only_the_vaulted_files_are_hidden(api, sandbox, namespace, tmp_path, way):
    repository = Repository(tmp_path, way, namespace)
    files = {
        "cluster.yml": Path(sandbox.kubeconfig).read_text(),
        "roles/games/files/fleets/plain.yml": manifest("plain", "for-all-to-see"),
        "roles/games/files/fleets/vault.yml": vaulted(manifest("vault", SECRET)),
        "roles/games/files/fleets/unused.yml.j2": "{% if false %}a: b{% endif %}",
        "roles/games/templates/rendered/template.yml.j2": manifest("template", "{{ build }}"),
        "roles/games/files/both/controller.yml": manifest("controller"),
        "roles/games/files/twin/a.yml": manifest("twin"),
        "roles/games/templates/twin/b.yml.j2": manifest("twin"),
        "beside/vault.yml.j2": vaulted(manifest("beside", SECRET + "{{ 1 + 1 }}")),
        "single.yml": manifest("single"),
    }
    repository.write(files)
    own = (repository.host if way == "remote" else repository.folder) / "both"
    own.mkdir()
    (own / "host.yml").write_text(manifest("host"))
    src = ["fleets", "rendered/", "both", "single.yml"]
    tasks = [
        task("manifests", src=[*src, "beside"], label="games"),
        task("manifests", src=src, label="games", prune=True, check=True),
        task("manifests", src="twin", may_fail=True),
    ]
    output = repository.run(tasks, f"--vault-password-file={repository.folder}/password")

    assert values_in(api, namespace) == {
        "plain": "for-all-to-see",
        "vault": SECRET,
        "template": "rendered",
        "host": "plain",
        "beside": f"{SECRET}2",
        "single": "plain",
    }
    for shown in ("for-all-to-see", "because its file is vaulted", "+pruned", "twin is in both files and templates"):
        assert shown in output
    assert not shows(output, SECRET)
