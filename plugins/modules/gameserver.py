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
  - A server's Pod is built once, so a change to the C(spec) of an existing server is refused.
  - Removes servers by writing the state C(Shutdown), on condition that they have not changed since they were read.
    An allocation at the same moment therefore wins, and its match is not ended.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.manifest
  - muster.agones.common.selector
  - muster.agones.common
  - muster.agones.connection
options:
  state:
    description:
      - V(absent) with O(name) or a manifest fails if that server is Allocated or Reserved.
      - V(absent) with O(selector) or O(fleet) shuts down the idle servers, and lists the others in RV(spared).
      - A fleet replaces the servers that it loses, so another run would shut down their replacements.
    type: str
    choices: [present, absent]
    default: present
  name:
    description: The server's name. Of several manifests it picks one; for a single manifest it replaces the name.
    type: str
  fleet:
    description: With O(state=absent), the servers of this fleet. O(selector) narrows them further.
    type: str
  force:
    description: With O(state=absent), also shut down Allocated and Reserved servers. This ends their matches.
    type: bool
    default: false
  wait:
    description:
      - With O(state=present), wait until the server is Ready or in use. Fails at once if it turns Unhealthy or Error.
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

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._kube.client import Client
from ..module_utils._kube.errors import ModuleError, NotInstalledError
from ..module_utils._rules.errors import InvalidError
from ..module_utils._rules.kube.objects import Json, key_of, labels_of
from ..module_utils._rules.kube.resources import GAMESERVERS
from ..module_utils._rules.manifests.updates import server_update
from ..module_utils._rules.servers import states
from ..module_utils._rules.servers.summaries import listed, presentable
from ..module_utils._tasks.manifests.apply import Applier
from ..module_utils._tasks.manifests.reading import MANIFEST_OPTIONS, has_documents, read_manifests
from ..module_utils._tasks.runner import reporting, run_module
from ..module_utils._tasks.selection import SELECTOR_OPTION, label_selector, namespace_from
from ..module_utils._tasks.servers.shutdown import Retirement
from ..module_utils._tasks.waiting import WAIT_OPTIONS, deadline_from, wait_for_server, wait_until_gone

OPTIONS = {
    **MANIFEST_OPTIONS,
    **SELECTOR_OPTION,
    **WAIT_OPTIONS,
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "fleet": {"type": "str"},
    "force": {"type": "bool", "default": False},
}
BY_NAME = ("name", "definition", "src")
BY_LABEL = ("selector", "fleet")


def manage(module: AnsibleModule, client: Client) -> Json:
    deadline = deadline_from(module.params, client)
    return (present if module.params["state"] == "present" else absent)(module, client, deadline)


def present(module: AnsibleModule, client: Client, deadline: float | None) -> Json:
    params = module.params
    for option in BY_LABEL:
        if params[option] is not None:
            raise InvalidError(option, "works only with state=absent; give name, definition or src")
    manifests = read_manifests(params, GAMESERVERS, client.default_namespace, module.warn)
    changes = Applier(client, GAMESERVERS, server_update, module.warn, whole=has_documents(params)).apply(manifests)
    servers = [change.after for change in changes]
    if broken := [server for server in servers if states.state_of(server) in states.BROKEN]:
        module.warn(f"{listed(broken)} will not recover. Remove with state=absent and wait=true, then create again.")

    def report() -> Json:
        diff = [change.diff for change in changes if change.write]
        shown = list(map(presentable, servers))
        return {"changed": bool(diff), "diff": diff, "gameserver": shown[0], "gameservers": shown}

    with reporting(report):
        if deadline:
            servers = [wait_for_server(client, server, deadline) for server in servers]
    return report()


def absent(module: AnsibleModule, client: Client, deadline: float | None) -> Json:
    params = module.params
    by_label = any(params[option] is not None for option in BY_LABEL)
    servers = find(module, client, by_label)
    retirement = Retirement(client, params["force"])
    spared = [] if params["force"] else list(filter(states.is_in_use, servers))

    def report() -> Json:
        return retirement.report(spared) | {"changed": bool(retirement.retired), "diff": retirement.diff}

    with reporting(report):
        if by_label or not spared:
            selector = label_selector(params)
            spared = retirement.retire(servers, lambda server: selector.matches(labels_of(server)))
        if spared and not by_label:
            raise ModuleError(f"Players may be on {listed(spared)}. Let the match end, or set force=true to end it.")
        if spared:
            module.warn(f"Left running, because players may be on them: {listed(spared)}.")
        leaving = [*retirement.retired.values(), *filter(states.is_leaving, servers)]
        if deadline and (left := wait_until_gone(client, GAMESERVERS, leaving, deadline)):
            raise ModuleError(f"Still there after wait_timeout: {listed(left)}. Check their Pods and the controller.")
    return report()


def find(module: AnsibleModule, client: Client, by_label: bool) -> list[Json]:
    params = module.params
    try:
        if by_label:
            return client.list(GAMESERVERS, namespace_from(params, client), labels=str(label_selector(params)))
        manifests = read_manifests(params, GAMESERVERS, client.default_namespace, module.warn)
        return [server for manifest in manifests if (server := client.get(GAMESERVERS, *key_of(manifest)))]
    except NotInstalledError:
        return []


def main() -> None:
    run_module(
        manage,
        OPTIONS,
        # `labels` would be taken for a filter, and is none.
        mutually_exclusive=[
            ("definition", "src"),
            *((one, other) for one in (*BY_NAME, "labels") for other in BY_LABEL),
        ],
        required_one_of=[BY_NAME + BY_LABEL],
    )


if __name__ == "__main__":
    main()
