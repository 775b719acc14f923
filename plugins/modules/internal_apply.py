#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to the control_plane role."""

from __future__ import annotations

DOCUMENTATION = r"""
module: internal_apply
short_description: Private to the control_plane role; applies its objects
description:
  - Applies objects in order, by server-side apply. Waits for CRDs, Deployments and APIServices to work.
  - Refuses a CRD that would drop stored fields, and rolls back Deployments that do not become healthy.
  - In check mode, also asks whether the namespace would admit the Pods of each changed Deployment.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.internal
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
attributes:
  diff_mode:
    description: Shows each changed object before and after, without certificates or the values of Secrets.
    support: full
options:
  manifests:
    description: YAML texts, each with any number of objects.
    type: list
    elements: str
    required: true
  part:
    description: The value of each object's label C(muster/part).
    type: str
    choices: [base, services]
    default: base
  prune:
    description: Afterwards, delete the part's other objects, of the kinds that the part V(services) can have.
    type: bool
    default: false
  until_refused:
    description: Afterwards, create an object as a dry run until admission refuses it with the given words.
    type: dict
    suboptions:
      definition:
        description: The object.
        type: dict
        required: true
      words:
        description: Part of the refusal.
        type: str
        required: true
  wait_timeout:
    description: Seconds for each wait.
    type: int
    default: 120
"""

EXAMPLES = r"""
- name: Apply a file
  muster.agones.internal_apply:
    manifests:
      - "{{ lookup('ansible.builtin.file', 'objects.yml') }}"
"""

RETURN = r"""
applied:
  description: The objects that were created, changed or deleted.
  type: list
  elements: str
  returned: success
  sample: [Namespace muster-system]
"""

from ..module_utils._install.apply import apply_objects
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = {
    "manifests": {"type": "list", "elements": "str", "required": True},
    "part": {"type": "str", "choices": ["base", "services"], "default": "base"},
    "prune": {"type": "bool", "default": False},
    "until_refused": {
        "type": "dict",
        "options": {"definition": {"type": "dict", "required": True}, "words": {"type": "str", "required": True}},
    },
    "wait_timeout": {"type": "int", "default": 120},
}

TASK = Task(apply_objects, OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
