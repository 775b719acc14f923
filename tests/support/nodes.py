"""Simulated nodes that belong to one test, which may cordon or change them."""

from contextlib import contextmanager

from ansible_collections.muster.agones.plugins.module_utils._rules.resources import NODES
from muster.sandbox.simulation import node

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
