"""Objects as the API server would hold them, for tests of the rules."""

import itertools

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.failures import NodeFailures
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.defaults import with_defaults
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.node_load import NodeLoad
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import node_of
from tests.support.fleets import server_spec

_serial = itertools.count(1)


def stored(obj, **metadata):
    number = next(_serial)
    identity = {
        "name": f"{obj['metadata'].get('generateName', '')}{number:06}",
        "namespace": "games",
        "uid": f"uid-{number}",
        "resourceVersion": str(number),
        "generation": 1,
        "creationTimestamp": "2026-01-01T00:00:00Z",
    }
    return obj | {"metadata": identity | obj["metadata"] | metadata}


def patched(obj, patch):
    assert patch["metadata"]["resourceVersion"] == obj["metadata"]["resourceVersion"], "the write must be conditional"
    return merged(merged(obj, patch), {"metadata": {"resourceVersion": str(next(_serial))}})


def server(name, state="Ready", node="node-a", *, labels=None, metadata=None, spec=None, **status):
    return stored(
        {
            "apiVersion": "agones.dev/v1",
            "kind": "GameServer",
            "metadata": {"name": name, "labels": labels or {}, "finalizers": ["agones.dev/controller"]},
            "spec": with_defaults(spec or server_spec()),
            "status": {"state": state, "nodeName": node} | status,
        },
        **metadata or {},
    )


def rooms(count, capacity=10):
    return {"rooms": {"count": count, "capacity": capacity}}


def a_node(name="node-a", *, ready="True", **spec):
    return {"metadata": {"name": name}, "spec": spec, "status": {"conditions": [{"type": "Ready", "status": ready}]}}


def healthy_nodes(servers, *, cordoned=()):
    """What a controller knows of the nodes that these servers are on."""
    nodes = NodeFailures(NodeLoad())
    for name in filter(None, set(map(node_of, servers))):
        nodes.update(None, a_node(name, unschedulable=name in cordoned), 0)
    return nodes
