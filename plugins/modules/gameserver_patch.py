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

import time

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._kube.client import Client
from ..module_utils._kube.errors import ModuleError
from ..module_utils._rules.errors import InvalidError
from ..module_utils._rules.kube import syntax
from ..module_utils._rules.kube.objects import Json, labels_of, name_of
from ..module_utils._rules.kube.resources import GAMESERVERS
from ..module_utils._rules.kube.shapes import GameServer
from ..module_utils._rules.servers import states
from ..module_utils._rules.servers.summaries import listed, presentable, server_summary
from ..module_utils._tasks.runner import reporting, run_module
from ..module_utils._tasks.selection import SELECTOR_OPTION, label_selector, namespace_from
from ..module_utils._tasks.servers.patch import Patching
from ..module_utils._tasks.servers.patch_options import PATCH_OPTIONS, changes_from

OPTIONS = {
    **SELECTOR_OPTION,
    **PATCH_OPTIONS,
    **{option: {"type": "str"} for option in ("namespace", "name", "fleet", "resource_version")},
    "force": {"type": "bool", "default": False},
}
PASSED_OVER = frozenset({"", states.PORT_ALLOCATION, *states.BROKEN})


def patch(module: AnsibleModule, client: Client) -> Json:
    params = module.params
    namespace, name, selector = namespace_from(params, client), params["name"], label_selector(params)
    changes = changes_from(params, time.time())
    if params["resource_version"] == "":
        raise InvalidError("resource_version", "is empty; give a value, or leave the option out")

    def is_meant(server: GameServer) -> bool:
        is_live = not states.is_leaving(server) and states.state_of(server) not in PASSED_OVER
        return name is not None or (is_live and selector.matches(labels_of(server)))

    if name is None:
        servers = list(filter(is_meant, client.list(GAMESERVERS, namespace, labels=str(selector))))
    else:
        servers = list(filter(None, [client.get(GAMESERVERS, namespace, syntax.check_name(name))]))
    patching = Patching(client, changes, params["state"], params["force"], params["resource_version"], is_meant)
    with reporting(lambda: report(patching)):
        patching.run(servers)
        if name is not None and patching.spared:
            advice = "Its match began while the task ran." if params["force"] else "Set force=true to end its match."
            raise ModuleError(f"Players may be on {name}, so nothing was changed. {advice}")
        if name is not None and not patching.outcomes and params["state"] != states.SHUTDOWN:
            raise ModuleError(f"Namespace {namespace} has no GameServer named {name}.")
    if patching.spared:
        module.warn(f"Left untouched, because players may be on them: {listed(patching.spared)}.")
    return report(patching)


def report(patching: Patching) -> Json:
    outcomes = sorted(patching.outcomes, key=lambda outcome: name_of(outcome.after))
    written = [outcome for outcome in outcomes if outcome.changed]
    return {
        "changed": bool(written),
        "diff": [outcome.diff for outcome in written],
        "gameservers": [presentable(outcome.after) for outcome in outcomes],
        "patched": [name_of(outcome.after) for outcome in written],
        "spared": [server_summary(server) for server in sorted(patching.spared, key=name_of)],
    }


def main() -> None:
    run_module(
        patch,
        OPTIONS,
        mutually_exclusive=[("name", "selector"), ("name", "fleet")],
        required_one_of=[("name", "selector", "fleet"), ("labels", "annotations", "counters", "lists", "state")],
        required_by={"resource_version": "name"},
    )


if __name__ == "__main__":
    main()
