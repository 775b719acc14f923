#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cluster_info
short_description: Describe a cluster's control plane and find what is wrong
version_added: 0.1.0
description:
  - Says whether Muster or Agones runs the cluster, and at which version.
  - Finds what stops a player from getting a server, such as a fleet with no Ready server, an autoscaler at its maximum
    or unable to scale, a stalled rollout, a bad node, or a lack of ports or quota. Each finding says what to do.
  - Also finds stuck servers, objects that are set aside, matches whose address has changed or whose caller got no
    reply, and certificates near expiry.
  - Findings do not fail the task. If your credentials may not read something, a finding says that it was not checked.
  - The certificate check needs the Python package C(cryptography) on the host that runs the task. Without it, a finding
    says that this check was skipped.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.read_only
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
options:
  namespace:
    description: Check only the fleets and servers in this namespace. By default, all namespaces are checked.
    type: str
  stuck_after:
    description:
      - A server counts as stuck if it takes more than this many seconds to start or to be deleted. A rollout counts as
        stalled if it makes no progress for as long.
    type: int
    default: 300
  certificate_days:
    description: Report certificates that expire within this many days.
    type: int
    default: 30
seealso:
  - module: muster.agones.fleet_info
"""

EXAMPLES = r"""
- name: Examine the cluster
  muster.agones.cluster_info:
  register: cluster

- name: Stop if anything needs fixing
  ansible.builtin.assert:
    that: cluster.healthy
    fail_msg: "{{ cluster.findings }}"
"""

RETURN = r"""
kubernetes_version:
  description: The API server's version.
  returned: success
  type: str
  sample: v1.34.3
control_plane:
  description: The control plane that runs the game servers. A value is null if the module cannot find it out.
  returned: success
  type: dict
  contains:
    name: {description: "V(muster) or V(agones).", type: str}
    version: {description: Its version., type: str}
    namespace: {description: The namespace of its services., type: str}
    running: {description: Whether a controller is running., type: bool}
fleets:
  description: How many Fleets there are.
  returned: success
  type: int
states:
  description: How many GameServers are in each state.
  returned: success
  type: dict
  sample: {Ready: 12, Allocated: 3}
healthy:
  description: V(true) unless a finding has the severity V(error).
  returned: success
  type: bool
findings:
  description: What is wrong, errors first.
  returned: success
  type: list
  elements: dict
  contains:
    check:
      description:
        - One of V(control_plane), V(exhausted_fleets), V(autoscaler_limits), V(autoscalers), V(stuck_servers),
          V(stalled_rollouts), V(ports), V(nodes), V(quotas), V(set_aside), V(refused_writes), V(changed_addresses),
          V(undelivered), V(unfit_nodes), V(policy_secrets), V(certificates), V(names) and V(rights).
      type: str
    severity: {description: "V(error) or V(warning).", type: str}
    subject: {description: The object concerned., type: str, sample: Fleet default/arena}
    problem: {description: What is wrong with it., type: str}
    advice: {description: What to do., type: str}
"""

from ..module_utils._tasks.diagnosis.checkup import STUCK_AFTER_SECONDS
from ..module_utils._tasks.diagnosis.examine import examine_cluster
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = {
    "namespace": {"type": "str"},
    "stuck_after": {"type": "int", "default": STUCK_AFTER_SECONDS},
    "certificate_days": {"type": "int", "default": 30},
}

TASK = Task(examine_cluster, OPTIONS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
