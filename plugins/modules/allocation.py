#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: allocation
short_description: Allocate game servers for matches
version_added: 0.1.0
description:
  - Marks matching GameServers Allocated and returns their addresses.
  - Each server is taken by one conditional write, so none is given out twice and no allocator service is needed.
  - Servers on cordoned nodes, and on nodes that the cluster autoscaler is removing, are passed over if the
    credentials may list Nodes.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common
  - muster.agones.connection
notes:
  - Without O(request_id), every run allocates anew.
options:
  namespace:
    description: The servers' namespace. Defaults to the manifest's, then the kubeconfig context's, then V(default).
    type: str
  fleet:
    description: Take a Ready server of this fleet. Give this, O(selectors), O(src) or O(definition).
    type: str
  src:
    description:
      - A file on the host that runs the task, with one GameServerAllocation, read as M(muster.agones.fleet) reads its
        manifests. It takes the place of the options that its C(spec) has fields for.
      - O(namespace) and O(request_id) override it. O(strict) applies if it does not say.
    type: path
  definition:
    description: As O(src), but the manifest itself, as data or as YAML or JSON text.
    type: raw
    aliases: [resource_definition]
  selectors:
    description: Up to 32 choices, best first. The first that any server meets is used.
    type: list
    elements: dict
    suboptions:
      match_labels:
        description: Labels that the server must have.
        type: dict
        aliases: [matchLabels]
      match_expressions:
        description: Label expressions, each with C(key), C(operator) and C(values), as in Kubernetes.
        type: list
        elements: dict
        aliases: [matchExpressions]
      game_server_state:
        description: V(Allocated) joins a server that is in use already.
        type: str
        choices: [Ready, Allocated]
        default: Ready
        aliases: [gameServerState]
      counters:
        description:
          - By counter name, any of C(min_count), C(max_count), C(min_available) and C(max_available).
          - Bounds are inclusive. A maximum of 0 is no bound.
        type: dict
      lists:
        description: By list name, any of C(contains_value), C(min_available) and C(max_available).
        type: dict
  count:
    description:
      - How many different servers to take, from 1 to 1000.
      - If too few match, the task fails and takes none. If others take them meanwhile, it fails and returns those
        that it got in RV(gameservers).
    type: int
    default: 1
  request_id:
    description:
      - Up to 256 characters that name this request. While the match lasts, the same id returns the same servers and
        changes nothing. The same id with other selectors, metadata or actions is an error.
      - Simultaneous runs agree through a Lease in the namespace. Without the right to get, create and patch Leases,
        the task warns and goes on.
    type: str
  metadata:
    description: What to add to the GameServer, in the allocating write.
    type: dict
    suboptions:
      labels:
        description: Up to 64 labels.
        type: dict
      annotations:
        description: Up to 64 annotations.
        type: dict
  pod_metadata:
    description:
      - What to add to the server's Pod. Keys under C(agones.dev/) and C(muster/) are refused.
      - It is stored by the allocating write. The task then patches the Pod, and only warns if it cannot.
    type: dict
    suboptions:
      labels:
        description: Up to 64 labels.
        type: dict
      annotations:
        description: Up to 64 annotations.
        type: dict
  scheduling:
    description: V(Packed) prefers the nodes that have the most matches. V(Distributed) spreads the matches.
    type: str
    choices: [Packed, Distributed]
    default: Packed
  priorities:
    description: Orders the servers by the room left in their counters or lists.
    type: list
    elements: dict
    suboptions:
      type:
        description: What O(priorities[].key) names.
        type: str
        choices: [Counter, List]
        required: true
      key:
        description: The name of the counter or list.
        type: str
        required: true
      order:
        description: V(Ascending) puts the least room first.
        type: str
        choices: [Ascending, Descending]
        default: Ascending
  counters:
    description: By counter name, C(action) (V(Increment) or V(Decrement)) with C(amount), and a new C(capacity).
    type: dict
  lists:
    description: By list name, any of C(add_values), C(delete_values) and a new C(capacity).
    type: dict
  strict:
    description:
      - Pass over servers that O(counters) or O(lists) do not fit.
      - If V(false), counts are clamped and values are dropped instead, as Agones does.
    type: bool
    default: true
  via:
    description:
      - V(direct) writes to the GameServers, which needs the rights to list and patch them.
      - V(api) creates a GameServerAllocation for each server, which needs only that right and a running allocator. If
        too few match, the task fails and returns those that it got. O(count) cannot be used for shared servers.
      - Agones' own API has no O(request_id) and no O(strict), so the task refuses them there, and it patches the Pod
        itself for O(pod_metadata). That API allocates even in a dry run, so check mode lists the servers instead.
    type: str
    choices: [direct, api]
    default: direct
  multi_cluster:
    description:
      - With O(via=api), take the server from any cluster that a M(muster.agones.allocation_policy) in the namespace
        names.
      - Check mode reports a change without naming a server, unless O(request_id) has one already.
    type: dict
    suboptions:
      enabled:
        description: V(false) keeps to this cluster.
        type: bool
        default: true
      policy_selector:
        description: Only the policies with these labels, as text such as V(region=eu) or as a dictionary.
        type: raw
