"""Private. Finds Agones' own control plane in a cluster, reads its settings, and stops it for a takeover."""

from __future__ import annotations

import time
from typing import TypedDict

from .._kube.client import Client
from .._kube.polling import wait_until_clear
from .._rules.install.objects import (
    API_SERVICE_NAME,
    API_SERVICES,
    BUDGETS,
    CLIENT_CA_SECRET,
    CLIENT_PAIR_SECRET,
    CRDS,
    DEPLOYMENTS,
    NETWORK_POLICIES,
    PART_LABEL,
    ROLE_BINDINGS,
    SERVICE_MONITORS,
    SERVICES,
    WEBHOOK_KINDS,
    locate,
    resource_for,
    title,
)
from .._rules.install.preflight import Upstream, is_held
from .._rules.install.takeover.installation import Installation
from .._rules.kube.api_errors import ForbiddenError, NotInstalledError
from .._rules.kube.objects import dig, key_of, labels_of, name_of
from .._rules.kube.resources import FLEETS, GAMESERVERS, LEASES, SECRETS, Resource
from .._rules.kube.shapes import Unstructured
from .._rules.kube.syntax import is_dns_label
from .._tasks.runner import Module, reporting
from .deployments import pods_of
from .objects import RemovalResult, everywhere, removal_result

# These are the Deployments that write game servers. Agones' ping service does not, so it may stay.
_DEPLOYMENTS = ("agones-allocator", "agones-processor", "agones-extensions", "agones-controller")
_WEBHOOKS = frozenset({"mutations.agones.dev", "validations.agones.dev"})
_LEASE = "agones-controller-lock"
_CERTIFICATES = resource_for("cert-manager.io/v1", "Certificate")
_BESIDE_PODS = (SERVICES, BUDGETS, NETWORK_POLICIES, SERVICE_MONITORS, _CERTIFICATES)
_ACCOUNTS = resource_for("v1", "ServiceAccount")


class StopOptions(TypedDict):
    remove_monitors: bool
    wait_timeout: int


def find_upstream(client: Client) -> Upstream:
    deployments = [
        each for name in _DEPLOYMENTS for each in client.list(DEPLOYMENTS, None, fields=f"metadata.name={name}")
    ]
    hooks = [
        configuration
        for kind in WEBHOOK_KINDS
        for configuration in client.list(kind, None)
        if any(hook["name"] in _WEBHOOKS for hook in dig(configuration, "webhooks") or ())
    ]
    api = client.get(API_SERVICES, None, API_SERVICE_NAME)
    # Applying Agones' manifest over ours would keep our label.
    if api and (PART_LABEL not in labels_of(api) or api["spec"]["service"]["name"].startswith("agones-")):
        hooks.append(api)
    leases = [
        each for each in client.list(LEASES, None, fields=f"metadata.name={_LEASE}") if is_held(each, time.time())
    ]
    pods = sorted((pod for each in deployments for pod in pods_of(client, each)), key=name_of)
    return Upstream(deployments, hooks, [*pods, *leases])


def read_installation(client: Client, upstream: Upstream) -> Installation:
    users = (*everywhere(client, GAMESERVERS), *everywhere(client, FLEETS))
    objects = [*upstream.deployments, *upstream.hooks]
    unreadable = []
    for namespace in Installation(upstream.deployments).namespaces:
        objects += filter(None, [client.get(DEPLOYMENTS, namespace, "agones-ping")])
        objects += client.list(_ACCOUNTS, namespace)
        for kind in _BESIDE_PODS:
            try:
                objects += _served(client, kind, namespace)
            except ForbiddenError:
                unreadable.append(kind.kind)
    account = Installation(objects).sdk_account
    objects += client.list(_ACCOUNTS, None, fields=f"metadata.name={account}") if is_dns_label(account) else []
    objects += client.list(ROLE_BINDINGS, None)
    objects += filter(None, [client.get(CRDS, None, "gameservers.agones.dev")])
    for name in (CLIENT_CA_SECRET, CLIENT_PAIR_SECRET):
        for secret in client.list(SECRETS, None, fields=f"metadata.name={name}"):
            objects.append({"kind": secret["kind"], "metadata": secret["metadata"]})
    return Installation(objects, frozenset(key_of(each)[0] for each in users), unreadable)


def stop_agones(module: Module[StopOptions], client: Client) -> RemovalResult:
    removed: list[str] = []
    upstream = find_upstream(client)
    with reporting(lambda: removal_result(removed)):
        for deployment in upstream.scaled_up:
            client.patch(*locate(deployment), {"spec": {"replicas": 0}})
            removed.append(f"{title(deployment)} (scaled to 0)")
        if not client.dry_run:
            wait_until_clear(lambda: _still_acting(client), module.params["wait_timeout"])
        # These go last. Up to this point, scaling Agones up again is all that it takes to go back.
        for obj in (*upstream.hooks, *(_monitors(client, upstream) if module.params["remove_monitors"] else ())):
            client.delete(*locate(obj))
            removed.append(title(obj))
    return removal_result(removed)


def _monitors(client: Client, upstream: Upstream) -> list[Unstructured]:
    """Agones' ServiceMonitors select Muster's Pods too, so beside Muster's own they would double every sum."""
    namespaces = Installation(upstream.deployments).namespaces
    found = [each for namespace in namespaces for each in _served(client, SERVICE_MONITORS, namespace)]
    return Installation(found).monitors


def _served(client: Client, kind: Resource[Unstructured], namespace: str) -> list[Unstructured]:
    try:
        return client.list(kind, namespace)
    except NotInstalledError:
        return []


def _still_acting(client: Client) -> str:
    upstream = find_upstream(client)
    if not (signs := ", ".join(map(title, [*upstream.scaled_up, *upstream.running]))):
        return ""
    return f"Agones may still act ({signs}), so Muster was not started. Stop what keeps it running, and run again."
