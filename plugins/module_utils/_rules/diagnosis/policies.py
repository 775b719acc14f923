"""Which allocation policies name a Secret that the allocator cannot use."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..allocation.policy_secrets import how_to_share, secret_name_of
from ..kube.objects import key_of
from ..kube.shapes import AllocationPolicy, Secret
from .findings import ERROR, Finding


@dataclass(frozen=True)
class PolicySecret:
    policy: AllocationPolicy
    found: list[Secret] | None
    """The Secret that it names, if that exists. None if Secrets could not be read."""
    is_shared: bool | None
    """Whether Muster's allocator may read it. None where that cannot be told."""


def diagnose_policy(surveyed: PolicySecret, system_namespace: str) -> Iterator[Finding]:
    namespace, name = key_of(surveyed.policy)
    subject, secret = f"GameServerAllocationPolicy {namespace}/{name}", secret_name_of(surveyed.policy)
    if surveyed.found == []:
        problem = f"its Secret {secret} does not exist, so no allocation reaches its cluster"
        yield Finding("policy_secrets", ERROR, subject, problem, "Create the Secret, or correct secretName.")
    if surveyed.is_shared is False:
        problem = f"the allocator may not read its Secret {secret}, so no allocation reaches its cluster"
        yield Finding("policy_secrets", ERROR, subject, problem, how_to_share(namespace, secret, system_namespace))
