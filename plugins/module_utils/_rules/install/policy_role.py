"""The Role and RoleBinding through which the allocator reads the Secrets of one namespace's allocation policies."""

from __future__ import annotations

from typing import cast

from ..allocation.policy_secrets import ALLOCATOR_ACCOUNT, POLICY_ROLE
from ..kube.shapes import Unstructured
from .objects import PART_LABEL, ROLE_BINDINGS, ROLES


def role_and_binding(namespace: str, system_namespace: str) -> list[Unstructured]:
    """The Role comes without rules, so that applying it leaves alone those that the policies need."""
    labels = {"app.kubernetes.io/part-of": "muster", PART_LABEL: "base"}
    metadata = {"name": POLICY_ROLE, "namespace": namespace, "labels": labels}
    binding = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": ROLES.kind, "name": POLICY_ROLE},
        "subjects": [{"kind": "ServiceAccount", "name": ALLOCATOR_ACCOUNT, "namespace": system_namespace}],
    }
    return [
        cast("Unstructured", {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, **fields})
        for kind, fields in ((ROLES, {}), (ROLE_BINDINGS, binding))
    ]