seealso:
  - module: muster.agones.allocation_policy
  - module: muster.agones.fleet
  - module: muster.agones.gameserver
"""

EXAMPLES = r"""
- name: Get a server for the final; a second run gets the same one
  muster.agones.allocation:
    fleet: arena
    request_id: cup-final
    metadata:
      labels:
        mode: duel
    pod_metadata:
      labels:
        map: harbour
  register: final

- name: Say where to connect
  ansible.builtin.debug:
    msg: "{{ final.gameserver.address }}:{{ final.gameserver.port }}"

- name: Open a room on a server in use, or else on a fresh one
  muster.agones.allocation:
    selectors:
      - match_labels:
          agones.dev/fleet: lobby
        game_server_state: Allocated
      - match_labels:
          agones.dev/fleet: lobby
    counters:
      rooms:
        action: Increment
        amount: 1

- name: Send a saved GameServerAllocation
  muster.agones.allocation:
    src: duel.yml
    request_id: match-8412

- name: Take a server from whichever European cluster has one
  muster.agones.allocation:
    fleet: arena
    via: api
    multi_cluster:
      policy_selector: region=eu
"""

RETURN = r"""
gameserver:
  description: The first server, as it is after the allocation. In check mode, one that could be had.
  returned: when a server was allocated
  type: dict
  contains:
    name: {description: The server's name., type: str, sample: arena-x7k2p-9fj4d}
    namespace: {description: "Its namespace; null with O(multi_cluster), where the policy decides.", type: str}
    source: {description: "V(local), or the C(host:port) of the allocator in another cluster.", type: str}
    address: {description: The address for players., type: str, sample: 192.0.2.7}
    port: {description: "Its first port, or null if it has none.", type: int, sample: 7003}
    ports: {description: "Every port, with C(name) and C(port).", type: list, elements: dict}
    addresses: {description: "Every address, with C(type) and C(address).", type: list, elements: dict}
    node_name: {description: Its node., type: str}
    labels: {description: Its labels., type: dict}
    annotations: {description: Its annotations., type: dict}
    counters: {description: "By name, C(count) and C(capacity).", type: dict}
    lists: {description: "By name, C(values) and C(capacity).", type: dict}
gameservers:
  description: Every server that the request has, as in RV(gameserver).
  returned: success, and failures other than bad input
  type: list
  elements: dict
outcome:
  description: V(Allocated); V(UnAllocated) if too few servers match; V(Contention) if others came first for a minute.
  returned: unless the task failed for another reason
  type: str
request_id:
  description: O(request_id), or the one made up for this run. A run with it completes a request that was cut short.
  returned: success, and failures other than bad input; not through Agones' own API
  type: str
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._kube.client import Client, in_parallel
from ..module_utils._kube.errors import ApiError, ModuleError
from ..module_utils._rules.allocation.request import Request
from ..module_utils._rules.allocation.request_ids import RequestIdReusedError
from ..module_utils._rules.allocation.write import allocation_result
from ..module_utils._rules.kube.objects import Json, dig, key_of
from ..module_utils._rules.kube.resources import FLEETS
from ..module_utils._rules.kube.shapes import GameServer
from ..module_utils._rules.servers import states
from ..module_utils._tasks.allocation.direct import Allocator, ContentionError, Grant, ShortageError, apply_pod_metadata
from ..module_utils._tasks.allocation.manifest import DOCUMENT_OPTIONS, request_from_manifest
from ..module_utils._tasks.allocation.options import ALLOCATION_OPTIONS, request_from
from ..module_utils._tasks.allocation.through_api import ApiAllocator
from ..module_utils._tasks.manifests.reading import has_documents
from ..module_utils._tasks.runner import reporting, require_range, run_module
from ..module_utils._tasks.selection import namespace_from

MAX_COUNT = 1000
SOURCES = ("fleet", "selectors", *DOCUMENT_OPTIONS)
IN_A_MANIFEST = ("metadata", "pod_metadata", "scheduling", "priorities", "counters", "lists", "multi_cluster")


def allocate(module: AnsibleModule, client: Client) -> Json:
    params = module.params
    require_range(params, "count", 1, MAX_COUNT)
    if has_documents(params):
        request = request_from_manifest(params, client.default_namespace, module.warn)
    else:
        request = request_from(params, namespace_from(params, client))
    shared_id = bool(request.request_id)
    request = replace(request, request_id=request.request_id or str(uuid.uuid4()))
    take = through_api if params["via"] == "api" else directly
    return take(module, client, request, shared_id=shared_id) | {"outcome": "Allocated"}


def directly(module: AnsibleModule, client: Client, request: Request, *, shared_id: bool) -> Json:
    allocator = Allocator(client, request, module.warn, shared_id=shared_id)
    with reporting(lambda: report(allocator.grants, request.request_id)), explained(module, client, request):
        allocator.allocate(module.params["count"])
    result = report(allocator.grants, request.request_id)
    if request.pod_metadata.as_json():
        try:
            result["changed"] |= any(in_parallel(lambda got: apply_pod_metadata(client, got.server), allocator.grants))
        except ApiError as error:
            module.warn(f"pod_metadata is stored, but only Muster's controller will put it on the Pod. {error}")
    return result


def through_api(module: AnsibleModule, client: Client, request: Request, *, shared_id: bool) -> Json:
    allocator = ApiAllocator(client, request, module.warn, shared_id=shared_id)

    def report_answers() -> Json:
        namespace = None if request.policy_selector else request.namespace
        servers = [described(answer.status, namespace) for answer in allocator.answers]
        diff = [
            {"before": {}, "after": allocated_part(states.ALLOCATED, server), "after_header": server["name"]}
            for server, answer in zip(servers, allocator.answers, strict=True)
            if answer.is_new
        ]
        result = {"changed": bool(diff) or allocator.unforeseeable, "diff": diff, "gameservers": servers}
        result |= {"gameserver": servers[0]} if servers else {}
        return result | ({"request_id": request.request_id} if allocator.is_muster else {})

    with reporting(report_answers), explained(module, client, request):
        allocator.allocate(module.params["count"])
    return report_answers()


@contextmanager
def explained(module: AnsibleModule, client: Client, request: Request) -> Iterator[None]:
    try:
        yield
    except ShortageError as error:
        advice = "No cluster has more."
        if not request.policy_selector:
            advice = shortage_advice(client, request.namespace, module.params["fleet"])
        raise ModuleError(f"{error} {advice}", outcome="UnAllocated") from None
    except ContentionError as error:
        raise ModuleError(str(error), outcome="Contention") from None
    except RequestIdReusedError as error:
        raise ModuleError(f"request_id: {error.problem}") from None


def shortage_advice(client: Client, namespace: str, fleet: str | None) -> str:
    try:
        if fleet and client.get(FLEETS, namespace, fleet) is None:
            return f"Namespace {namespace} has no fleet named {fleet}."
    except ApiError:
        pass  # The shortage is certain; only the hint is lost.
    return f"Add servers to namespace {namespace}, or ask for less."


def report(grants: list[Grant], request_id: str) -> Json:
    def shown(server: GameServer) -> Json:
        return described(allocation_result(server), key_of(server)[0])

    servers = [shown(grant.server) for grant in grants]
    diff = [
        {
            "before": allocated_part(states.state_of(grant.before), shown(grant.before)),
            "after": allocated_part(states.state_of(grant.server), server),
            "after_header": server["name"],
        }
        for grant, server in zip(grants, servers, strict=True)
        if grant.before
    ]
    first = {"gameserver": servers[0]} if servers else {}
    return first | {"changed": bool(diff), "diff": diff, "gameservers": servers, "request_id": request_id}


def described(status: Json, namespace: str | None) -> Json:
    """From a GameServerAllocation's status, of which Agones leaves out what is empty."""
    return {
        "name": status["gameServerName"],
        "namespace": namespace,
        "port": status["ports"][0]["port"] if status.get("ports") else None,
        "node_name": status.get("nodeName") or "",
        **{key: status.get(key) or "" for key in ("address", "source")},
        **{key: status.get(key) or [] for key in ("addresses", "ports")},
        **{key: status.get(key) or {} for key in ("counters", "lists")},
        **{key: dig(status, "metadata", key) or {} for key in ("labels", "annotations")},
    }


def allocated_part(state: str, server: GameServer) -> Json:
    return {"state": state} | {key: server[key] for key in ("labels", "annotations", "counters", "lists")}


def main() -> None:
    run_module(
        allocate,
        ALLOCATION_OPTIONS | DOCUMENT_OPTIONS,
        mutually_exclusive=[SOURCES, *((source, option) for source in DOCUMENT_OPTIONS for option in IN_A_MANIFEST)],
        required_one_of=[SOURCES],
    )


if __name__ == "__main__":
    main()
