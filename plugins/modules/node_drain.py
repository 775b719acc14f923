#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_drain
short_description: Take a node out of service without ending a match, or put it back
version_added: 0.1.0
description:
  - Taints the node with C(muster/draining), so that no new game server starts there. Then it shuts down the idle
    servers, which are neither Allocated nor Reserved, as fast as O(min_ready) allows, and cordons the node. If a server
    is allocated during the drain, the module waits for that match too.
  - Allocated and Reserved servers get the annotation C(muster/drain-deadline), which a game sees through its SDK.
  - The task succeeds once no game server's Pod is left on the node. If any is left at the deadline, the task fails and
    names it. With O(force), it shuts those servers down instead.
  - The state of the drain is stored on the Node. To resume an interrupted drain, run the task again.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.nodes
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
notes:
  - Pods other than game servers are not evicted.
  - An idle server that belongs to no fleet is shut down too, and nothing replaces it.
  - The module refuses to drain a node if the replacement of an idle server could land there again. That happens when
    its Pod template names the node or tolerates every taint.
  - Works with C(async). A running drain stops if another run sets O(state=open), or changes the drain's deadline or
    O(force).
  - Needs the rights to get and patch Nodes and, in all namespaces, to list Pods, get Fleets, and get, list and patch
    GameServers.
options:
  name:
    description: The node's name.
    type: str
    required: true
  state:
    description:
      - V(open) removes the taint, the annotations and the cordon, and so also calls off a drain.
      - A cordon that was there before the drain stays.
    type: str
    choices: [drained, open]
    default: drained
  min_ready:
    description:
      - The drain never takes a fleet below this many Ready servers; it waits for replacements first.
      - Give a number, or a percentage up to V(99%). A percentage applies to the fleet's replicas minus its Allocated
        and Reserved servers, and is rounded down.
      - A Ready server that cannot be allocated, such as one on a failed node, counts neither as Ready nor as a replica.
      - The drain starts no extra servers, so it can only go on while a fleet has more Ready servers than this.
    type: str
    default: 75%
  wait:
    description:
      - With O(state=drained), wait until the node is drained. If V(false), shut down the servers that can go now and
        return. RV(drained) then says whether the drain is finished.
      - With O(state=open), wait until the node is Ready before opening it.
    type: bool
    default: true
  wait_timeout:
    description:
      - Seconds until the deadline, up to a week.
      - If you run the task again with the same value, it keeps the first run's deadline, unless that has passed.
    type: int
    default: 3600
  force:
    description: At the deadline, shut down every server that is left, whatever O(min_ready) says. This ends matches.
    type: bool
    default: false
  force_timeout:
    description: Seconds that Pods have to exit after O(force) took effect, up to a day.
    type: int
    default: 120
  maintenance_id:
    description:
      - Names a round of maintenance, in up to 256 characters, so that a repeated playbook skips finished nodes.
      - O(state=open) stores the id on a node that was drained. O(state=drained) skips a node that already has this id.
    type: str
seealso:
  - module: muster.agones.node_compact
"""

EXAMPLES = r"""
- name: Drain a node, giving its matches two hours
  muster.agones.node_drain:
    name: node-7
    min_ready: 20
    wait_timeout: 7200
  async: 7500
  poll: 15

- name: Give matches ten minutes, then end them
  muster.agones.node_drain:
    name: node-7
    wait_timeout: 600
    force: true

- name: Put the node back into service
  muster.agones.node_drain:
    name: node-7
    state: open
"""

RETURN = r"""
drained:
  description: Whether the node is out of service and no game server's Pod is on it.
  returned: when the node exists
  type: bool
maintained:
  description: Whether the node has finished the maintenance that O(maintenance_id) names.
  returned: when the node exists
  type: bool
deadline:
  description:
    - The deadline that Allocated and Reserved servers get in their annotation. It is null if the task did not drain.
  returned: when the node exists
  type: str
  sample: "2026-03-01T04:00:00Z"
retired:
  description: The servers that this task shut down, with the state that they had.
  returned: when the node exists
  type: list
  elements: dict
  sample:
    - {name: arena-x7k2p-9fj4d, namespace: default, state: Ready, fleet: arena, node_name: n1, address: 192.0.2.7}
spared:
  description: The Allocated and Reserved servers that are still on the node, as in RV(retired).
  returned: when the node exists
  type: list
  elements: dict
held:
  description: The Ready servers that O(min_ready) still keeps on the node, as in RV(retired).
  returned: when the node exists
  type: list
  elements: dict
exiting:
  description: The Pods that are still on the node though their servers are shut down.
  returned: when the node exists
  type: list
  elements: str
  sample: [default/arena-x7k2p-9fj4d]
"""

from ..module_utils._tasks.nodes.drain import drain_node
from ..module_utils._tasks.nodes.emptying import EVACUATION_OPTIONS
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = {
    **EVACUATION_OPTIONS,
    "name": {"type": "str", "required": True},
    "state": {"type": "str", "choices": ["drained", "open"], "default": "drained"},
    "wait": {"type": "bool", "default": True},
    "wait_timeout": {"type": "int", "default": 3600},
    "force": {"type": "bool", "default": False},
    "force_timeout": {"type": "int", "default": 120},
    "maintenance_id": {"type": "str"},
}

TASK = Task(drain_node, OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
