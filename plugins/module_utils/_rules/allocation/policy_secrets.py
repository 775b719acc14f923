"""The Secrets that the allocator may read: those that a namespace's allocation policies name, and no others."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from typing import Final

from ..kube.objects import dig
from ..kube.shapes import Object

ALLOCATOR_ACCOUNT: Final = "muster-allocator"
POLICY_ROLE: Final = "muster-allocator-policies"
"""The name of the Role, and of its binding, in each namespace."""


def secret_name_of(policy: Object) -> str:
    name = dig(policy, "spec", "connectionInfo", "secretName")
    return name if isinstance(name, str) else ""


def reading_rules(policies: Iterable[Object]) -> list[dict[str, list[str]]]:
    names = sorted(set(filter(None, map(secret_name_of, policies))))
    # A rule with an empty list of names would cover every Secret.
    return [{"apiGroups": [""], "resources": ["secrets"], "resourceNames": names, "verbs": ["get"]}] if names else []


def how_to_share(namespace: str, secret: str, system_namespace: str) -> str:
    role, account = f"muster-reads-{secret}", f"{system_namespace}:{ALLOCATOR_ACCOUNT}"
    commands = (
        ["role", role, "--verb=get", "--resource=secrets", f"--resource-name={secret}"],
        ["rolebinding", role, f"--role={role}", f"--serviceaccount={account}"],
    )
    by_hand = " && ".join(shlex.join(["kubectl", "-n", namespace, "create", *each]) for each in commands)
    return f"To let the allocator read it, run the playbook muster.agones.install again, or run: {by_hand}"
