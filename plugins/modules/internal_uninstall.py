#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
module: internal_uninstall
short_description: Private to the control_plane role; removes the control plane
description:
  - Step V(empty) shuts the game servers down. Step V(remove) deletes the services, what is left of the game
    servers, and the role's other objects.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.internal
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
attributes:
  diff_mode:
    description: Names what it removes.
    support: full
options:
  step:
    description: What to do.
    type: str
    choices: [empty, remove]
    required: true
  namespace:
    description: The control plane's namespace.
    type: str
    required: true
  matches:
    description: What to do about Allocated and Reserved servers.
    type: str
    choices: [refuse, wait, force]
    default: refuse
  matches_timeout:
    description: Seconds to wait for matches.
    type: int
    default: 3600
  keep_servers:
    description: Leaves Fleets and game servers for another control plane.
    type: bool
    default: false
  purge:
    description: Deletes the CRDs too.
    type: bool
    default: false
  wait_timeout:
    description: Seconds for each wait.
    type: int
    default: 120
"""

EXAMPLES = r"""
- name: Shut every idle server down
  muster.agones.internal_uninstall:
    step: empty
    namespace: muster-system
"""

RETURN = r"""
removed:
  description: What was removed.
  type: list
  elements: str
  returned: success
"""

from ..module_utils._install.uninstall import uninstall
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = {
    "step": {"type": "str", "choices": ["empty", "remove"], "required": True},
    "namespace": {"type": "str", "required": True},
    "matches": {"type": "str", "choices": ["refuse", "wait", "force"], "default": "refuse"},
    "matches_timeout": {"type": "int", "default": 3600},
    "keep_servers": {"type": "bool", "default": False},
    "purge": {"type": "bool", "default": False},
    "wait_timeout": {"type": "int", "default": 120},
}

TASK = Task(uninstall, OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
