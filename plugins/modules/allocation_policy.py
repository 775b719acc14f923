#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: allocation_policy
short_description: Name a cluster that multi-cluster allocations may go to
version_added: 0.1.0
description:
  - Brings a GameServerAllocationPolicy to what the options or a manifest say.
  - An allocation with C(multi_cluster) tries the clusters that the policies in its namespace name. This cluster is
    tried only if a policy names it too.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common.manifest
  - muster.agones.common
  - muster.agones.connection
options:
  state:
    description: V(absent) removes the policy. Matches in its cluster go on.
    type: str
    choices: [present, absent]
    default: present
  name:
    description: The policy's name. Of several manifests it picks one; for a single manifest it replaces the name.
    type: str
  priority:
    description: The lowest is tried first. A new policy needs one.
    type: int
  weight:
    description: The share among clusters of one priority. With V(0) the cluster is never tried. A new policy needs one.
    type: int
  connection_info:
    description: The cluster, described as a whole. A new policy needs this.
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
        description: Its allocators, as C(host) or C(host:port); the port is 443 by default. None means this cluster.
        type: list
        elements: str
      secret_name:
        description: A Secret beside the policy with the client's C(tls.crt) and C(tls.key), and optionally C(ca.crt).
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

import base64
import re

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._kube.client import Client
from ..module_utils._kube.errors import ModuleError, NotInstalledError
from ..module_utils._rules.errors import InvalidError
from ..module_utils._rules.fields import INT64_MAX, shown
from ..module_utils._rules.kube import syntax
from ..module_utils._rules.kube.objects import Json, is_deleting, key_of
from ..module_utils._rules.kube.resources import ALLOCATION_POLICIES
from ..module_utils._rules.manifests.merging import content_of
from ..module_utils._rules.servers.summaries import listed, presentable
from ..module_utils._tasks.manifests.apply import Applier
from ..module_utils._tasks.manifests.reading import MANIFEST_OPTIONS, has_documents, read_manifests
from ..module_utils._tasks.runner import reporting, require_range, run_module
from ..module_utils._tasks.waiting import WAIT_OPTIONS, deadline_from, wait_until_gone

OPTIONS = {
    **MANIFEST_OPTIONS,
    **WAIT_OPTIONS,
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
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
ENDPOINT = re.compile(r"(?:[-\w.]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]{1,5})?", re.ASCII)


def manage(module: AnsibleModule, client: Client) -> Json:
    params = module.params
    require_range(params, "priority", 0, 2**31 - 1)
    require_range(params, "weight", 0, INT64_MAX)
    deadline = deadline_from(params, client)
    spec = {"priority": params["priority"], "weight": params["weight"]}
    if params["connection_info"] is not None:
        spec["connectionInfo"] = connection_from(params["connection_info"])
    manifests = read_manifests(params, ALLOCATION_POLICIES, client.default_namespace, module.warn, spec)
    if params["state"] == "absent":
        return absent(client, manifests, deadline)
    applier = Applier(client, ALLOCATION_POLICIES, lambda _, content: content, module.warn, whole=has_documents(params))
    changes = applier.apply(manifests)
    diff = [change.diff for change in changes if change.write]
    policies = [presentable(change.after) for change in changes]
    return {"changed": bool(diff), "diff": diff, "allocation_policy": policies[0], "allocation_policies": policies}


def connection_from(given: Json) -> Json:
    """Null removes a field, whoever set it."""
    # An unset variable would otherwise send another cluster's matches here.
    if given["allocation_endpoints"] == []:
        raise InvalidError("connection_info.allocation_endpoints", "is empty; leave it out to mean this cluster")
    for endpoint in given["allocation_endpoints"] or ():
        if not ENDPOINT.fullmatch(endpoint):
            raise InvalidError("connection_info.allocation_endpoints", f"{shown(endpoint)} must be host or host:port")
    authority = given["server_ca"]
    if authority is not None and ("-----BEGIN CERTIFICATE-----" not in authority or "PRIVATE KEY" in authority):
        raise InvalidError("connection_info.server_ca", "must be certificates as PEM text: no path, base64 or key")
    return {
        "clusterName": given["cluster_name"],
        "namespace": syntax.check_namespace(given["namespace"], "connection_info.namespace"),
        "allocationEndpoints": given["allocation_endpoints"],
        "secretName": given["secret_name"],
        "serverCa": authority and base64.b64encode(authority.encode()).decode(),
    }


def absent(client: Client, manifests: list[Json], deadline: float | None) -> Json:
    try:
        found = [stored for manifest in manifests if (stored := client.get(ALLOCATION_POLICIES, *key_of(manifest)))]
    except NotInstalledError:
        found = []
    diff: list[Json] = []
    with reporting(lambda: {"changed": bool(diff), "diff": diff}):
        for policy in found:
            same = {"uid": policy["metadata"]["uid"]}
            if not is_deleting(policy) and client.delete(ALLOCATION_POLICIES, *key_of(policy), preconditions=same):
                diff.append({"before": content_of(policy), "after": {}, "before_header": "/".join(key_of(policy))})
        if deadline and found and (left := wait_until_gone(client, ALLOCATION_POLICIES, found, deadline)):
            raise ModuleError(f"Policy {listed(left)} is still there after wait_timeout; see its finalizers.")
    return {"changed": bool(diff), "diff": diff}


def main() -> None:
    run_module(
        manage,
        OPTIONS,
        mutually_exclusive=[("definition", "src")],
        required_one_of=[("name", "definition", "src")],
    )


if __name__ == "__main__":
    main()
