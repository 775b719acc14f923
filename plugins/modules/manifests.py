#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: manifests
short_description: Apply every Agones object in some files or a folder
version_added: 0.2.0
description:
  - Creates or updates the Fleets, FleetAutoscalers, GameServers and GameServerAllocationPolicies in O(src), in that
    order. It treats each as the module for its kind does.
  - The module checks every object before it writes the first, so a mistake in one file changes nothing.
  - It leaves all other kinds alone, and names them in a warning. That includes GameServerAllocations, GameServerSets,
    and the servers that belong to a set.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
options:
  src:
    description:
      - A file, a folder, or a list of them. Files are found, decrypted and rendered as by M(muster.agones.fleet).
      - In a folder, the module reads the files whose names end in C(.yml), C(.yaml) or C(.json), with or without
        C(.j2), and templates such as C(arena.j2). It reads neither subfolders nor hidden files.
      - The task fails if a path does not exist, if a folder has no such file, or if there is no object to apply.
      - A task takes at most 500 files, 500 objects and 16 MiB. Each file has the limits of M(muster.agones.fleet).
    type: list
    elements: path
    required: true
  namespace:
    description:
      - The namespace for all objects. It defaults to each manifest's, then to the kubeconfig context's, then to
        V(default).
    type: str
  label:
    description:
      - A name for this set of files. Each object gets it as the value of its label C(muster/manifests).
      - Give each task that applies other files to the same namespace a label of its own.
    type: str
  prune:
    description:
      - Remove the Fleets and FleetAutoscalers that have O(label) and are no longer in O(src). The module looks only in
        the namespaces of the objects that it applies.
      - A Fleet goes as with C(state=absent) in M(muster.agones.fleet), so its matches run on. The task does not wait
        for them. With O(wait), no Fleet is removed unless the wait succeeds.
      - The task fails without a change if it would remove something while a file has no object or a key twice, while a
        folder has a subfolder that is not in O(src), while O(src) has no Fleet at all, or while an autoscaler in O(src)
        names a Fleet that has left.
    type: bool
    default: false
  wait:
    description:
      - Wait until every Fleet and GameServer is ready, and every FleetAutoscaler is able to scale. The task fails early
        if no server of a Fleet's template can start.
    type: bool
    default: false
  wait_timeout:
    description: How many seconds O(wait) may take for all objects together, up to a week.
    type: int
    default: 300
  rollback:
    description:
      - If the wait for a Fleet fails, give each Fleet whose rollout has not finished the template that this task
        replaced. All other changes stay, and the task still fails. Needs O(wait).
    type: bool
    default: false
seealso:
  - module: muster.agones.fleet
  - module: muster.agones.fleet_autoscaler
  - module: muster.agones.gameserver
  - module: muster.agones.allocation_policy
"""

EXAMPLES = r"""
- name: Apply a fleet and its autoscaler from one file
  muster.agones.manifests:
    src: arena.yml
    wait: true

- name: Make the namespace follow a folder
  muster.agones.manifests:
    src: fleets
    label: games
    prune: true
    wait: true
    rollback: true
"""

RETURN = r"""
objects:
  description: The objects that were applied, in the order of their writes.
  returned: once the check has passed
  type: list
  elements: dict
  sample:
    - {kind: Fleet, namespace: default, name: arena, file: fleets/arena.yml, changed: true}
left_alone:
  description: The objects in O(src) that the module does not apply.
  returned: once the check has passed
  type: list
  elements: dict
  sample:
    - {kind: ConfigMap, name: maps, file: fleets/maps.yml}
unread:
  description: The subfolders, and the files in a folder that are not named like manifests.
  returned: once the check has passed
  type: list
  elements: str
  sample: [fleets/README.md]
pruned:
  description:
    - What O(prune) removed.
    - Under Agones' controller, a Fleet with matches stays at 0 replicas and has C(deleted=false). A later run deletes
      it. Any autoscaler that would scale it up again is removed, whatever its label.
  returned: once the check has passed
  type: list
  elements: dict
  sample:
    - {kind: Fleet, namespace: default, name: lobby, deleted: true}
spared:
  description: The Allocated and Reserved servers of the pruned Fleets, which were left running.
  returned: once the check has passed
  type: list
  elements: dict
  sample:
    - {name: lobby-x7k2p-9fj4d, namespace: default, state: Allocated, fleet: lobby, node_name: n1, address: 192.0.2.7}
autoscaled:
  description: The Fleets for which the manifest's size was ignored, because an autoscaler sets their size.
  returned: once the check has passed
  type: list
  elements: dict
  sample:
    - {name: arena, namespace: default, autoscaler: arena, replicas: 20, ignored_replicas: 2}
blockers:
  description: What kept a Fleet or GameServer from turning ready, one line for each cause.
  returned: when the wait for one fails
  type: list
  elements: str
rolled_back:
  description: The names of the Fleets that got their earlier template back.
  returned: when the wait for a Fleet fails, with O(rollback)
  type: list
  elements: str
"""

from ..module_utils._tasks.bundles.manage import manage_bundle
from ..module_utils._tasks.runner import Task, run_module
from ..module_utils._tasks.waiting import WAIT_OPTIONS

OPTIONS = {
    **WAIT_OPTIONS,
    "src": {"type": "list", "elements": "path", "required": True},
    "namespace": {"type": "str"},
    "label": {"type": "str"},
    "prune": {"type": "bool", "default": False},
    "rollback": {"type": "bool", "default": False},
}

TASK = Task(manage_bundle, OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
