#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: allocation_policy
short_description: Name a cluster that multi-cluster allocations may go to
version_added: 0.1.0
description:
  - Creates, updates or removes a GameServerAllocationPolicy, from the options or from a manifest.
  - An allocation with C(multi_cluster) tries the clusters that the policies in its namespace name. The local cluster is
    tried only if a policy names it too.
  - Muster's allocator may read only the Secrets that policies name. The module gives it that right, through the Role
    C(muster-allocator-policies) in the policy's namespace, and takes it back when no policy names the Secret. If your
    credentials may not change that Role, the module stores the policy and warns.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.manifest
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
options:
  state:
    description: V(absent) removes the policy. Matches that run in the policy's cluster are not affected.
    type: str
    choices: [present, absent]
    default: present
  name:
    description:
      - The policy's name. If there are several manifests, this picks one of them. If there is one, this replaces its
        name.
    type: str
  priority:
    description: Clusters with the lowest number are tried first. Required for a new policy.
    type: int
  weight:
    description:
      - This cluster's share of the allocations, among clusters with the same priority. With V(0), the cluster is never
        tried. Required for a new policy.
    type: int
  connection_info:
    description:
      - How to reach the cluster. Give all of it each time, because a field that you leave out is removed. Required for
        a new policy.
    type: dict
    suboptions:
      cluster_name:
        description: A name of your choice. Policies with the same name count as one cluster.
        type: str
        required: true
      namespace:
        description: The namespace of the servers in that cluster.
        type: str
        required: true
      allocation_endpoints:
        description:
          - The addresses of the cluster's allocators, as C(host) or C(host:port). The default port is 443. Leave this
            out to mean the local cluster.
        type: list
        elements: str
      secret_name:
        description:
          - The name of a Secret in the policy's namespace. It holds the client's C(tls.crt) and C(tls.key), and
            optionally C(ca.crt).
        type: str
      server_ca:
        description: The certificate of the allocators' issuer, as PEM text.
        type: str
  wait:
    description: With O(state=absent), wait until the policy is gone.
    type: bool
    default: false
seealso:
  - module: muster.agones.allocation
"""

EXAMPLES = r"""
- name: Prefer this cluster
  muster.agones.allocation_policy:
    name: here
    priority: 1
    weight: 100
    connection_info:
      cluster_name: west
      namespace: default

- name: Overflow into another
  muster.agones.allocation_policy:
    name: east
    priority: 2
    weight: 100
    connection_info:
      cluster_name: east
      namespace: default
      allocation_endpoints: [allocator.east.example.com]
      secret_name: east-client
      server_ca: "{{ lookup('ansible.builtin.file', 'east-ca.crt') }}"

- name: Send it no more matches
  muster.agones.allocation_policy:
    name: east
    weight: 0
"""

RETURN = r"""
allocation_policy:
  description: The GameServerAllocationPolicy, or the first of several. In check mode, as it would be stored.
  returned: O(state=present)
  type: dict
allocation_policies:
  description: Every GameServerAllocationPolicy, in the order of the manifests.
  returned: O(state=present)
  type: list
  elements: dict
"""

from ..module_utils._tasks.allocation_policies import manage_policies
from ..module_utils._tasks.manifests.present_absent import STATE_CONSTRAINTS, STATE_OPTIONS
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = {
    **STATE_OPTIONS,
    "priority": {"type": "int"},
    "weight": {"type": "int"},
    "connection_info": {
        "type": "dict",
        "options": {
            "cluster_name": {"type": "str", "required": True},
            "namespace": {"type": "str", "required": True},
            "allocation_endpoints": {"type": "list", "elements": "str"},
            "secret_name": {"type": "str", "no_log": False},
            "server_ca": {"type": "str"},
        },
    },
}

TASK = Task(manage_policies, OPTIONS, **STATE_CONSTRAINTS)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
