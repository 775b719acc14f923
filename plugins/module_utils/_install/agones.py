"""Private. Finds Agones' own control plane in a cluster, and stops it for a takeover."""

from __future__ import annotations

import time
from typing import TypedDict

from .._kube.client import Client
from .._kube.polling import wait_until_clear
from .._rules.install.objects import (
    API_SERVICE_NAME,
    API_SERVICES,
    DEPLOYMENTS,
    PART_LABEL,
    WEBHOOK_KINDS,
    locate,
    title,
)
from .._rules.install.preflight import Upstream, is_held
from .._rules.kube.objects import dig, labels_of, name_of
from .._rules.kube.resources import LEASES
from .._tasks.runner import Module, reporting
from .deployments import pods_of
from .objects import RemovalResult, removal_result

# These are the Deployments that write game servers. Agones' ping service does not, so it may stay.
_DEPLOYMENTS = ("agones-allocator", "agones-processor", "agones-extensions", "agones-controller")
_WEBHOOKS = frozenset({"mutations.agones.dev", "validations.agones.dev"})
_LEASE = "agones-controller-lock"


class StopOptions(TypedDict):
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
        for hook in upstream.hooks:
            client.delete(*locate(hook))
            removed.append(title(hook))
    return removal_result(removed)


def _still_acting(client: Client) -> str:
    upstream = find_upstream(client)
    if not (signs := ", ".join(map(title, [*upstream.scaled_up, *upstream.running]))):
        return ""
    return f"Agones may still act ({signs}), so Muster was not started. Stop what keeps it running, and run again."
