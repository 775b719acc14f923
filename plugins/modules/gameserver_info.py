#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gameserver_info
short_description: List game servers
version_added: 0.1.0
description:
  - Returns the GameServers that meet every filter, sorted by namespace and name. The module reads them in pages of 500.
  - Fails if the API server cannot be reached or has no GameServer CRD, so an empty list always means that there are
    none.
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
    description: Only servers of this fleet.
    type: str
  states:
    description: Only servers in one of these states.
    type: list
    elements: str
    choices:
      - PortAllocation
      - Creating
      - Starting
      - Scheduled
      - RequestReady
      - Ready
      - Reserved
      - Allocated
      - Shutdown
      - Error
      - Unhealthy
  node:
    description: Only servers on this node.
    type: str
seealso:
  - module: muster.agones.gameserver
  - module: muster.agones.fleet_info
"""

EXAMPLES = r"""
- name: Count a fleet's matches
  muster.agones.gameserver_info:
    fleet: arena
    states: [Allocated, Reserved]
  register: matches

- name: Find where the duels are played
  muster.agones.gameserver_info:
    selector:
      mode: duel
    query: "[].{name: metadata.name, address: status.address, port: status.ports[0].port}"
  register: duels
"""

RETURN = r"""
gameservers:
  description: The GameServers, as the API server stores them but without C(managedFields).
  returned: success, without O(query)
  type: list
  elements: dict
count:
  description: How many GameServers were found, before O(query).
  returned: success
  type: int
result:
  description: The value of O(query).
  returned: success, with O(query)
  type: raw
  sample: [{name: arena-x7k2p-9fj4d, address: 192.0.2.7, port: 7003}]
"""

from ..module_utils._rules.servers import states
from ..module_utils._tasks.info import INFO_OPTIONS, list_servers
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = INFO_OPTIONS | {
    "fleet": {"type": "str"},
    "states": {"type": "list", "elements": "str", "choices": list(states.ALL)},
    "node": {"type": "str"},
}

TASK = Task(list_servers, OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
