#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet
short_description: Create, update, scale or remove a fleet of game servers
version_added: 0.1.0
description:
  - Creates or updates a Fleet, from the options or from a manifest. The Fleet's status, and defaults that the cluster
    filled in, never count as a change.
  - If you take a field out of your manifest, the next run removes it from the Fleet. Fields that someone else set stay.
  - The module checks everything before it writes anything. It checks the Pod template by creating a Pod as a dry run.
  - A match is a game session on an Allocated or Reserved server. Every other server is idle. Removing a fleet never
    ends a match unless you set O(force).
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.manifest
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
options:
  state:
    description:
      - V(absent) scales the fleet to 0, shuts down its idle servers and leaves the Allocated and Reserved ones running.
      - Under Muster's controller the module then deletes the Fleet at once. It disappears when its last match ends.
      - Under Agones' controller, deleting the Fleet would end those matches. The Fleet therefore stays at 0 replicas
        until a later run finds it empty; see RV(deleted). The module deletes any autoscaler that would scale it up
        again.
    type: str
    choices: [present, absent]
    default: present
  name:
    description:
      - The Fleet's name. If there are several manifests, this picks one of them. If there is one, this replaces its
        name.
    type: str
  replicas:
    description:
      - How many servers the fleet has, including the Allocated and Reserved ones.
      - If neither this nor the manifest gives a number, an existing fleet keeps its size and a new fleet has no
        servers.
      - If the fleet exists and has a FleetAutoscaler, the module ignores this number and the manifest's. See
        RV(autoscaled). It warns if it ignores this option.
    type: int
  template:
    description:
      - The GameServer template, with C(metadata) and C(spec), spelled as in a manifest. A new fleet needs one.
      - A change starts a rollout. If it removes a field, such as C(ports) or a container's C(env), the task warns.
    type: dict
  image:
    description:
      - The game container's image, or a dictionary of images by container name. All else in the template stays.
      - It overrides the image in O(template) or in the manifest.
    type: raw
    version_added: 0.2.0
  scheduling:
    description:
      - V(Packed), the cluster's default, puts the servers on as few nodes as possible. V(Distributed) spreads them out.
    type: str
    choices: [Packed, Distributed]
  strategy:
    description: How a new template is rolled out, with C(type) and C(rollingUpdate), spelled as in a manifest.
    type: dict
  priorities:
    description: Which servers a scale-down removes first. Each entry has C(type), C(key) and C(order).
    type: list
    elements: dict
  allocation_overflow:
    description:
      - The C(labels) and C(annotations) to put on Allocated servers that exceed the fleet's size, for example after a
        scale-down.
    type: dict
  pre_pull:
    description:
      - Pull a new template's images onto the fleet's nodes before its rollout begins. If they cannot be pulled, the
        earlier build keeps serving, and a task with O(wait) fails with the cause.
      - V(true) sets the Fleet's annotation C(muster/pre-pull), which then holds for every later release. V(false)
        removes it. Without this option, the manifest decides, or the Fleet stays as it is.
      - Under Agones' controller the module pulls the images itself before it changes the Fleet, for up to
        O(wait_timeout) and even without O(wait). It must then be allowed to list Nodes, and to list, create and delete
        Pods.
    type: bool
    version_added: 0.2.0
  force:
    description: With O(state=absent), also shut down Allocated and Reserved servers. This ends their matches.
    type: bool
    default: false
  wait:
    description:
      - With O(state=present), wait until the fleet has its full size, and every idle server is Ready and runs the
        current template. The task fails early if no server of the template can start.
      - If all servers are in use, the task tries one server of a new template outside the fleet.
      - With O(state=absent), wait until the matches have ended and the Fleet and its servers are gone.
    type: bool
    default: false
  rollback:
    description:
      - If the wait fails, give the fleet back the template that this task replaced. The task still fails and says
        what blocked the rollout. It does not wait for the rollback to finish. Needs O(wait).
      - Only the template is rolled back. If someone else has applied another template in the meantime, theirs stays.
    type: bool
    default: false
seealso:
  - module: muster.agones.fleet_info
  - module: muster.agones.allocation
"""

EXAMPLES = r"""
- name: Run ten servers and wait until they are Ready
  muster.agones.fleet:
    name: arena
    replicas: 10
    template:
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

- name: Apply a manifest that is rendered on the controller
  muster.agones.fleet:
    src: arena.yml.j2

- name: Release a new build, and go back if it does not start
  muster.agones.fleet:
    name: arena
    image: example.com/arena:2
    pre_pull: true
    wait: true
    rollback: true

- name: Scale, and leave all else as it is
  muster.agones.fleet:
    name: arena
    replicas: 50

- name: Remove the fleet, giving its matches an hour to end
  muster.agones.fleet:
    name: arena
    state: absent
    wait: true
    wait_timeout: 3600
"""

RETURN = r"""
fleet:
  description:
    - The Fleet, or the first of several. In check mode, as it would be stored.
    - After a failed wait it lacks its template and its annotations, which would bury the cause.
  returned: O(state=present)
  type: dict
fleets:
  description: Every Fleet, in the order of the manifests.
  returned: O(state=present)
  type: list
  elements: dict
autoscaled:
  description: The Fleets for which the requested size was ignored, because an autoscaler sets their size.
  returned: O(state=present)
  type: list
  elements: dict
  sample:
    - {name: arena, namespace: default, autoscaler: arena, replicas: 20, ignored_replicas: 2}
removed_autoscalers:
  description: The names of the FleetAutoscalers that were deleted so that the Fleet stays at 0.
  returned: O(state=absent)
  type: list
  elements: str
blockers:
  description: What kept the fleet from turning ready, one line for each cause.
  returned: when the wait for readiness fails
  type: list
  elements: str
  sample: ["3 Starting (such as arena-x7k2p-9fj4d): container game: ImagePullBackOff"]
rolled_back:
  description: The names of the Fleets that got their earlier template back.
  returned: when the wait for readiness fails, with O(rollback)
  type: list
  elements: str
deleted:
  description: Whether the Fleet is gone or will go by itself. If V(false), it stays at 0 and needs another run.
  returned: O(state=absent)
  type: bool
spared:
  description: The Allocated and Reserved servers that were left running.
  returned: O(state=absent)
  type: list
  elements: dict
  sample:
    - {name: arena-x7k2p-9fj4d, namespace: default, state: Allocated, fleet: arena, node_name: n1, address: 192.0.2.7}
retired:
  description:
    - The servers that this task shut down, as in RV(spared), with the state that they had.
    - The controller may shut some idle servers down before the task does. Those are not listed.
  returned: O(state=absent)
  type: list
  elements: dict
"""

from ..module_utils._tasks.fleets.manage import manage_fleets
from ..module_utils._tasks.manifests.present_absent import STATE_CONSTRAINTS, STATE_OPTIONS
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = {
    **STATE_OPTIONS,
    "replicas": {"type": "int"},
    "template": {"type": "dict"},
    "image": {"type": "raw"},
    "scheduling": {"type": "str", "choices": ["Packed", "Distributed"]},
    "strategy": {"type": "dict"},
    "priorities": {"type": "list", "elements": "dict"},
    "allocation_overflow": {"type": "dict"},
    "pre_pull": {"type": "bool"},
    "force": {"type": "bool", "default": False},
    "rollback": {"type": "bool", "default": False},
}

TASK = Task(manage_fleets, OPTIONS, **STATE_CONSTRAINTS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
