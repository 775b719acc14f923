"""Simulated nodes that belong to one test, which may cordon or change them."""

from contextlib import contextmanager

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS, NODES
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import node_of
from muster.sandbox.simulated.reports import node
from tests.support.fleets import fleet, wait_ready
from tests.support.servers import wait_state

_OWNER = "example.com/test"


@contextmanager
def private_nodes(api, namespace, count, *, pods=110):
    names = [f"{namespace}-{number}" for number in range(count)]
    for number, name in enumerate(names):
        body = node(name, f"127.0.9.{number + 1}")
        body["metadata"]["labels"][_OWNER] = namespace
        body["spec"] = {"taints": [{"key": _OWNER, "value": namespace, "effect": "NoSchedule"}]}
        body["status"]["allocatable"] = body["status"]["allocatable"] | {"pods": str(pods)}
        api.create(NODES, None, body)
    try:
        yield names
    finally:
        for name in names:
            api.delete(NODES, None, name)


def on_private_nodes(manifest, namespace):
    spec = (
        manifest["spec"]["template"]["spec"]["template"]
        if manifest["kind"] == "Fleet"
        else manifest["spec"]["template"]
    )
    spec["spec"] |= {"nodeSelector": {_OWNER: namespace}, "tolerations": [{"key": _OWNER, "value": namespace}]}
    return manifest


def selector_for(namespace):
    return {_OWNER: namespace}


def fleet_on(api, namespace, nodes, counts, *, name="arena", pod=None, **options):
    """A fleet with that many Ready servers on each private node, which it returns in the order of the nodes."""
    manifest = on_private_nodes(fleet(name, 0, **options), namespace)
    spec = manifest["spec"]["template"]["spec"]["template"]["spec"]
    spec |= pod or {}
    # The label steers the first servers, and leaves their replacements free to go anywhere.
    spec["nodeSelector"][f"{_OWNER}-{name}"] = "open"
    api.create(FLEETS, namespace, manifest)

    def admit(node_name, value):
        api.patch(NODES, None, node_name, {"metadata": {"labels": {f"{_OWNER}-{name}": value}}})

    def grow(earlier, node_name, count):
        api.patch(FLEETS, namespace, name, {"spec": {"replicas": len(earlier) + count}})
        for _attempt in range(5):
            ready = wait_ready(api, namespace, name, len(earlier) + count)
            strays = {name_of(each) for each in ready if node_of(each) != node_name} - set(map(name_of, earlier))
            if not strays:
                return ready
            # The scheduler learns of Pods and of nodes apart, so it may have used a node that was closed before.
            for stray in strays:
                api.delete(GAMESERVERS, namespace, stray)
            for stray in strays:
                wait_state(api, namespace, stray, None)
        raise AssertionError(f"new servers keep landing beside {node_name}")

    servers = []
    for node_name, count in zip(nodes, counts, strict=True):
        if count:
            admit(node_name, "open")
            servers = grow(servers, node_name, count)
            admit(node_name, None)
    for node_name in nodes:
        admit(node_name, "open")
    return sorted(servers, key=node_of)
