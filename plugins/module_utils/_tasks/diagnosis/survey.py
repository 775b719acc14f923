"""Private. Reads what a diagnosis needs. What the credentials may not read is noted, never taken for healthy."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from typing import TypeVar

from ..._kube.client import Client
from ..._rules import names
from ..._rules.allocation.policy_secrets import ALLOCATOR_ACCOUNT, secret_name_of
from ..._rules.diagnosis.control_planes import MUSTER, ControlPlane, identify
from ..._rules.diagnosis.findings import Survey
from ..._rules.diagnosis.policies import PolicySecret
from ..._rules.install.objects import CLIENT_PAIR_SECRET, CRDS, DEPLOYMENTS, resource_for
from ..._rules.kube.api_errors import ForbiddenError, NotInstalledError
from ..._rules.kube.objects import dig, key_of, name_of
from ..._rules.kube.resources import (
    ALLOCATION_POLICIES,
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
_REVIEWS = resource_for("authorization.k8s.io/v1", "LocalSubjectAccessReview")
_SECRET_NAME = re.compile("[a-z0-9.-]+")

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

    def policy_secrets(self, only: str | None, plane: ControlPlane) -> list[PolicySecret]:
        """Covers the policies that send to another cluster, with the client certificate in a Secret."""
        return [
            PolicySecret(
                policy,
                self._optional(SECRETS, key_of(policy)[0], fields=f"metadata.name={name}")
                if _SECRET_NAME.fullmatch(name)
                else [],
                self._is_shared(key_of(policy)[0], name, plane),
            )
            for policy in self._optional(ALLOCATION_POLICIES, only) or ()
            if (name := secret_name_of(policy)) and dig(policy, "spec", "connectionInfo", "allocationEndpoints")
        ]

    def _is_shared(self, namespace: str, secret: str, plane: ControlPlane) -> bool | None:
        """Asks the API server, since the right may come from any Role. A review stores nothing."""
        if plane.name != MUSTER or not plane.namespace:
            return None
        spec = {
            "user": f"system:serviceaccount:{plane.namespace}:{ALLOCATOR_ACCOUNT}",
            "groups": ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{plane.namespace}"],
            "resourceAttributes": {"namespace": namespace, "verb": "get", "resource": "secrets", "name": secret},
        }
        try:
            review = self._client.create(_REVIEWS, namespace, {"metadata": {"namespace": namespace}, "spec": spec})
        except ForbiddenError:
            self.unread.add(f"the allocator's rights (create {_REVIEWS.plural})")
            return None
        return bool(review["status"]["allowed"])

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
