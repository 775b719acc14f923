"""Which tasks run inside Ansible, and which are shipped. No cluster is configured, so each ends in the same refusal."""

import getpass
import json
import os
import shutil
import sys
from pathlib import Path

from tests.support.clusters import elsewhere
from tests.support.manual import ROOT
from tests.support.modules import ansible_playbook, task


def test_each_module_has_the_action_plugin():
    modules, actions = (
        {path.name for path in ROOT.glob(f"plugins/{kind}/[a-z]*.py")} for kind in ("modules", "action")
    )
    assert modules == actions


def test_a_task_is_shipped_whenever_the_module_would_run_in_other_surroundings(tmp_path):
    other_python = tmp_path / "python"
    other_python.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    other_python.chmod(0o755)
    (tmp_path / "connection_plugins").mkdir()
    shutil.copy(elsewhere.__file__, tmp_path / "connection_plugins")
    remote = {"ansible_connection": Path(elsewhere.__file__).stem, "ansible_host": str(tmp_path)}
    local = {"plain": {}, "check mode": {"check_mode": True}, "delegated to here": {"delegate_to": "localhost"}}
    shipped = {
        "environment": {"environment": {"ANY": "thing"}},
        "become": {"become": True, "become_user": getpass.getuser()},
        "async": {"async": 60, "poll": 1, "vars": {"ansible_async_dir": str(tmp_path / "jobs")}},
        "another Python": {"vars": {"ansible_python_interpreter": str(other_python)}},
        "remote": {"vars": remote},
    }
    ways = local | shipped
    tasks = [task("fleet_info", may_fail=True) | {"name": name} | keywords for name, keywords in ways.items()]
    (tmp_path / "site.yml").write_text(json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))

    outputs = dict(
        zip(ways, ansible_playbook(os.devnull, "-vvv", tmp_path / "site.yml").split("TASK [")[1:], strict=True)
    )
    assert [name for name, text in outputs.items() if "Using module file" in text] == list(shipped)
    assert [name for name, text in outputs.items() if "no cluster is configured" not in text] == []
    assert "ansible_job_id" in outputs["async"]
