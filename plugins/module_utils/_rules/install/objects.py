"""The objects that the control_plane role installs: their kinds, their names and how they are marked."""

from __future__ import annotations

import base64
from typing import Final

from ..kube.objects import dig, key_of
from ..kube.resources import SECRETS, Resource
from ..kube.shapes import Object, Secret, StoredCondition, Unstructured

# Every object that the role writes, except a namespace, has this label. Its value is base, certificates or services.
PART_LABEL: Final = "muster/part"

AUTHORITY_SECRET: Final = "muster-authority"
API_TLS_SECRET: Final = "muster-allocation-api-tls"
# These names are Agones' own, because matchmakers and their charts rely on them.
SERVER_TLS_SECRET: Final = "allocator-tls"
SERVER_CA_SECRET: Final = "allocator-tls-ca"
CLIENT_CA_SECRET: Final = "allocator-client-ca"
CLIENT_PAIR_SECRET: Final = "allocator-client.default"
# These are our entries in CLIENT_CA_SECRET. Others may add their own.
OWN_ISSUER: Final = "muster.crt"
SUPPLIED_ISSUERS: Final = "muster-supplied.crt"

API_SERVICE_NAME: Final = "v1.allocation.agones.dev"


def resource_for(api_version: str, kind: str) -> Resource[Unstructured]:
    word = kind.lower()
    plural = f"{word[:-1]}ies" if word.endswith("y") else f"{word}es" if word.endswith("s") else f"{word}s"
    return Resource(api_version, kind, plural)


API_SERVICES = resource_for("apiregistration.k8s.io/v1", "APIService")
CRDS = resource_for("apiextensions.k8s.io/v1", "CustomResourceDefinition")
DEPLOYMENTS = resource_for("apps/v1", "Deployment")
SERVICES = resource_for("v1", "Service")
BUDGETS = resource_for("policy/v1", "PodDisruptionBudget")
CLUSTER_ROLES = resource_for("rbac.authorization.k8s.io/v1", "ClusterRole")
CLUSTER_ROLE_BINDINGS = resource_for("rbac.authorization.k8s.io/v1", "ClusterRoleBinding")
ROLES = resource_for("rbac.authorization.k8s.io/v1", "Role")
ROLE_BINDINGS = resource_for("rbac.authorization.k8s.io/v1", "RoleBinding")
CONFIG_MAPS = resource_for("v1", "ConfigMap")
NETWORK_POLICIES = resource_for("networking.k8s.io/v1", "NetworkPolicy")
PRIORITY_CLASSES = resource_for("scheduling.k8s.io/v1", "PriorityClass")
SERVICE_MONITORS = resource_for("monitoring.coreos.com/v1", "ServiceMonitor")
PROMETHEUS_RULES = resource_for("monitoring.coreos.com/v1", "PrometheusRule")

# The kinds that another project's CRDs define, each with that project and the setting that asks for the kind.
ADD_ON_KINDS: Final = {
    SERVICE_MONITORS: ("the Prometheus Operator", "control_plane_monitoring.service_monitors"),
    PROMETHEUS_RULES: ("the Prometheus Operator", "control_plane_monitoring.alert_rules"),
}

WEBHOOK_KINDS: Final = tuple(
    resource_for("admissionregistration.k8s.io/v1", f"{kind}WebhookConfiguration")
    for kind in ("Mutating", "Validating")
)

# Both lists are in the order in which an uninstall removes the objects.
SERVICE_KINDS: Final = (*ADD_ON_KINDS, API_SERVICES, DEPLOYMENTS, SERVICES, BUDGETS, NETWORK_POLICIES, CONFIG_MAPS)
BASE_KINDS: Final = (
    resource_for("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding"),
    resource_for("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy"),
    resource_for("flowcontrol.apiserver.k8s.io/v1", "FlowSchema"),
    PRIORITY_CLASSES,
    SECRETS,
    BUDGETS,
    ROLE_BINDINGS,
    ROLES,
    resource_for("v1", "ServiceAccount"),
    CLUSTER_ROLES,
    CLUSTER_ROLE_BINDINGS,
)


def resource_of(obj: Object) -> Resource[Unstructured]:
    return resource_for(obj["apiVersion"], obj["kind"])


def locate(obj: Object) -> tuple[Resource[Unstructured], str | None, str]:
    return resource_of(obj), obj["metadata"].get("namespace"), obj["metadata"]["name"]


def title(obj: Object) -> str:
    return f"{obj['kind']} {'/'.join(filter(None, key_of(obj)))}"


def secret_data(secret: Secret | None) -> dict[str, bytes]:
    return {name: base64.b64decode(text or "") for name, text in (dig(secret, "data") or {}).items()}


def condition(obj: Object | None, kind: str) -> StoredCondition:
    conditions: list[StoredCondition] = dig(obj, "status", "conditions") or []
    return next((each for each in conditions if each["type"] == kind), StoredCondition())
