#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: match_limits
short_description: Apply the limits on servers' lives once
version_added: 0.1.0
description:
  - Ends the matches that have passed C(muster/claim-seconds), C(muster/empty-seconds) or C(muster/max-match-seconds),
    and shuts down the Ready servers that have passed C(muster/max-idle-seconds).
  - Muster's controller does this all the time. Use the module on a cluster that runs Agones, from a job that runs every
    minute or so. In check mode it shows what is due on either.
  - Each write is conditional, so a claim or a player that arrives at the last moment wins.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.namespaces
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
notes:
  - A pass sees each server once. It stores since when a server has been empty or idle, and when a match must end, and a
    later pass acts on that. Such a write counts as a change.
  - A player who comes and leaves between two passes is not seen, so have the game claim its match with an annotation.
  - The module starts no spare server. An old Ready server stays if its fleet's C(maxUnavailable) lets none go.
  - Needs the rights to get, list and patch GameServers, to list Fleets, to get and list Nodes, to get Pods, and to
    create Events.
options:
  fleet:
    description: Only servers of this fleet.
    type: str
  grace_seconds:
    description:
      - If a match is due to end, wait this long first, up to 600 seconds. A game whose claim was held up by an outage
        is then still heard.
    type: int
    default: 10
seealso:
  - module: muster.agones.match_info
"""

EXAMPLES = r"""
- name: See which matches are due to end
  muster.agones.match_limits:
    fleet: arena
  check_mode: true
  register: due

- name: Apply the limits
  muster.agones.match_limits:
    fleet: arena
"""

RETURN = r"""
ended:
  description: The matches that this task ended, as M(muster.agones.match_info) describes them.
  returned: unless the servers cannot be listed
  type: list
  elements: dict
replaced:
  description: The Ready servers that this task shut down, so that their fleets replace them.
  returned: unless the servers cannot be listed
  type: list
  elements: dict
  sample:
    - {name: arena-x7k2p-9fj4d, namespace: default, state: Ready, fleet: arena, node_name: n1, address: 192.0.2.7}
held:
  description: For each server that is past a limit and stays, why.
  returned: unless the servers cannot be listed
  type: dict
  sample: {default/arena-x7k2p-9fj4d: its fleet's Ready floor needs it}
"""

from ..module_utils._tasks.matches.enforce import enforce_limits
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = {
    "namespace": {"type": "str"},
    "all_namespaces": {"type": "bool", "default": False},
    "fleet": {"type": "str"},
    "grace_seconds": {"type": "int", "default": 10},
}

TASK = Task(enforce_limits, OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
