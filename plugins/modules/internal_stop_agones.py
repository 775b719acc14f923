#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
module: internal_stop_agones
short_description: Private to the control_plane role; stops Agones' control plane
description:
  - Scales Agones' Deployments to 0, waits until none of its controllers can act, then deletes its webhooks and
    its APIService.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.internal
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
attributes:
  diff_mode:
    description: Names what it stops and deletes.
    support: full
options:
  remove_monitors:
    description: Whether to delete its ServiceMonitors too, because Muster's replace them.
    type: bool
    default: false
  wait_timeout:
    description: Seconds for each wait.
    type: int
    default: 120
"""

EXAMPLES = r"""
- name: Stop Agones
  muster.agones.internal_stop_agones:
    wait_timeout: 60
"""

RETURN = r"""
removed:
  description: What was stopped or deleted.
  type: list
  elements: str
  returned: success
"""

from ..module_utils._install.agones import stop_agones
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = {"remove_monitors": {"type": "bool", "default": False}, "wait_timeout": {"type": "int", "default": 120}}

TASK = Task(stop_agones, OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
