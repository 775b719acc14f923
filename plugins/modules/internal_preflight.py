#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
module: internal_preflight
short_description: Private to the control_plane role; checks a cluster
description:
  - Fails with everything about the cluster that stands in the way, and writes nothing.
  - If there are settings carried over from Agones, returns them and leaves all comparisons to a second call.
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
  purpose:
    description: What the role is about to do.
    type: str
    choices: [install, upgrade, takeover, uninstall, leave]
    required: true
  namespace:
    description: The control plane's namespace.
    type: str
    required: true
  runtime:
    description: Where the services run.
    type: str
    choices: [cluster, host]
    required: true
  settings:
    description: For a takeover, the role's settings to compare with those of Agones.
    type: dict
    default: {}
  default_resources:
    description: For a takeover, the requests and limits that each service has by default.
    type: dict
    default: {}
  pod_fields:
    description: The fields of the Pod spec that the user sets for every service. No carried setting replaces them.
    type: list
    elements: str
    default: []
  has_carried:
    description: Whether the other options already reflect the carried settings.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Check before an installation
  muster.agones.internal_preflight:
    purpose: install
    namespace: muster-system
    runtime: cluster
"""

RETURN = r"""
problems:
  description: What stands in the way.
  type: list
  elements: str
  returned: always
api_groups:
  description: The API groups that the cluster serves.
  type: list
  elements: str
  returned: success
  sample: [apps, cert-manager.io]
carried:
  description:
    - The settings carried over from Agones, or null.
    - They come as C(variables) without the role's prefix, as C(yaml) to keep, and as the C(manifest) that stores them.
    - C(left_out) has a line for each setting that was not carried.
  type: dict
  returned: success
"""

from ..module_utils._install.preflight import check_cluster
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = {
    "purpose": {"type": "str", "choices": ["install", "upgrade", "takeover", "uninstall", "leave"], "required": True},
    "namespace": {"type": "str", "required": True},
    "runtime": {"type": "str", "choices": ["cluster", "host"], "required": True},
    "settings": {"type": "dict", "default": {}},
    "default_resources": {"type": "dict", "default": {}},
    "pod_fields": {"type": "list", "elements": "str", "default": []},
    "has_carried": {"type": "bool", "default": False},
}

TASK = Task(check_cluster, OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
