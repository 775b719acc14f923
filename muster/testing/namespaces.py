"""Makes a test's namespace as the control plane's installer would, and removes it."""

import secrets
from contextlib import suppress

from ansible_collections.muster.agones.plugins.module_utils._kube.client import Client
from ansible_collections.muster.agones.plugins.module_utils._rules.install.objects import BUDGETS, ROLE_BINDINGS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import (
    NotFoundError,
    NotInstalledError,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    Json,
    dig,
    key_of,
    name_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEET_AUTOSCALERS,
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
    NAMESPACES,
    SERVICE_ACCOUNTS,
    Resource,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Object
from ansible_collections.muster.agones.plugins.module_utils._rules.names import SDK_SERVICE_ACCOUNT

TEST_LABEL = "muster/test"

_BUDGET = "agones-gameserver-safe-to-evict-false"


def new_name() -> str:
    return f"muster-test-{secrets.token_hex(4)}"


def create(client: Client, namespace: str) -> None:
    client.create(NAMESPACES, None, _manifest(NAMESPACES, namespace, {}))


def admit_games(client: Client, namespace: str) -> None:
    """Copy the sidecars' account and rights, and the budget that protects matches, from a namespace that has them."""
    accounts = client.list(
        SERVICE_ACCOUNTS, None, labels=f"!{TEST_LABEL}", fields=f"metadata.name={SDK_SERVICE_ACCOUNT}"
    )
    if not (account := min(accounts, key=lambda each: (key_of(each)[0] != "default", key_of(each)), default=None)):
        return
    model = key_of(account)[0]
    copy = _manifest(SERVICE_ACCOUNTS, SDK_SERVICE_ACCOUNT, {})
    # A module reads the sidecar's settings here. Other annotations may tie the account to a cloud identity.
    annotations = dig(account, "metadata", "annotations") or {}
    copy["metadata"]["annotations"] = {key: value for key, value in annotations.items() if key.startswith("muster/")}
    client.create(SERVICE_ACCOUNTS, namespace, copy)
    sidecar = {"kind": SERVICE_ACCOUNTS.kind, "name": SDK_SERVICE_ACCOUNT}
    for binding in client.list(ROLE_BINDINGS, model):
        is_the_sidecars = any(sidecar.items() <= each.items() for each in dig(binding, "subjects") or ())
        if is_the_sidecars and dig(binding, "roleRef", "kind") == "ClusterRole":
            rights = {"roleRef": dig(binding, "roleRef"), "subjects": [sidecar | {"namespace": namespace}]}
            client.create(ROLE_BINDINGS, namespace, _manifest(ROLE_BINDINGS, name_of(binding), rights))
    if budget := client.get(BUDGETS, model, _BUDGET):
        client.create(BUDGETS, namespace, _manifest(BUDGETS, _BUDGET, {"spec": budget["spec"]}))


def remove(client: Client, namespace: str) -> None:
    """Kubernetes would empty it only after some seconds, while its servers kept their ports."""
    client.delete(NAMESPACES, None, namespace)
    for resource in (FLEET_AUTOSCALERS, FLEETS, GAMESERVER_SETS, GAMESERVERS):
        with suppress(NotFoundError, NotInstalledError):
            client.request("DELETE", resource.path(namespace))


def _manifest(resource: Resource[Object], name: str, content: Json) -> Json:
    metadata = {"name": name, "labels": {TEST_LABEL: "true"}}
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, **content}
