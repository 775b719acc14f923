#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
module: internal_roll_fleets
short_description: Private to the control_plane role; rolls Fleets onto a sidecar
description:
  - Annotates the template of each Fleet that has a Pod with another sidecar, which starts a rollout, and waits for
    that before the next Fleet.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.internal
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
attributes:
  diff_mode:
    description: Shows each Fleet's annotation before and after.
    support: full
options:
  image:
    description: The sidecar that the controller gives new Pods.
    type: str
    required: true
  wait_timeout:
    description: Seconds to wait for each Fleet.
    type: int
    default: 600
"""

EXAMPLES = r"""
- name: Roll every Fleet
  muster.agones.internal_roll_fleets:
    image: example.com/muster:2
"""

RETURN = r"""
rolled:
  description: The Fleets whose rollout was started.
  type: list
  elements: str
  returned: success
"""

from ..module_utils._install.roll_fleets import roll_fleets
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = {"image": {"type": "str", "required": True}, "wait_timeout": {"type": "int", "default": 600}}

TASK = Task(roll_fleets, OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
