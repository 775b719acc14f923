#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: node_compact
short_description: Empty the nodes whose idle game servers fit elsewhere
version_added: 0.1.0
description:
  - Idle game servers keep the cluster autoscaler from removing a node. This finds nodes that have no match and whose
    servers fit on other nodes in use, closes them with a taint, and shuts those servers down to be replaced.
  - It never ends a match. An allocation that comes first wins, and its node is opened again and kept.
  - Check mode gives the plan.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common
  - muster.agones.connection
notes:
  - The plan goes by resource requests, Pod limits, static host ports, taints, node selectors and node affinity.
    The scheduler has the last word on where a replacement runs.
  - Nodes that an interrupted run left closed are emptied or opened by the next run.
  - Needs the rights to get, list and patch Nodes and, in all namespaces, to list Pods, get Fleets, and get, list and
    patch GameServers.
options:
  selector:
    description:
      - The labels of the nodes to plan with, both to empty and to fill. The default is all nodes.
      - Text, a list or a dictionary, as for M(muster.agones.gameserver_info).
    type: raw
    aliases: [label_selectors]
  max_nodes:
    description: Empty at most this many nodes. The default is no limit.
    type: int
  min_ready:
    description:
      - No fleet is taken below this many Ready servers; the task waits for replacements first.
      - A number, or up to V(99%) of the fleet's replicas less its matches, rounded down.
    type: str
    default: 75%
  cordon:
    description:
      - Leave the freed nodes as M(muster.agones.node_drain) would, for removal by other means.
      - By default they are opened again, so that they can take a surge until the cluster autoscaler removes them.
    type: bool
    default: false
  wait_timeout:
    description:
      - Seconds, up to a week, for the Pods to exit and their replacements to get a node.
      - After that the task opens all its nodes and fails.
    type: int
    default: 600
  namespace:
    description: Ignored, since nodes are shared by all namespaces. It lets C(module_defaults) set one for the group.
    type: str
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
from ..module_utils._tasks.runner import run_module
from ..module_utils._tasks.selection import SELECTOR_OPTION

OPTIONS = {
    **EVACUATION_OPTIONS,
    **SELECTOR_OPTION,
    "max_nodes": {"type": "int"},
    "cordon": {"type": "bool", "default": False},
    "wait_timeout": {"type": "int", "default": 600},
}


def main() -> None:
    run_module(compact_nodes, OPTIONS)


if __name__ == "__main__":
    main()
