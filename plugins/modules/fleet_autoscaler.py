#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fleet_autoscaler
short_description: Create, update or remove the autoscaler of a fleet
version_added: 0.1.0
description:
  - Creates or updates a FleetAutoscaler, from the options or from a manifest. Its status, and defaults that the cluster
    filled in, never count as a change.
  - While a fleet has an autoscaler, M(muster.agones.fleet) does not change the fleet's size.
  - The V(Rate) policy and O(scale_down_delay) need Muster's control plane. The module refuses them on a cluster that
    runs Agones.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.manifest
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
options:
  state:
    description: V(absent) removes the autoscaler. Its fleet keeps the size that it has.
    type: str
    choices: [present, absent]
    default: present
  name:
    description:
      - The FleetAutoscaler's name. If there are several manifests, this picks one of them. If there is one, this
        replaces its name.
    type: str
  fleet:
    description:
      - The name of the Fleet to scale, in the same namespace. Required for a new autoscaler. The Fleet does not have to
        exist yet.
    type: str
  policy:
    description:
      - The whole policy, spelled as in a manifest. A new autoscaler needs one.
      - Its C(type) is V(Buffer), V(Counter), V(List), V(Rate), V(Webhook), V(Wasm), V(Schedule) or V(Chain), and its
        settings go under that name in lower case.
    type: dict
  sync_interval:
    description:
      - Seconds between two runs of the policy. The cluster's default is 30.
      - Under Muster, V(Buffer), V(Counter), V(List) and V(Rate) also run whenever the fleet changes.
    type: int
  scale_down_delay:
    description:
      - Delays scaling down by this many seconds, up to a day. The fleet keeps the largest size that the policy asked
        for during that time.
      - V(0) turns the delay off.
    type: int
  wait:
    description:
      - With O(state=present), wait until the autoscaler reports that it is able to scale. To wait for the servers too,
        use M(muster.agones.fleet).
      - With O(state=absent), wait until it is gone.
    type: bool
    default: false
seealso:
  - module: muster.agones.fleet_autoscaler_info
  - module: muster.agones.fleet
"""

EXAMPLES = r"""
- name: Keep five servers free
  muster.agones.fleet_autoscaler:
    name: arena
    fleet: arena
    policy:
      type: Buffer
      buffer: {bufferSize: 5, maxReplicas: 200}
    wait: true

- name: Size the buffer by demand, and shrink only after five quiet minutes
  muster.agones.fleet_autoscaler:
    name: arena
    fleet: arena
    policy:
      type: Rate
      rate: {minBufferSize: 5, maxReplicas: 200}
    scale_down_delay: 300

- name: Stop autoscaling
  muster.agones.fleet_autoscaler:
    name: arena
    state: absent
"""

RETURN = r"""
fleet_autoscaler:
  description: The FleetAutoscaler, or the first of several. In check mode, as it would be stored.
  returned: O(state=present)
  type: dict
fleet_autoscalers:
  description: Every FleetAutoscaler, in the order of the manifests.
  returned: O(state=present)
  type: list
  elements: dict
"""

from ..module_utils._tasks.autoscaling.manage import manage_autoscalers
from ..module_utils._tasks.manifests.present_absent import STATE_CONSTRAINTS, STATE_OPTIONS
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = {
    **STATE_OPTIONS,
    "fleet": {"type": "str"},
    "policy": {"type": "dict"},
    "sync_interval": {"type": "int"},
    "scale_down_delay": {"type": "int"},
}

TASK = Task(manage_autoscalers, OPTIONS, **STATE_CONSTRAINTS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
