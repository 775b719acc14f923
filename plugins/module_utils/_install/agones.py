"""Private. The parts of Agones' own control plane that are in a cluster."""

from __future__ import annotations

import time
from dataclasses import dataclass

from .._kube.client import Client
from .._rules.install.preflight import is_held
from .._rules.kube.objects import Json, labels_of, name_of
from .._rules.kube.resources import LEASES
from .deployments import pods_of
from .objects import API_SERVICE_NAME, API_SERVICES, DEPLOYMENTS, PART_LABEL, resource_for, title

WEBHOOK_KINDS = tuple(
    resource_for("admissionregistration.k8s.io/v1", f"{kind}WebhookConfiguration")
    for kind in ("Mutating", "Validating")
)

# Those that write game servers. Its ping service does not, and may stay.
_DEPLOYMENTS = ("agones-allocator", "agones-processor", "agones-extensions", "agones-controller")
_WEBHOOKS = frozenset({"mutations.agones.dev", "validations.agones.dev"})
_LEASE = "agones-controller-lock"


@dataclass(frozen=True)
class Upstream:
    deployments: list[Json]
    hooks: list[Json]
    """Its webhook configurations and its APIService."""
    running: list[Json]
    """Its Pods, and its Lease while that is held."""

    @property
    def scaled_up(self) -> list[Json]:
        return [each for each in self.deployments if each["spec"]["replicas"]]

    @property
    def signs(self) -> list[str]:
        """Empty if it cannot act."""
        return [title(each) for each in self.scaled_up + self.hooks or self.running]


def find_upstream(client: Client) -> Upstream:
    deployments = [
        each for name in _DEPLOYMENTS for each in client.list(DEPLOYMENTS, None, fields=f"metadata.name={name}")
    ]
    hooks = [
        configuration
        for kind in WEBHOOK_KINDS
        for configuration in client.list(kind, None)
        if any(hook["name"] in _WEBHOOKS for hook in configuration.get("webhooks") or ())
    ]
    api = client.get(API_SERVICES, None, API_SERVICE_NAME)
    # Applying Agones' manifest over ours would keep our label.
    if api and (PART_LABEL not in labels_of(api) or api["spec"]["service"]["name"].startswith("agones-")):
        hooks.append(api)
    leases = [
        each for each in client.list(LEASES, None, fields=f"metadata.name={_LEASE}") if is_held(each, time.time())
    ]
    pods = sorted((pod for each in deployments for pod in pods_of(client, each)), key=name_of)
    return Upstream(deployments, hooks, pods + leases)
