"""Runs the collection's modules: in a real playbook, or each in a process of its own."""

import base64
import importlib
import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

PLAYBOOK = str(Path(sys.executable).with_name("ansible-playbook"))

_MODULES = "ansible_collections.muster.agones.plugins.modules"
_NAMES = [path.stem for path in Path(__file__).parents[2].glob("plugins/modules/[a-z]*.py")]
# Imports are most of a module's run, so its process is forked from one that has made them.
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [__name__, "pytest", "urllib3", "yaml", "concurrent.futures.thread", *(f"{_MODULES}.{name}" for name in _NAMES)]
)


def environment(kubeconfig):
    """An environment for a subprocess that can reach no cluster but the given one."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(("K8S_AUTH_", "KUBERNETES_"))}
    return inherited | {"KUBECONFIG": str(kubeconfig), "ANSIBLE_PIPELINING": "true", "ANSIBLE_LOCALHOST_WARNING": "no"}


def run_module(module, args, kubeconfig=os.devnull, *, check=False, env=None):
    """The module's result, which always has `changed`, `failed` and `warnings`. A traceback fails the test."""
    document = {"ANSIBLE_MODULE_ARGS": args | {"_ansible_check_mode": check, "_ansible_diff": True}}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "args").write_text(json.dumps(document))
        variables = environment(kubeconfig) | (env or {})
        process = _FORKS.Process(target=_become_module, args=(module, folder, variables), daemon=True)
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        stdout, stderr = ((folder / stream).read_text() for stream in ("stdout", "stderr"))
    assert not stderr, stderr
    result = {"changed": False, "failed": False} | json.loads(stdout)
    return result | {"warnings": json.dumps(result.get("warnings", []))}


def _become_module(module, folder, variables):
    os.environ.clear()
    os.environ.update(variables)
    for descriptor, stream in enumerate(("stdout", "stderr"), start=1):
        os.dup2(os.open(folder / stream, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = [module, str(folder / "args")]
    importlib.import_module(f"{_MODULES}.{module}").main()


def ansible_playbook(kubeconfig, *arguments, cwd=None):
    return playbook_process(kubeconfig, *arguments, cwd=cwd).stdout


def playbook_process(kubeconfig, *arguments, cwd=None, fails=False, env=None):
    process = subprocess.run(
        [PLAYBOOK, *map(str, arguments)],
        env=environment(kubeconfig) | (env or {}),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert bool(process.returncode) == fails, process.stdout + process.stderr
    return process


def play(kubeconfig, namespace, **tasks):
    """Runs the tasks in order, with --diff, and returns each one's result under its name."""
    with tempfile.TemporaryDirectory() as folder:
        book = Path(folder, "play.json")
        everything = "{" + ", ".join(f"'{name}': {name}" for name in tasks) + "}"
        show = {"ansible.builtin.debug": {"msg": "results:{{ " + everything + " | to_json | b64encode }}"}}
        document = {
            "hosts": "localhost",
            "gather_facts": False,
            "vars": {"ansible_python_interpreter": sys.executable},
            "module_defaults": {"group/muster.agones.all": {"namespace": namespace}},
            "tasks": [*(body | {"name": name, "register": name} for name, body in tasks.items()), show],
        }
        book.write_text(json.dumps([document]))
        output = ansible_playbook(kubeconfig, "--diff", book)
    return json.loads(base64.b64decode(re.search(r"results:([\w+/=]+)", output)[1]))


def task(module, *, check=False, may_fail=False, **args):
    return {f"muster.agones.{module}": args, "check_mode": check, "ignore_errors": may_fail}
