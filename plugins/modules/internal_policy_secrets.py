#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
module: internal_policy_secrets
short_description: Private to the control_plane role; shares the policies' Secrets
description:
  - Lets the allocator read the Secrets that allocation policies name, and no others.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.internal
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
attributes:
  diff_mode:
    description: Shows each changed Role and binding.
    support: full
options:
  namespace:
    description: The control plane's namespace.
    type: str
    required: true
  game_namespaces:
    description: The namespaces that get the allocator's Role even if they have no policy yet.
    type: list
    elements: str
    default: []
"""

EXAMPLES = r"""
- name: Share the Secrets of the stored policies
  muster.agones.internal_policy_secrets:
    namespace: muster-system
"""

RETURN = r"""
shared:
  description: The Roles and bindings that were created, changed or deleted.
  type: list
  elements: str
  returned: success
"""

from ..module_utils._install.policy_secrets import share_policy_secrets
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = {
    "namespace": {"type": "str", "required": True},
    "game_namespaces": {"type": "list", "elements": "str", "default": []},
}

TASK = Task(share_policy_secrets, OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
