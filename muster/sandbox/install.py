"""Installing the control plane, with the same playbook and role as on any other cluster."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence

from ansible_collections.muster.agones.plugins.module_utils._host.processes import write_private
from ansible_collections.muster.agones.plugins.module_utils._rules.addresses import host_and_port
from ansible_collections.muster.agones.plugins.module_utils._rules.names import VERSION
from muster.sandbox.ip_family import IpFamily
from muster.sandbox.ports import claim_port, loopback
from muster.sandbox.state import Folder, State


def python_environment() -> dict[str, str]:
    """The variables that another process needs to run this interpreter and find this package."""
    return {name: os.environ[name] for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ}


def write_role_variables(folder: Folder, allocators: int, family: IpFamily) -> list[str]:
    """Choose the services' ports, and return the allocators' URLs."""
    listeners = [{"http_port": claim_port(), "health_port": claim_port()} for _ in range(allocators)]
    for listener in listeners[:1]:
        listener["api_port"] = claim_port()
    variables = {
        "control_plane_runtime": "host",
        "control_plane_image": f"muster:{VERSION}",
        "control_plane_allocator_security": "none",
        "control_plane_host_api_name": "localhost" if listeners else "",
        "control_plane_host_supervisor": "none",
        "control_plane_kubeconfig": str(folder.kubeconfig),
        "control_plane_host_dir": str(folder.services.folder),
        "control_plane_host_python": sys.executable,
        "control_plane_host_environment": python_environment(),
        "control_plane_host_controllers": [{"health_port": claim_port()}],
        "control_plane_host_allocators": listeners,
    }
    if family != IpFamily.IPV4:
        # The API server finds the allocator by a name, and on many machines localhost is only 127.0.0.1.
        variables |= {"control_plane_host_address": "localhost", "control_plane_host_peer_address": loopback(family)}
    write_private(folder.role_variables, json.dumps(variables, indent=2) + "\n")
    return [f"http://{host_and_port(loopback(family), listener['http_port'])}" for listener in listeners]


def write_cluster_role_variables(folder: Folder, image: str, allocators: int) -> None:
    variables = {
        "control_plane_runtime": "cluster",
        "control_plane_kubeconfig": str(folder.kubeconfig),
        "control_plane_image": image,
        "control_plane_controller_replicas": 1,
        "control_plane_allocator_replicas": allocators,
    }
    write_private(folder.role_variables, json.dumps(variables, indent=2) + "\n")


def start_playbook(folder: Folder, state: State, extra_vars: Sequence[str]) -> subprocess.Popen[bytes]:
    # The user's own Ansible settings could name other hosts, or another copy of the collection.
    home = folder.path / "ansible"
    home.mkdir()
    (home / "ansible.cfg").touch()
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    settings = {
        "ANSIBLE_CONFIG": str(home / "ansible.cfg"),
        "ANSIBLE_HOME": str(home),
        "ANSIBLE_COLLECTIONS_PATH": str(home),
        "ANSIBLE_REMOTE_TEMP": str(home / "tmp"),
        "ANSIBLE_PIPELINING": "true",
        "ANSIBLE_CALLBACK_RESULT_FORMAT": "yaml",
        "ANSIBLE_LOCALHOST_WARNING": "false",
        "ANSIBLE_INVENTORY": os.devnull,
        "ANSIBLE_INVENTORY_UNPARSED_WARNING": "false",
        "LC_ALL": "C.UTF-8",
    }
    variables = [f"--extra-vars={text}" for text in (f"@{folder.role_variables}", *extra_vars)]
    with folder.install_log.open("wb") as log:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "ansible", "playbook", "muster.agones.install", *variables],
            env=folder.environment(state, inherited) | settings,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
