#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
module: internal_prune_certificates
short_description: Private to the control_plane role; removes unused certificates
description:
  - Deletes the role's cert-manager Certificates and the Secrets that no service uses any more.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.internal
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
attributes:
  diff_mode:
    description: Names what it deletes.
    support: full
options:
  namespace:
    description: The control plane's namespace.
    type: str
    required: true
  sources:
    description: The Secrets in use, by the name of the generated Secret that each stands in for.
    type: dict
    default: {}
"""

EXAMPLES = r"""
- name: Remove every Certificate
  muster.agones.internal_prune_certificates:
    namespace: muster-system
"""

RETURN = r"""
removed:
  description: What was deleted.
  type: list
  elements: str
  returned: success
"""

from ..module_utils._install.certificates.cert_manager import prune_certificates
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = {
    "namespace": {"type": "str", "required": True},
    "sources": {"type": "dict", "default": {}},
}

TASK = Task(prune_certificates, OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
