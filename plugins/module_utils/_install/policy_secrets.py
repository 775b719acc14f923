"""Private. Gives the allocator its Role wherever allocation policies may need one, and takes away a wider right."""

from __future__ import annotations

from typing import TypedDict

from .._kube.client import Client
from .._rules.allocation.policy_secrets import POLICY_ROLE, secret_name_of
from .._rules.install.objects import CLUSTER_ROLES, ROLE_BINDINGS, ROLES, locate, title
from .._rules.install.policy_role import role_and_binding
from .._rules.kube.objects import is_deleting, key_of
from .._rules.kube.resources import ALLOCATION_POLICIES, NAMESPACES
from .._tasks.policy_secrets import share_secrets
from .._tasks.results import Diff, Result, titled_diff
from .._tasks.runner import Module, reporting
from .apply import Installer
from .objects import everywhere

# An earlier release bound this ClusterRole, which covers every Secret, in each game namespace.
_FORMER_ROLE = "muster-allocator-secrets"


class SharingOptions(TypedDict):
    namespace: str
    game_namespaces: list[str]


class SharingResult(Result):
    shared: list[str]


def share_policy_secrets(module: Module[SharingOptions], client: Client) -> SharingResult:
    installer = Installer(client, "base", 0)
    changes: list[Diff] = []

    def report() -> SharingResult:
        diff = [titled_diff(name, *change) for name, change in installer.changes.items()] + changes
        return {
            "changed": bool(diff),
            "shared": list(dict.fromkeys(each["after_header"] for each in diff)),
            "diff": diff,
        }

    former = client.list(ROLE_BINDINGS, None, fields=f"metadata.name={_FORMER_ROLE}")
    roles = client.list(ROLES, None, fields=f"metadata.name={POLICY_ROLE}")
    policies = filter(secret_name_of, everywhere(client, ALLOCATION_POLICIES))
    others = {key_of(each)[0] for each in (*former, *roles, *policies)} - set(module.params["game_namespaces"])
    # Nothing can be created in a namespace that is being deleted.
    staying = [name for name in others if (found := client.get(NAMESPACES, None, name)) and not is_deleting(found)]
    with reporting(report):
        for namespace in sorted({*module.params["game_namespaces"], *staying}):
            installer.install(role_and_binding(namespace, module.params["namespace"]))
            changes += share_secrets(client, namespace)
        for obj in (*former, *client.list(CLUSTER_ROLES, None, fields=f"metadata.name={_FORMER_ROLE}")):
            if client.delete(*locate(obj)):
                changes.append(titled_diff(title(obj), f"{title(obj)}\n", ""))
    return report()
