#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gameserver_patch
short_description: Change the labels, counters, lists or state of game servers
version_added: 0.1.0
description:
  - Makes the same changes to a server that a game can make through the SDK, with the same checks.
  - The module writes only the fields that differ, and only if the server has not changed since it was read. If it has
    changed, the module reads it and tries again. Fields that this release does not know stay as they are.
  - The module checks every server before it writes to the first.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.selector
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
options:
  namespace:
    description: The servers' namespace. Defaults to that of the kubeconfig's context, then to V(default).
    type: str
  name:
    description: The name of one server to change. The task fails if it does not exist, unless O(state=Shutdown).
    type: str
  fleet:
    description:
      - Change the servers of this fleet. Add O(selector) to pick only some of them.
      - O(fleet) and O(selector) both skip servers that are shutting down, Unhealthy or in Error, and those that have no
        Pod yet.
    type: str
  labels:
    description:
      - Up to 64 labels to set. V(null) removes one.
      - Keys are used as they are, so write a game's own label as C(agones.dev/sdk-KEY). Other keys under
        C(agones.dev/), and those under C(muster/), are refused.
    type: dict
  annotations:
    description: Up to 64 annotations to set. The rules of O(labels) apply.
    type: dict
  counters:
    description:
      - A dictionary from each counter's name to its new C(count), its new C(capacity), or both. A count above the
        capacity is refused. If you set the capacity below the current count, the count drops to it.
      - You cannot add to a counter here, because a second run would add again. M(muster.agones.allocation) can.
    type: dict
  lists:
    description:
      - A dictionary from each list's name to its changes. C(capacity) sets the capacity. C(values) replaces the whole
        list. Use C(add_values) and C(delete_values) instead to change single values.
      - Values that do not fit are refused. If you set the capacity below the list's length, the last values are
        dropped.
    type: dict
  state:
    description:
      - The state to move to. A server that is in it already stays as it is.
      - Moving an Allocated or Reserved server to V(Ready), V(Reserved) or V(Shutdown) needs O(force). Without it, a
        task with O(name) fails. A task with O(fleet) or O(selector) leaves that server untouched and lists it in
        RV(spared).
      - V(Allocated) also succeeds on a server that someone else has already allocated. To get a server of your own, use
        M(muster.agones.allocation).
    type: str
    choices: [Ready, Reserved, Allocated, Shutdown]
  reserve_seconds:
    description:
      - With O(state=Reserved), after how many seconds the server's sidecar makes it Ready again. By default, it stays
        Reserved.
      - Agones' own sidecar reads this time only when it starts, so one that is already running ignores it.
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
  description:
    - The servers that now have the requested values, whether or not this task changed them, sorted by name. In check
      mode, they are shown as they would be.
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
  description: The server's current C(metadata.resourceVersion).
  returned: when it differs from O(resource_version)
  type: str
"""

from ..module_utils._tasks.runner import Task, run_module
from ..module_utils._tasks.selection import SELECTOR_OPTION
from ..module_utils._tasks.servers.patch import patch_servers
from ..module_utils._tasks.servers.patch_options import PATCH_OPTIONS

OPTIONS = {
    **SELECTOR_OPTION,
    **PATCH_OPTIONS,
    **{option: {"type": "str"} for option in ("namespace", "name", "fleet", "resource_version")},
    "force": {"type": "bool", "default": False},
}

TASK = Task(
    patch_servers,
    OPTIONS,
    mutually_exclusive=[("name", "selector"), ("name", "fleet")],
    required_one_of=[("name", "selector", "fleet"), ("labels", "annotations", "counters", "lists", "state")],
    required_by={"resource_version": "name"},
)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
