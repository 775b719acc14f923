"""Private. Reads what a diagnosis needs. What the credentials may not read is noted, never taken for healthy."""

from __future__ import annotations

import time
from collections import defaultdict
from typing import TypeVar

from ..._kube.client import Client
from ..._rules import names
from ..._rules.diagnosis.control_planes import ControlPlane, identify
from ..._rules.diagnosis.findings import Survey
from ..._rules.install.objects import CLIENT_PAIR_SECRET, CRDS, DEPLOYMENTS
from ..._rules.kube.api_errors import ForbiddenError, NotInstalledError
from ..._rules.kube.objects import key_of, name_of
from ..._rules.kube.resources import (
    EVENTS,
    FLEET_AUTOSCALERS,
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
    LEASES,
    NODES,
    PODS,
    SECRETS,
    Resource,
)
from ..._rules.kube.shapes import Object, Secret, Unstructured

_QUOTAS: Resource[Unstructured] = Resource("v1", "ResourceQuota", "resourcequotas")

_Shape = TypeVar("_Shape", bound=Object)


class Surveyor:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.unread: set[str] = set()

    def control_plane(self) -> ControlPlane:
        crds = self._optional(CRDS, None, fields="metadata.name=gameservers.agones.dev")
        leases = self._optional(LEASES, None, fields=f"metadata.name={names.CONTROLLER_LEASE}")
        deployments = self._optional(DEPLOYMENTS, None, fields="metadata.name=agones-controller")
        return identify(crds[0] if crds else None, leases, deployments, time.time())

    def namespaces(self, only: str | None) -> list[Survey]:
        """Surveys each namespace with a Fleet, set, server or autoscaler. Fails if the first three cannot be read."""
        fleets = _by_namespace(self._client.list(FLEETS, only))
        sets = _by_namespace(self._client.list(GAMESERVER_SETS, only))
        servers = _by_namespace(self._client.list(GAMESERVERS, only))
        autoscalers = _by_namespace(self._optional(FLEET_AUTOSCALERS, only) or [])
        # Nodes are read after the servers, so that a new node is never taken for one that is gone.
        nodes = self._optional(NODES, None) if servers else None
        by_name = None if nodes is None else {name_of(node): node for node in nodes}
        return [
            Survey(
                namespace,
                fleets[namespace],
                sets[namespace],
                servers[namespace],
                autoscalers[namespace],
                pods=self._optional(PODS, namespace, labels=f"{names.ROLE_LABEL}=gameserver"),
                events=self._optional(EVENTS, namespace, fields="type=Warning,involvedObject.kind=GameServer") or [],
                refusals=[
                    event
                    for reason in (names.WRITE_REFUSED_EVENT, names.ALLOCATION_REFUSED_EVENT)
                    for event in self._optional(EVENTS, namespace, fields=f"reason={reason}") or ()
                ],
                quotas=self._optional(_QUOTAS, namespace) or [],
                nodes=by_name,
            )
            for namespace in sorted({*fleets, *sets, *servers, *autoscalers})
        ]

    def secrets(self, system_namespace: str | None, surveys: list[Survey]) -> list[Secret]:
        """Reads the control plane's own Secrets, and the allocator's client certificate in each game namespace."""
        unrelated = "type!=kubernetes.io/service-account-token,type!=helm.sh/release.v1"
        places = {survey.namespace: f"metadata.name={CLIENT_PAIR_SECRET}" for survey in surveys}
        places |= {system_namespace: unrelated} if system_namespace else {}
        return [
            each for place, fields in places.items() for each in self._optional(SECRETS, place, fields=fields) or ()
        ]

    def _optional(
        self, resource: Resource[_Shape], namespace: str | None, *, labels: str = "", fields: str = ""
    ) -> list[_Shape] | None:
        """Returns None if the credentials may not list this kind."""
        try:
            return self._client.list(resource, namespace, labels=labels, fields=fields)
        except NotInstalledError:
            return []
        except ForbiddenError:
            self.unread.add(resource.plural)
            return None


def _by_namespace(objects: list[_Shape]) -> dict[str, list[_Shape]]:
    found = defaultdict(list)
    for obj in objects:
        found[key_of(obj)[0]].append(obj)
    return found
