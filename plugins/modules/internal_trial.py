#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
module: internal_trial
short_description: Private to the control_plane role; tries the services before they are installed
description:
  - Makes the API server call a stand-in on the allocator's port, unless the APIService already works by that way.
  - Removes its objects afterwards, and those of an interrupted run. In check mode it tries nothing.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.internal
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
attributes:
  diff_mode:
    description: Keeps nothing, so it has no diff.
    support: none
options:
  namespace:
    description: The control plane's namespace.
    type: str
    required: true
  manifests:
    description: YAML texts with the namespace and the services' objects, as they are going to be applied.
    type: list
    elements: str
    required: true
  all_pods:
    description: Whether to try a Pod of every Deployment, whatever the state of the APIService.
    type: bool
    default: false
  address:
    description: The address that an allocator on this host is going to listen on.
    type: str
    default: 127.0.0.1
  wait_timeout:
    description: Seconds for each wait.
    type: int
    default: 120
"""

EXAMPLES = r"""
- name: Try the objects of a file
  muster.agones.internal_trial:
    namespace: muster-system
    manifests:
      - "{{ lookup('ansible.builtin.file', 'objects.yml') }}"
"""

RETURN = r"""
unreachable:
  description: Why the API server cannot reach the allocator, and what to do. Empty if nothing speaks against it.
  type: str
  returned: success
"""

from ..module_utils._install.trial import run_trial
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = {
    "namespace": {"type": "str", "required": True},
    "manifests": {"type": "list", "elements": "str", "required": True},
    "all_pods": {"type": "bool", "default": False},
    "address": {"type": "str", "default": "127.0.0.1"},
    "wait_timeout": {"type": "int", "default": 120},
}

# On a host, the trial listens on a port, which is no job for a worker of Ansible's.
TASK = Task(run_trial, OPTIONS, may_run_in_ansible=False)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
