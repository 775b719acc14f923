#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
module: internal_host_services
short_description: Private to the control_plane role; runs Muster's services on a host
description:
  - Not for use outside this collection. It may change or go in any release.
  - Makes the processes recorded in O(dir) match O(services). One is restarted only if its command, its environment,
    its credentials or the collection's version has changed.
  - Each service's token goes from its Secret to a private file, and is never returned.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment: muster.agones.connection
attributes:
  check_mode:
    description: Can predict its changes without making them.
    support: full
  diff_mode:
    description: Shows each process's command before and after.
    support: full
options:
  dir:
    description: The folder for kubeconfigs, process records and logs.
    type: path
    required: true
  python:
    description: An interpreter that has the C(muster) package. Defaults to the one that runs this module.
    type: path
  variables:
    description: The services' whole environment.
    type: dict
    default: {}
  namespace:
    description: The namespace of the token Secrets.
    type: str
    required: true
  address:
    description: The address that the services listen on.
    type: str
    required: true
  supervisor:
    description: What keeps the services running.
    type: str
    choices: [auto, systemd, none]
    default: auto
  mounts:
    description: Secrets of O(namespace) to keep as private files, in C(secrets/NAME) under O(dir).
    type: list
    elements: str
    default: []
  wait_timeout:
    description: Seconds to wait for each token and each service.
    type: int
    default: 120
  services:
    description: All that should run. Any other process recorded in O(dir) is stopped.
    type: list
    elements: dict
    required: true
    suboptions:
      name:
        description: The process's name.
        type: str
        required: true
      account:
        description: Its service account, whose token is in the Secret C(ACCOUNT-token). Unset if it needs no cluster.
        type: str
      arguments:
        description: What follows C(muster), besides the kubeconfig, address and health port.
        type: list
        elements: str
        required: true
      health_port:
        description: Where it serves C(/ready).
        type: int
        required: true
"""

EXAMPLES = r"""
- name: Stop every service
  muster.agones.internal_host_services:
    dir: ~/.local/state/muster/services
    namespace: muster-system
    address: 127.0.0.1
    services: []
"""

RETURN = r"""
started:
  description: The services that were started or restarted.
  type: list
  elements: str
  returned: success
stopped:
  description: The services that were stopped for good.
  type: list
  elements: str
  returned: success
