"""Runs the collection's modules: in a real playbook, or as the bare process that Ansible would start."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PLAYBOOK = str(Path(sys.executable).with_name("ansible-playbook"))


def environment(kubeconfig):
    """With no way to reach any cluster but the given one."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("K8S_AUTH_", "KUBERNETES_"))}
    return inherited | {"KUBECONFIG": str(kubeconfig), "ANSIBLE_PIPELINING": "true", "ANSIBLE_LOCALHOST_WARNING": "no"}


def run_module(module, args, kubeconfig=os.devnull, *, check=False, env=None):
    """The module's result, which always has `changed`, `failed` and `warnings`. A traceback fails the test."""
    document = {"ANSIBLE_MODULE_ARGS": args | {"_ansible_check_mode": check, "_ansible_diff": True}}
    process = subprocess.run(
        [sys.executable, "-m", f"ansible_collections.muster.agones.plugins.modules.{module}"],
        input=json.dumps(document),
        env=environment(kubeconfig) | (env or {}),
        capture_output=True,
        text=True,
        check=False,
    )
    assert not process.stderr, process.stderr
    result = {"changed": False, "failed": False} | json.loads(process.stdout)
    return result | {"warnings": json.dumps(result.get("warnings", []))}


def ansible_playbook(kubeconfig, *arguments, cwd=None):
    process = subprocess.run(
        [PLAYBOOK, *map(str, arguments)],
        env=environment(kubeconfig),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def play(kubeconfig, namespace, **tasks):
    """Runs the tasks in order, with --diff, and returns each one's result under its name."""
    with tempfile.TemporaryDirectory() as folder:
        book, results = Path(folder, "play.json"), Path(folder, "results.json")
        everything = "{" + ", ".join(f"'{name}': {name}" for name in tasks) + "}"
        save = {"ansible.builtin.copy": {"content": "{{ " + everything + " | to_json }}", "dest": str(results)}}
        document = {
            "hosts": "localhost",
            "gather_facts": False,
            "vars": {"ansible_python_interpreter": sys.executable},
            "module_defaults": {"group/muster.agones.all": {"namespace": namespace}},
            "tasks": [*(body | {"name": name, "register": name} for name, body in tasks.items()), save],
        }
        book.write_text(json.dumps([document]))
        ansible_playbook(kubeconfig, "--diff", book)
        return json.loads(results.read_text())


def task(module, *, check=False, may_fail=False, **args):
    return {f"muster.agones.{module}": args, "check_mode": check, "ignore_errors": may_fail}
