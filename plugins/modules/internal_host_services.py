#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
module: internal_host_services
short_description: Private to the control_plane role; runs Muster's services on a host
description:
  - Makes the processes recorded in O(dir) match O(services). One is restarted only if its command, its environment,
    its credentials or the collection's version has changed.
  - Each service's token goes from its Secret to a private file, and is never returned.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.internal
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
attributes:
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
  sources:
    description: For some names in O(mounts), another Secret that is to fill that folder.
    type: dict
    default: {}
  wait_timeout:
    description: Seconds to wait for each token and each service.
    type: int
    default: 120
  services:
    description: Every service that should run. Any other process recorded in O(dir) is stopped.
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
  description: The services that were stopped and not started again.
  type: list
  elements: str
  returned: success
"""

from ..module_utils._host.manage import manage_services
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = {
    "dir": {"type": "path", "required": True},
    "python": {"type": "path"},
    "variables": {"type": "dict", "default": {}},
    "namespace": {"type": "str", "required": True},
    "address": {"type": "str", "required": True},
    "supervisor": {"type": "str", "choices": ["auto", "systemd", "none"], "default": "auto"},
    "sources": {"type": "dict", "default": {}},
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

# It starts processes that must outlive Ansible.
TASK = Task(manage_services, OPTIONS, may_run_in_ansible=False)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
