#!/usr/bin/python
# Copyright: The Muster authors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: allocation
short_description: Allocate game servers for matches
version_added: 0.1.0
description:
  - Finds GameServers that match your request, marks them Allocated, and returns their addresses.
  - By default the module writes to the GameServers itself, so it needs no allocator service. Each write succeeds only
    if the server has not changed since it was read, so no server is given out twice.
  - The module skips servers on nodes that are cordoned, not Ready, gone or tainted against them. It can do that
    only if your credentials may list Nodes.
author: The Muster authors (!UNKNOWN)
extends_documentation_fragment:
  - muster.agones.common
  - muster.agones.connection
  - muster.agones.connection.controller_files
notes:
  - Every run allocates new servers, unless you give O(request_id).
options:
  namespace:
    description:
      - The namespace of the servers.
      - If you leave it out, the module uses the manifest's namespace, then that of the kubeconfig context, then
        V(default).
    type: str
  fleet:
    description: Take a Ready server of this fleet. Give one of O(fleet), O(selectors), O(src) and O(definition).
    type: str
  src:
    description:
      - The path of a file that holds one GameServerAllocation manifest. It is found and read in
        the same way as the manifests of M(muster.agones.fleet).
      - The manifest's C(spec) is the request, so you cannot also give options such as O(metadata) or O(counters).
      - O(namespace), O(request_id), O(wait_seconds) and O(newest_build) override the manifest. O(strict) applies
        only if the manifest does not set it.
    type: path
  definition:
    description: The manifest itself, as a dictionary or as YAML or JSON text. It works like O(src).
    type: raw
    aliases: [resource_definition]
  selectors:
    description: Up to 32 selectors, in order of preference. The module uses the first one that matches a server.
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
        description: The state that the server must be in. Use V(Allocated) to join a server that is already in use.
        type: str
        choices: [Ready, Allocated]
        default: Ready
        aliases: [gameServerState]
      counters:
        description:
          - Conditions on the server's counters. Each key is a counter's name, and its value may have C(min_count),
            C(max_count), C(min_available) and C(max_available).
          - The bounds are inclusive. A maximum of 0 means that there is no maximum.
        type: dict
      lists:
        description:
          - Conditions on the server's lists. Each key is a list's name, and its value may have C(contains_value),
            C(min_available) and C(max_available).
        type: dict
  count:
    description:
      - How many different servers to take, from 1 to 1000.
      - If too few servers match, the task fails and takes none.
      - If other callers take servers while the task runs, it may get only some. It then fails, and returns those that
        it got in RV(gameservers).
    type: int
    default: 1
  request_id:
    description:
      - An id of up to 256 characters that makes the task safe to repeat. As long as the servers stay Allocated, a run
        with the same id returns the same servers and changes nothing.
      - Using the same id with different selectors, metadata or actions is an error.
      - Runs that use one id at the same moment agree on a server through a Lease in the namespace. If your
        credentials may not get, create and patch Leases, the task warns and goes on without one.
    type: str
  metadata:
    description: Labels and annotations to add to the GameServer, in the same write that allocates it.
    type: dict
    suboptions:
      labels:
        description: Up to 64 labels.
        type: dict
      annotations:
        description: Up to 64 annotations. They may set the match's limits, such as C(muster/claim-seconds).
        type: dict
  pod_metadata:
    description:
      - Labels and annotations for the server's Pod. Keys under C(agones.dev/) and C(muster/) are refused.
      - They are stored on the GameServer when it is allocated, and the task then patches the Pod. If that patch
        fails, the task warns but still succeeds.
    type: dict
    suboptions:
      labels:
        description: Up to 64 labels.
        type: dict
      annotations:
        description: Up to 64 annotations.
        type: dict
  scheduling:
    description:
      - V(Packed) prefers the nodes that have the most Allocated servers.
      - V(Distributed) spreads allocations over the nodes.
    type: str
    choices: [Packed, Distributed]
    default: Packed
  priorities:
    description: Sorts the matching servers by the free capacity of their counters or lists.
    type: list
    elements: dict
    suboptions:
      type:
        description: Whether O(priorities[].key) is the name of a counter or of a list.
        type: str
        choices: [Counter, List]
        required: true
      key:
        description: The name of the counter or list.
        type: str
        required: true
      order:
        description: V(Ascending) prefers the server with the least free capacity, and V(Descending) the most.
        type: str
        choices: [Ascending, Descending]
        default: Ascending
  counters:
    description:
      - Changes to make to the server's counters. Each key is a counter's name.
      - Its value may have C(action) (V(Increment) or V(Decrement)) together with C(amount), and a new C(capacity).
    type: dict
  lists:
    description:
      - Changes to make to the server's lists. Each key is a list's name.
      - Its value may have C(add_values), C(delete_values) and a new C(capacity).
    type: dict
  strict:
    description:
      - If V(true), skip any server on which the changes in O(counters) and O(lists) cannot be made in full.
      - If V(false), take such a server anyway, as Agones does. A count then stops at 0 or at its capacity, and list
        values that do not fit are dropped.
    type: bool
    default: true
  wait_seconds:
    description:
      - If too few servers match, wait up to this many seconds for them, at most 300. Check mode does not wait.
      - Under Muster the request waits in the allocator's line, so it has its turn and can wake a fleet that is at zero.
        That needs the right to create GameServerAllocations.
      - Under Agones, without that right, or with O(via=direct) and a O(count) above 1, the task only looks again every
        second.
    type: int
  newest_build:
    description:
      - V(Prefer) tries every selector on the servers of their Fleet's current template first. V(Require) takes
        no other.
      - With O(via=direct), your credentials must be allowed to list Fleets and GameServerSets.
    type: str
    choices: [Ignore, Prefer, Require]
    default: Ignore
  via:
    description:
      - V(direct) writes to the GameServers. Your credentials must be allowed to list and patch them.
      - V(api) creates one GameServerAllocation for each server. It needs a running allocator, and only the right to
        create that kind. If too few servers match, the task fails and returns those that it got. O(count) must be 1
        if a selector asks for Allocated servers.
      - If Agones serves that API instead of Muster, the task refuses O(request_id), and refuses O(counters) and
        O(lists) unless O(strict=false). It applies O(pod_metadata) by patching the Pod itself. Agones allocates even
        in a dry run, so check mode lists the servers and does not call the API.
    type: str
    choices: [direct, api]
    default: direct
  multi_cluster:
    description:
      - Take the server from any of the clusters that the namespace's allocation policies name. This needs O(via=api).
        Create the policies with M(muster.agones.allocation_policy).
      - Check mode reports a change but cannot name the server, unless O(request_id) was already given one.
    type: dict
    suboptions:
      enabled:
        description: Set it to V(false) to use only this cluster.
        type: bool
        default: true
      policy_selector:
        description: Use only the policies with these labels. Give text such as V(region=eu), or a dictionary.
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
  description: The first server, as it is after the allocation. In check mode, a server that is available.
  returned: when a server was allocated
  type: dict
  contains:
    name: {description: The server's name., type: str, sample: arena-x7k2p-9fj4d}
    namespace: {description: "Its namespace. It is null with O(multi_cluster), where the policy sets it.", type: str}
    source: {description: "V(local), or the C(host:port) of the allocator in another cluster.", type: str}
    address: {description: The address for players., type: str, sample: 192.0.2.7}
    port: {description: "Its first port, or null if it has none.", type: int, sample: 7003}
    ports: {description: "Every port, with C(name) and C(port).", type: list, elements: dict}
    addresses: {description: "Every address, with C(type) and C(address).", type: list, elements: dict}
    node_name: {description: Its node., type: str}
    labels: {description: Its labels., type: dict}
    annotations: {description: Its annotations., type: dict}
    counters: {description: "The C(count) and C(capacity) of each counter, by name.", type: dict}
    lists: {description: "The C(values) and C(capacity) of each list, by name.", type: dict}
gameservers:
  description: All servers that were given to this request. Each has the same fields as RV(gameserver).
  returned: success, and failures other than bad input
  type: list
  elements: dict
outcome:
  description:
    - V(Allocated) if the task succeeded.
    - V(UnAllocated) if too few servers match.
    - V(Contention) if other callers kept taking the chosen servers first. With O(via=direct), the task tries for a
      minute.
  returned: unless the task failed for another reason
  type: str
request_id:
  description:
    - The O(request_id) that you gave, or the one that the module generated.
    - If the task failed partway, run it again with this id to complete the request.
  returned: success, and failures other than bad input, unless Agones' own API was used
  type: str
"""

from ..module_utils._tasks.allocation.allocate import allocate
from ..module_utils._tasks.allocation.manifest import DOCUMENT_OPTIONS
from ..module_utils._tasks.allocation.options import REQUEST_OPTIONS
from ..module_utils._tasks.runner import Task, run_module

OPTIONS = {
    "namespace": {"type": "str"},
    "fleet": {"type": "str"},
    **DOCUMENT_OPTIONS,
    **REQUEST_OPTIONS,
    "count": {"type": "int", "default": 1},
    "via": {"type": "str", "choices": ["direct", "api"], "default": "direct"},
    "multi_cluster": {
        "type": "dict",
        "options": {"enabled": {"type": "bool", "default": True}, "policy_selector": {"type": "raw"}},
    },
}
SOURCES = ("fleet", "selectors", *DOCUMENT_OPTIONS)
IN_A_MANIFEST = ("metadata", "pod_metadata", "scheduling", "priorities", "counters", "lists", "multi_cluster")

TASK = Task(
    allocate,
    OPTIONS,
    mutually_exclusive=[SOURCES, *((source, option) for source in DOCUMENT_OPTIONS for option in IN_A_MANIFEST)],
    required_one_of=[SOURCES],
)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
