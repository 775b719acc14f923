"""A copy of a kubeconfig that leads to one cluster and to no other."""

import json
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._connection.kubeconfig import Kubeconfig
from ansible_collections.muster.agones.plugins.module_utils._host.processes import write_private
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError


def copy_context(source: Path, name: str | None, target: Path, namespace: str | None = None) -> None:
    """`name` is the context, by default the current one. `namespace` replaces that context's own."""
    if not source.is_file():
        raise InvalidError("kubeconfig", f"no file is named {source}")
    kubeconfig = Kubeconfig.read([source.absolute()])
    if not (name := name or kubeconfig.current_context):
        raise InvalidError("context", f"{source} has no current-context; name one")
    kubeconfig.connection(name)  # This explains a context that is unknown or broken.
    whole = kubeconfig.merged()
    (context,) = (each["context"] for each in whole["contexts"] if each["name"] == str(name))
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": str(name),
        "contexts": [{"name": str(name), "context": context | ({"namespace": namespace} if namespace else {})}],
        "clusters": [each for each in whole["clusters"] if each["name"] == str(context.get("cluster"))],
        "users": [each for each in whole["users"] if each["name"] == str(context.get("user"))],
    }
    write_private(target, json.dumps(document))
