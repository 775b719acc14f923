"""Private. Reads what a diagnosis needs. What the credentials may not read is noted, never taken for healthy."""

from __future__ import annotations

import re
import time
from collections import defaultdict
from typing import TypeVar

from ..._kube.client import Client
from ..._rules import names
from ..._rules.allocation.policy_secrets import ALLOCATOR_ACCOUNT, secret_name_of
from ..._rules.autoscaling.autoscalers import fleet_name_of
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
from ..._rules.kube.shapes import Lease, Object, Secret, Unstructured
from ..._rules.servers.states import BROKEN, PENDING, state_of

_QUOTAS: Resource[Unstructured] = Resource("v1", "ResourceQuota", "resourcequotas")
_REVIEWS = resource_for("authorization.k8s.io/v1", "LocalSubjectAccessReview")
_SECRET_NAME = re.compile("[a-z0-9.-]+")

_Shape = TypeVar("_Shape", bound=Object)


class Surveyor:
    """With `is_frugal`, it reads a namespace's Pods and their warnings only if some server is slow or has failed."""

    def __init__(self, client: Client, *, is_frugal: bool = False) -> None:
        self._client = client
        self._is_frugal = is_frugal
        self._crds: list[Unstructured] | None = None
        self.unread: set[str] = set()

    def control_plane(self) -> ControlPlane:
        # The CRD is large, so it is read only once.
        crds = self._crds = self._crds or self._optional(CRDS, None, fields="metadata.name=gameservers.agones.dev")
        leases = self._optional(LEASES, None, fields=f"metadata.name={names.CONTROLLER_LEASE}")
        deployments = self._optional(DEPLOYMENTS, None, fields="metadata.name=agones-controller")
        return identify(crds[0] if crds else None, leases, deployments, time.time())

    def allocator_leases(self, plane: ControlPlane) -> list[Lease]:
        if plane.name != MUSTER or not plane.namespace:
            return []
        return self._optional(LEASES, plane.namespace, fields=f"metadata.name={names.ALLOCATOR_LEASE}") or []

    def namespaces(self, only: str | None, fleet: str | None = None) -> list[Survey]:
        """Surveys each namespace with a Fleet, set, server or autoscaler. Fails if the first three cannot be read."""
        named, members = (f"metadata.name={fleet}", f"{names.FLEET_LABEL}={fleet}") if fleet else ("", "")
        fleets = _by_namespace(self._client.list(FLEETS, only, fields=named))
        sets = _by_namespace(self._client.list(GAMESERVER_SETS, only, labels=members))
        servers = _by_namespace(self._client.list(GAMESERVERS, only, labels=members))
        scalers = self._optional(FLEET_AUTOSCALERS, only) or []
        autoscalers = _by_namespace([each for each in scalers if fleet in (None, fleet_name_of(each))])
        # Nodes are read after the servers, so that a new node is never taken for one that is gone.
        nodes = self._optional(NODES, None) if servers else None
        by_name = None if nodes is None else {name_of(node): node for node in nodes}
        surveys = [
            Survey(
                namespace, fleets[namespace], sets[namespace], servers[namespace], autoscalers[namespace], nodes=by_name
            )
            for namespace in sorted({*fleets, *sets, *servers, *autoscalers})
        ]
        for survey in surveys:
            self._add_causes(survey, of_one_fleet=bool(fleet))
        return surveys

    def _add_causes(self, survey: Survey, *, of_one_fleet: bool) -> None:
        namespace = survey.namespace
        if not self._is_frugal or any(state_of(each) in PENDING | BROKEN for each in survey.servers):
            survey.pods = self._optional(PODS, namespace, labels=f"{names.ROLE_LABEL}=gameserver")
            survey.events = (
                self._optional(EVENTS, namespace, fields="type=Warning,involvedObject.kind=GameServer") or []
            )
        if survey.pods and of_one_fleet:
            own = set(map(name_of, survey.servers))
            survey.pods = [pod for pod in survey.pods if name_of(pod) in own]
        for reason in (names.WRITE_REFUSED_EVENT, names.ALLOCATION_REFUSED_EVENT):
            survey.refusals += self._optional(EVENTS, namespace, fields=f"reason={reason}") or ()
        survey.quotas = self._optional(_QUOTAS, namespace) or []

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
