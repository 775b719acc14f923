#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gameserver
short_description: Create or shut down single game servers
version_added: 0.1.0
description:
  - Creates a GameServer that belongs to no fleet, or updates a server's labels and annotations.
  - The module refuses to change the C(spec) of an existing server, because a server's Pod is never rebuilt.
  - Removes a server by setting its state to C(Shutdown), but only if the server has not changed since the module read
    it. If the server is allocated at the same moment, it keeps running.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.manifest
  - muster.agones.common.selector
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
options:
  state:
    description:
      - V(absent) with O(name) or a manifest fails if that server is Allocated or Reserved.
      - V(absent) with O(selector) or O(fleet) shuts down the servers that are neither Allocated nor Reserved, and lists
        the others in RV(spared).
      - A fleet replaces the servers that it loses, so another run would shut down their replacements.
    type: str
    choices: [present, absent]
    default: present
  name:
    description:
      - The server's name. If there are several manifests, this picks one of them. If there is one, this replaces its
        name.
    type: str
  fleet:
    description: With O(state=absent), shut down the servers of this fleet. Add O(selector) to pick only some of them.
    type: str
  force:
    description: With O(state=absent), also shut down Allocated and Reserved servers. This ends their matches.
    type: bool
    default: false
  wait:
    description:
      - With O(state=present), wait until the server is Ready, Reserved or Allocated. The task fails at once if it turns
        Unhealthy or Error.
      - With O(state=absent), wait until the servers that were shut down are gone, with their Pods.
    type: bool
    default: false
seealso:
  - module: muster.agones.gameserver_info
  - module: muster.agones.fleet
"""

EXAMPLES = r"""
- name: Run one server for a playtest
  muster.agones.gameserver:
    name: playtest
    definition:
      spec:
        ports:
          - name: game
            containerPort: 7654
        template:
          spec:
            containers:
              - name: game
                image: example.com/arena:1
    wait: true

- name: Remove it, unless a match is on
  muster.agones.gameserver:
    name: playtest
    state: absent

- name: Replace the idle servers that have an old map
  muster.agones.gameserver:
    fleet: arena
    selector:
      map: harbour
    state: absent
"""

RETURN = r"""
gameserver:
  description: The GameServer, or the first of several. In check mode, as it would be stored.
  returned: O(state=present)
  type: dict
gameservers:
  description: Every GameServer, in the order of the manifests.
  returned: O(state=present)
  type: list
  elements: dict
blockers:
  description: What kept the server from turning Ready.
  returned: when the wait for readiness fails
  type: list
  elements: str
retired:
  description: The servers that this task shut down, with the state that they had.
  returned: O(state=absent)
  type: list
  elements: dict
  sample:
    - {name: arena-x7k2p-9fj4d, namespace: default, state: Ready, fleet: arena, node_name: n1, address: 192.0.2.7}
spared:
  description: The Allocated and Reserved servers that were left running, as in RV(retired).
  returned: O(state=absent)
  type: list
  elements: dict
"""

from ..module_utils._tasks.manifests.present_absent import STATE_OPTIONS
from ..module_utils._tasks.runner import Task, run_module
from ..module_utils._tasks.selection import SELECTOR_OPTION
from ..module_utils._tasks.servers.manage import manage_servers

OPTIONS = {
    **STATE_OPTIONS,
    **SELECTOR_OPTION,
    "fleet": {"type": "str"},
    "force": {"type": "bool", "default": False},
}
BY_NAME = ("name", "definition", "src")
BY_LABEL = ("selector", "fleet")

TASK = Task(
    manage_servers,
    OPTIONS,
    # `labels` sets labels. Beside a selector it would be mistaken for a filter, so that is refused too.
    mutually_exclusive=[
        ("definition", "src"),
        *((one, other) for one in (*BY_NAME, "labels") for other in BY_LABEL),
    ],
    required_one_of=[BY_NAME + BY_LABEL],
)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
