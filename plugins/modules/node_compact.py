#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_compact
short_description: Empty the nodes whose idle game servers fit elsewhere
version_added: 0.1.0
description:
  - Even idle game servers, which are neither Allocated nor Reserved, keep the cluster autoscaler from removing a node.
    This module finds nodes that have only idle servers, all of which fit on other nodes that run game servers. It
    taints those nodes and shuts their servers down, so that the fleets replace them elsewhere.
  - It never ends a match. If a server is allocated during the run, the module removes the taint from that node and
    keeps it.
  - Run it in check mode to see the plan.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.nodes
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
notes:
  - The plan considers resource requests, each node's limit on Pods, static host ports, taints, node selectors and node
    affinity. The scheduler still decides where each replacement runs.
  - If a run is interrupted, the next run either empties the nodes that it left tainted or removes their taint.
  - Needs the rights to get, list and patch Nodes and, in all namespaces, to list Pods, get Fleets, and get, list and
    patch GameServers.
options:
  selector:
    description:
      - A label selector for the nodes. Only these are emptied, and only these count as room for the replacements. The
        default is all nodes.
      - Text, a list or a dictionary, as for M(muster.agones.gameserver_info).
    type: raw
    aliases: [label_selectors]
  max_nodes:
    description: Empty at most this many nodes. The default is no limit.
    type: int
  min_ready:
    description:
      - Each fleet keeps at least this many Ready servers. The task waits for replacements before it shuts more down.
      - Give a number, or a percentage up to V(99%). A percentage applies to the fleet's replicas minus its Allocated
        and Reserved servers, and is rounded down.
      - A Ready server that cannot be allocated, such as one on a failed node, counts neither as Ready nor as a replica.
    type: str
    default: 75%
  cordon:
    description:
      - Leave the emptied nodes tainted and cordoned, as M(muster.agones.node_drain) does. Use this if you remove them
        yourself.
      - By default the taint is removed, so that they can take new servers until the cluster autoscaler removes them.
    type: bool
    default: false
  wait_timeout:
    description:
      - Seconds, up to a week, for the Pods to exit and their replacements to get a node.
      - After that, the task removes the taints that it set, and fails.
    type: int
    default: 600
seealso:
  - module: muster.agones.node_drain
"""

EXAMPLES = r"""
- name: See which nodes could be freed
  muster.agones.node_compact:
    selector: pool=games
  check_mode: true
  register: compaction

- name: Free up to five of them
  muster.agones.node_compact:
    selector: pool=games
    max_nodes: 5
    min_ready: 90%
"""

RETURN = r"""
plan:
  description: The nodes that were chosen, the emptiest first.
  returned: unless the options are refused
  type: list
  elements: dict
  contains:
    node_name: {description: The node., type: str}
    servers: {description: "Its game servers, as in RV(retired).", type: list, elements: dict}
freed:
  description: The nodes that now have no game server. In check mode, those of the plan.
  returned: unless the options are refused
  type: list
  elements: str
kept:
  description: For each other node with game servers, why it stays.
  returned: unless the options are refused
  type: dict
  sample: {node-3: arena-x7k2p-9fj4d is in use}
retired:
  description: The servers that this task shut down, with the state that they had.
  returned: unless the options are refused
  type: list
  elements: dict
  sample:
    - {name: arena-x7k2p-9fj4d, namespace: default, state: Ready, fleet: arena, node_name: n1, address: 192.0.2.7}
"""

from ..module_utils._tasks.nodes.compact import compact_nodes
from ..module_utils._tasks.nodes.emptying import EVACUATION_OPTIONS
from ..module_utils._tasks.runner import Task, run_module
from ..module_utils._tasks.selection import SELECTOR_OPTION

OPTIONS = {
    **EVACUATION_OPTIONS,
    **SELECTOR_OPTION,
    "max_nodes": {"type": "int"},
    "cordon": {"type": "bool", "default": False},
    "wait_timeout": {"type": "int", "default": 600},
}

TASK = Task(compact_nodes, OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
