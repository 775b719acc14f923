"""Private. Reads what a diagnosis needs. What the credentials may not read is noted, never taken for healthy."""

from __future__ import annotations

import time
from collections import defaultdict

from ..._kube.client import Client
from ..._kube.errors import ForbiddenError, NotInstalledError
from ..._rules import names
from ..._rules.diagnosis.control_planes import ControlPlane, identify
from ..._rules.diagnosis.findings import Survey
from ..._rules.kube.objects import Json, key_of
from ..._rules.kube.resources import (
    EVENTS,
    FLEET_AUTOSCALERS,
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
    LEASES,
    PODS,
    SECRETS,
    Resource,
)

_CRDS = Resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
_DEPLOYMENTS = Resource("apps/v1", "Deployment", "deployments")
_QUOTAS = Resource("v1", "ResourceQuota", "resourcequotas")
_CLIENT_SECRET = "allocator-client.default"


class Surveyor:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.unread: set[str] = set()

    def control_plane(self) -> ControlPlane:
        crds = self._optional(_CRDS, None, fields="metadata.name=gameservers.agones.dev")
        leases = self._optional(LEASES, None, fields=f"metadata.name={names.CONTROLLER_LEASE}")
        deployments = self._optional(_DEPLOYMENTS, None, fields="metadata.name=agones-controller")
        return identify(crds[0] if crds else None, leases, deployments, time.time())

    def namespaces(self, only: str | None) -> list[Survey]:
        """Those that have anything of ours. Without Fleets, sets and servers there is nothing to say, so that fails."""
        found: dict[str, dict[str, list[Json]]] = defaultdict(lambda: defaultdict(list))
        lists = {
            "fleets": self._client.list(FLEETS, only),
            "sets": self._client.list(GAMESERVER_SETS, only),
            "servers": self._client.list(GAMESERVERS, only),
            "autoscalers": self._optional(FLEET_AUTOSCALERS, only) or [],
        }
        for part, objects in lists.items():
            for obj in objects:
                found[key_of(obj)[0]][part].append(obj)
        return [
            Survey(
                namespace,
                **parts,
                pods=self._optional(PODS, namespace, labels=f"{names.ROLE_LABEL}=gameserver"),
                events=self._optional(EVENTS, namespace, fields="type=Warning,involvedObject.kind=GameServer") or [],
                quotas=self._optional(_QUOTAS, namespace) or [],
            )
            for namespace, parts in sorted(found.items())
        ]

    def secrets(self, system_namespace: str | None, surveys: list[Survey]) -> list[Json]:
        """The control plane's own, and the allocator's client pair in each game namespace."""
        unrelated = "type!=kubernetes.io/service-account-token,type!=helm.sh/release.v1"
        places = {survey.namespace: f"metadata.name={_CLIENT_SECRET}" for survey in surveys}
        places |= {system_namespace: unrelated} if system_namespace else {}
        return [
            each for place, fields in places.items() for each in self._optional(SECRETS, place, fields=fields) or ()
        ]

    def _optional(
        self, resource: Resource, namespace: str | None, *, labels: str = "", fields: str = ""
    ) -> list[Json] | None:
        try:
            return self._client.list(resource, namespace, labels=labels, fields=fields)
        except NotInstalledError:
            return []
        except ForbiddenError:
            self.unread.add(resource.plural)
            return None
