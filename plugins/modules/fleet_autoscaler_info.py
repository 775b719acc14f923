#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_autoscaler_info
short_description: List the autoscalers of fleets
version_added: 0.1.0
description:
  - Returns FleetAutoscalers with their status, sorted by namespace and name.
  - Fails if the API server cannot be reached or has no FleetAutoscaler CRD, so an empty list always means that there
    are none.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.info
  - muster.agones.common.namespaces
  - muster.agones.common.read_only
  - muster.agones.common.selector
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
options:
  fleet:
    description: Return only the autoscalers of this Fleet.
    type: str
seealso:
  - module: muster.agones.fleet_autoscaler
  - module: muster.agones.fleet_info
"""

EXAMPLES = r"""
- name: Read a fleet's autoscaler
  muster.agones.fleet_autoscaler_info:
    fleet: arena
  register: arena

- name: Name the autoscalers that cannot scale
  muster.agones.fleet_autoscaler_info:
    all_namespaces: true
    query: "[?!(status.ableToScale)].metadata.name"
  register: stuck
"""

RETURN = r"""
fleet_autoscalers:
  description: The FleetAutoscalers, as the API server stores them but without C(managedFields).
  returned: success, without O(query)
  type: list
  elements: dict
count:
  description: How many FleetAutoscalers were found, before O(query).
  returned: success
  type: int
result:
  description: The value of O(query).
  returned: success, with O(query)
  type: raw
  sample: [arena]
"""

from ..module_utils._tasks.info import INFO_OPTIONS, list_autoscalers
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = INFO_OPTIONS | {"fleet": {"type": "str"}}

TASK = Task(list_autoscalers, OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
