#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gameserver_patch
short_description: Change the labels, counters, lists or state of game servers
version_added: 0.1.0
description:
  - Makes the changes that a game makes through the SDK, by the same rule as the sidecar.
  - Each server gets one patch of just the fields that differ, on condition that it has not changed since it was read.
    After a conflict the task reads it and decides again. Fields that this release does not know stay as they are.
  - Every server is checked before the first is written.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.selector
  - muster.agones.common
  - muster.agones.connection
options:
  namespace:
    description: The servers' namespace. Defaults to that of the kubeconfig's context, then to V(default).
    type: str
  name:
    description: One server. The task fails if there is none of this name, unless O(state=Shutdown).
    type: str
  fleet:
    description:
      - The servers of this fleet. O(selector) narrows them further.
      - Both pass over servers that are shutting down, Unhealthy or in Error, and those that have no Pod yet.
    type: str
  labels:
    description:
      - Up to 64 labels to set. V(null) removes one.
      - Keys are used as they are, so write a game's own label as C(agones.dev/sdk-KEY). Other keys under
        C(agones.dev/), and those under C(muster/), are refused.
    type: dict
  annotations:
    description: Up to 64 annotations, as O(labels).
    type: dict
  counters:
    description:
      - By counter name, its C(count), its C(capacity) or both. A count over the capacity is refused; a lower capacity
        cuts the count.
      - There is no increment, which a second run would repeat. M(muster.agones.allocation) has one.
    type: dict
  lists:
    description:
      - By list name, its C(capacity), and either all its C(values) or any of C(add_values) and C(delete_values).
      - Values that do not fit are refused; a lower capacity cuts the tail.
    type: dict
  state:
    description:
      - The state to move to. A server that is in it already stays as it is.
      - Moving an Allocated or Reserved server to V(Ready), V(Reserved) or V(Shutdown) needs O(force). Without it the
        task fails for O(name), and otherwise leaves that server untouched and lists it in RV(spared).
      - V(Allocated) also succeeds on a server that someone else has. To get one of your own, use
        M(muster.agones.allocation).
    type: str
    choices: [Ready, Reserved, Allocated, Shutdown]
  reserve_seconds:
    description:
      - With O(state=Reserved), when the server's sidecar makes it Ready again. By default, never.
      - Agones' own sidecar sees this time only when it starts.
    type: int
  force:
    description: Let O(state) end a match or a reservation. A match that begins while the task runs is still spared.
    type: bool
    default: false
  resource_version:
    description:
      - With O(name), write only if the server is still at this C(metadata.resourceVersion), and otherwise fail.
      - A server that needs no change passes at any version, so a second run succeeds.
    type: str
seealso:
  - module: muster.agones.gameserver_info
  - module: muster.agones.gameserver
"""

EXAMPLES = r"""
- name: Tell every game of a fleet that maintenance is near
  muster.agones.gameserver_patch:
    fleet: arena
    annotations:
      example.com/maintenance: "2030-01-01T04:00:00Z"

- name: Swap a player and widen a counter
  muster.agones.gameserver_patch:
    name: arena-x7k2p-9fj4d
    lists:
      players:
        delete_values: [p1]
        add_values: [p9]
    counters:
      rooms:
        capacity: 20

- name: Hold a server for ten minutes, if nothing has touched it since it was read
  muster.agones.gameserver_patch:
    name: "{{ found.gameservers[0].metadata.name }}"
    resource_version: "{{ found.gameservers[0].metadata.resourceVersion }}"
    state: Reserved
    reserve_seconds: 600
"""

RETURN = r"""
gameservers:
  description: The servers that are now as asked, changed or not, by name. In check mode, as they would be.
  returned: success, and failures other than bad input
  type: list
  elements: dict
patched:
  description: The names of those that this task changed.
  returned: success, and failures other than bad input
  type: list
  elements: str
spared:
  description: The Allocated and Reserved servers that were left untouched.
  returned: success, and failures other than bad input
  type: list
  elements: dict
  sample:
    - {name: arena-x7k2p-9fj4d, namespace: default, state: Allocated, fleet: arena, node_name: n1, address: 192.0.2.7}
resource_version:
  description: The version that the server is at.
  returned: when it differs from O(resource_version)
  type: str
"""

from ..module_utils._tasks.runner import run_module
from ..module_utils._tasks.selection import SELECTOR_OPTION
from ..module_utils._tasks.servers.patch import patch_servers
from ..module_utils._tasks.servers.patch_options import PATCH_OPTIONS

OPTIONS = {
    **SELECTOR_OPTION,
    **PATCH_OPTIONS,
    **{option: {"type": "str"} for option in ("namespace", "name", "fleet", "resource_version")},
    "force": {"type": "bool", "default": False},
}


def main() -> None:
    run_module(
        patch_servers,
        OPTIONS,
        mutually_exclusive=[("name", "selector"), ("name", "fleet")],
        required_one_of=[("name", "selector", "fleet"), ("labels", "annotations", "counters", "lists", "state")],
        required_by={"resource_version": "name"},
    )


if __name__ == "__main__":
    main()