"""

import base64
import hashlib
import os
import shlex
import sys
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._host import services as host
from ..module_utils._host.processes import ProcessError, Processes, Program, write_private
from ..module_utils._host.systemd import Units, has_systemd
from ..module_utils._install.objects import secret_data
from ..module_utils._kube.client import Client
from ..module_utils._kube.connect import resolve
from ..module_utils._kube.errors import ModuleError
from ..module_utils._kube.polling import polls_for
from ..module_utils._rules.errors import InvalidError
from ..module_utils._rules.kube.kubeconfig import token_kubeconfig
from ..module_utils._rules.kube.objects import Json, dig
from ..module_utils._rules.kube.resources import SECRETS
from ..module_utils._rules.names import VERSION
from ..module_utils._tasks.runner import run_module

OPTIONS: Json = {
    "dir": {"type": "path", "required": True},
    "python": {"type": "path"},
    "variables": {"type": "dict", "default": {}},
    "namespace": {"type": "str", "required": True},
    "address": {"type": "str", "required": True},
    "supervisor": {"type": "str", "choices": ["auto", "systemd", "none"], "default": "auto"},
    "mounts": {"type": "list", "elements": "str", "default": []},
    "wait_timeout": {"type": "int", "default": 120},
    "services": {
        "type": "list",
        "elements": "dict",
        "required": True,
        "options": {
            "name": {"type": "str", "required": True},
            "account": {"type": "str"},
            "arguments": {"type": "list", "elements": "str", "required": True},
            "health_port": {"type": "int", "required": True},
        },
    },
}


def read_token(module: AnsibleModule, client: Client, account: str) -> str:
    namespace, name = module.params["namespace"], f"{account}-token"
    for _ in polls_for(module.params["wait_timeout"], growth=1):
        if encoded := dig(client.get(SECRETS, namespace, name), "data", "token"):
            token = base64.b64decode(encoded).decode()
            module.no_log_values.add(token)
            return token
        if module.check_mode:
            return ""
    raise ModuleError(f"Secret {namespace}/{name} got no token. Check that kube-controller-manager is running.")


def read_files(module: AnsibleModule, client: Client, folder: Path) -> dict[Path, str]:
    """The credentials that the services need."""
    cluster = resolve(module.params)
    files = {
        folder / f"{account}.kubeconfig": token_kubeconfig(
            account, cluster.host, cluster.ca_cert, read_token(module, client, account), verify=cluster.verify
        )
        for account in {service["account"] for service in module.params["services"]} - {None}
    }
    for name in module.params["mounts"] if module.params["services"] else ():
        for entry, content in secret_data(client.get(SECRETS, module.params["namespace"], name)).items():
            if entry.endswith((".crt", ".pem", ".key")):
                files[folder / "secrets" / name / Path(entry).name] = content.decode(errors="ignore")
    return files


def write_files(folder: Path, files: dict[Path, str]) -> None:
    for path, text in files.items():
        for parent in reversed(path.relative_to(folder).parents):
            (folder / parent).mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(path, text)


def describe(params: Json, service: Json, folder: Path, files: dict[Path, str]) -> host.Service:
    """Certificates are not among its inputs: a service reloads them."""
    kubeconfig = folder / f"{service['account']}.kubeconfig"
    argv = [params["python"] or sys.executable, "-m", "muster", *service["arguments"]]
    argv += ["--kubeconfig", str(kubeconfig)] if service["account"] else []
    argv += ["--address", params["address"], "--health-port", str(service["health_port"])]
    environment = {name: str(value) for name, value in params["variables"].items()}
    inputs = hashlib.sha256(f"{VERSION}\n{files.get(kubeconfig)}".encode()).hexdigest()[:16]
    return host.Service(service["name"], Program(argv, environment, inputs), params["address"], service["health_port"])


def supervisors(choice: str, folder: Path) -> tuple[host.Supervisor, host.Supervisor]:
    """The one to use, and the other."""
    if choice != "none" and has_systemd():
        return Units(folder), Processes(folder)
    if choice == "systemd":
        problem = "systemd does not run here, or not for this user; use become, or `loginctl enable-linger`"
        raise InvalidError("control_plane_host_supervisor", problem)
    return Processes(folder), Units(folder)


def summary(programs: dict[str, Program | None]) -> Json:
    """Without the environment's values, which may be secret."""
    return {
        name: {"command": shlex.join(program.argv), "variables": sorted(program.environment), "inputs": program.inputs}
        for name, program in programs.items()
        if program
    }


def require_private(folder: Path) -> None:
    """Whoever can write there chooses which processes we stop and which cluster the services trust."""
    if folder.exists() and (folder.stat().st_uid != os.geteuid() or folder.stat().st_mode & 0o022):
        raise InvalidError("control_plane_host_dir", f"{folder} must belong to this user and be writable by no other")


def converge(module: AnsibleModule, client: Client) -> Json:
    params = module.params
    folder = Path(params["dir"]).absolute()
    require_private(folder)
    processes, former = supervisors(params["supervisor"], folder)
    files = read_files(module, client, folder)
    stale = {path: text for path, text in files.items() if not path.exists() or path.read_text() != text}
    unused = {*folder.glob("muster-*.kubeconfig"), *folder.glob("secrets/*/*")} - set(files)
    wanted = [describe(params, each, folder, files) for each in params["services"]]
    before = summary({name: processes.program(name) for name in processes.names() if processes.pid(name)})
    steps, moving = host.plan(processes, wanted), former.names()
    if starting := steps.restart + steps.start:
        host.require_installed(starting[0].program)
    if not module.check_mode:
        write_files(folder, stale)
        for name in moving:
            former.remove(name)
        host.apply(processes, steps, params["wait_timeout"])
        for path in unused:
            path.unlink()
        for service in wanted:
            host.wait_ready(processes, service, params["wait_timeout"])
    return {
        "changed": steps.changed or bool(stale or unused or moving),
        "started": [service.name for service in starting],
        "stopped": steps.remove,
        "diff": {"before": before, "after": summary({service.name: service.program for service in wanted})},
    }


def act(module: AnsibleModule, client: Client) -> Json:
    try:
        return converge(module, client)
    except (ProcessError, OSError) as error:
        raise ModuleError(str(error)) from None


def main() -> None:
    run_module(act, OPTIONS)


if __name__ == "__main__":
    main()
