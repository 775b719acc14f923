#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
module: internal_game_pods
short_description: Private to the control_plane role; tries each Fleet's Pod with a new sidecar
description:
  - Fails if a namespace would refuse a Fleet's Pods because of the sidecar. The Pods are dry runs.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.internal
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
attributes:
  diff_mode:
    description: Changes nothing, so it has no diff.
    support: none
options:
  sidecar:
    description: The sidecar's settings, as the annotation C(muster/sidecar-settings) is going to hold them.
    type: json
    required: true
"""

EXAMPLES = r"""
- name: Try the default sidecar
  muster.agones.internal_game_pods:
    sidecar: {image: example.com/muster:2, resources: {}, securityContext: {}, pullPolicy: null, assignedUserIds: false}
"""

RETURN = r"""
"""

from ..module_utils._install.game_pods import check_game_pods
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = {"sidecar": {"type": "json", "required": True}}

TASK = Task(check_game_pods, OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
