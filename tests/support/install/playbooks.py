"""Running the control plane's playbooks on a sandbox of the test's own."""

import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import replace

from ansible_collections.muster.agones.plugins.module_utils._install.objects import marked
from ansible_collections.muster.agones.plugins.module_utils._rules.install.objects import (
    BASE_KINDS,
    SERVICE_KINDS,
    title,
)


def playbook(name, *flags, environment=os.environ, **variables):
    """Return the playbook's output and how many tasks changed something. That number is None if the playbook failed."""
    argv = [sys.executable, "-m", "ansible", "playbook", f"muster.agones.{name}", *flags]
    settings = {"ANSIBLE_PIPELINING": "true", "ANSIBLE_NOCOLOR": "true", "ANSIBLE_FORCE_COLOR": "false"}
    # The variables go in a file, since they may hold secrets and Ansible may print its command line.
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(variables, file)
        file.flush()
        argv.append(f"-e@{file.name}")
        done = subprocess.run(argv, env={**environment, **settings}, input="", capture_output=True, text=True)
    output = done.stdout + done.stderr
    assert "Traceback" not in output or "-vvv" in flags, output
    return output, None if done.returncode else int(re.search(r"changed=(\d+)", done.stdout)[1])


class Operator:
    """Keeps its variables between runs, as an inventory does. A run's own are given without `control_plane_`."""

    def __init__(self, sandbox, **variables):
        self.sandbox = sandbox
        self.variables = variables

    def run(self, name, *flags, **variables):
        given = {f"control_plane_{key}": value for key, value in (self.variables | variables).items()}
        flags = (f"-e@{self.sandbox.role_variables}", "--diff", *flags)
        self.output, changed = playbook(name, *flags, environment=self.sandbox.environment(), **given)
        return changed

    def succeeds(self, name, *flags, **variables):
        """Returns how many tasks changed something."""
        changed = self.run(name, *flags, **variables)
        assert changed is not None, self.output[-6000:]
        return changed

    def fails(self, name, *flags, **variables):
        """Returns the output."""
        assert self.run(name, *flags, **variables) is None, self.output[-6000:]
        return self.output


def run_deployments(sandbox):
    """Makes the sandbox give Deployments their Pods, which its nodes then simulate."""
    program = sandbox.cluster.program("kube-controller-manager")
    argv = [f"{each},deployment,replicaset" if each.startswith("--controllers=") else each for each in program.argv]
    sandbox.cluster.stop("kube-controller-manager", grace_seconds=0)
    sandbox.cluster.start("kube-controller-manager", replace(program, argv=argv))


def installed(api):
    return {title(obj) for obj in marked(api, (*SERVICE_KINDS, *BASE_KINDS))}
