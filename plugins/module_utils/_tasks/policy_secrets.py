"""Private. Keeps the allocator's Role in a namespace to the Secrets that its allocation policies name."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from .._kube.client import Client
from .._kube.writes import read_and_write
from .._rules.allocation.policy_secrets import ALLOCATOR_ACCOUNT, POLICY_ROLE, reading_rules
from .._rules.install.objects import CLUSTER_ROLE_BINDINGS, ROLE_BINDINGS, ROLES, resource_of, title
from .._rules.install.policy_role import role_and_binding
from .._rules.kube.api_errors import ConflictError, NotFoundError
from .._rules.kube.objects import dig, key_of
from .._rules.kube.patches import conditional
from .._rules.kube.resources import ALLOCATION_POLICIES
from .._rules.kube.shapes import Object, Unstructured
from .results import Diff, titled_diff


def create_role(client: Client, namespace: str) -> list[Diff]:
    """For a namespace in which the installation made none. Does nothing unless Muster is the control plane."""
    if client.get(ROLES, namespace, POLICY_ROLE) and client.get(ROLE_BINDINGS, namespace, POLICY_ROLE):
        return []
    diff = []
    for account in (dig(client.get(CLUSTER_ROLE_BINDINGS, None, ALLOCATOR_ACCOUNT), "subjects") or [])[:1]:
        for obj in role_and_binding(namespace, account["namespace"]):
            # A conflict means that it exists. A namespace that does not is reported with the policy.
            with suppress(ConflictError, NotFoundError):
                client.create(resource_of(obj), namespace, obj)
                diff.append(titled_diff(title(obj), {}, obj))
    return diff


def share_secrets(
    client: Client, namespace: str, *, coming: Sequence[Object] = (), going: Sequence[Object] = ()
) -> list[Diff]:
    """Counts `coming` beside the stored policies, and leaves out those `going`. Without a Role, it does nothing."""
    diff: list[Diff] = []
    gone = set(map(key_of, going))

    def attempt(role: Unstructured | None, maybe_written: bool) -> bool:
        """Returns whether it wrote."""
        if role is None:
            return False
        staying = [each for each in client.list(ALLOCATION_POLICIES, namespace) if key_of(each) not in gone]
        before = dig(role, "rules") or []
        rules = reading_rules([*staying, *(each for each in coming if key_of(each)[0] == namespace)])
        if rules == before:
            return False
        client.patch(ROLES, namespace, POLICY_ROLE, conditional(role, {"rules": rules}))
        diff.append(titled_diff(f"Role {namespace}/{POLICY_ROLE}", {"rules": before}, {"rules": rules}))
        return True

    # Another task may have stored a policy after our list, and found the Role still right for it. So look again.
    while read_and_write(lambda: client.get(ROLES, namespace, POLICY_ROLE), attempt) and not client.dry_run:
        pass
    return diff
