#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_info
short_description: List fleets of game servers
version_added: 0.1.0
description:
  - Returns Fleets with their status, sorted by namespace and name.
  - Fails if the API server cannot be reached or has no Fleet CRD, so an empty list always means that there are none.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.info
  - muster.agones.common.namespaces
  - muster.agones.common.read_only
  - muster.agones.common.selector
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
seealso:
  - module: muster.agones.fleet
  - module: muster.agones.gameserver_info
"""

EXAMPLES = r"""
- name: Read one fleet
  muster.agones.fleet_info:
    name: arena
  register: arena

- name: Count the matches that it has ever had
  muster.agones.fleet_info:
    name: arena
    query: "[0].status.totalAllocations"
  register: matches

- name: Name the fleets that have no Ready server
  muster.agones.fleet_info:
    all_namespaces: true
    query: "[?!(status.readyReplicas > `0`)].metadata.name"
  register: exhausted
"""

RETURN = r"""
fleets:
  description:
    - The Fleets, as the API server stores them but without C(managedFields).
    - C(status.totalAllocations) counts each time that one of the Fleet's servers has become Allocated. Agones'
      controller has only C(status.allocations), which is not exact.
  returned: success, without O(query)
  type: list
  elements: dict
count:
  description: How many Fleets were found, before O(query).
  returned: success
  type: int
result:
  description: The value of O(query).
  returned: success, with O(query)
  type: raw
  sample: [arena]
"""

from ..module_utils._tasks.info import INFO_OPTIONS, list_fleets
from ..module_utils._tasks.runner import Task, run_module

TASK = Task(list_fleets, INFO_OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
