"""Private. The work of the allocation_policy module."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from .._kube.client import Client
from .._rules.allocation.policy_secrets import secret_name_of
from .._rules.errors import InvalidError, MusterError
from .._rules.fields import INT64_MAX
from .._rules.kube.api_errors import ForbiddenError
from .._rules.kube.objects import key_of
from .._rules.kube.resources import ALLOCATION_POLICIES
from .._rules.kube.shapes import AllocationPolicy, Object
from .._rules.manifests.connection_info import ConnectionOptions, connection_from
from .manifests.present_absent import Applied, StateOptions, apply_all, delete_all
from .manifests.reading import read_manifests
from .policy_secrets import create_role, share_secrets
from .results import Diff, Result
from .runner import Module, require_range
from .waiting import deadline_from


class PolicyOptions(StateOptions):
    priority: int | None
    weight: int | None
    connection_info: ConnectionOptions | None


class PresentPolicies(Result):
    allocation_policy: AllocationPolicy
    allocation_policies: list[AllocationPolicy]


def manage_policies(module: Module[PolicyOptions], client: Client) -> Result:
    params = module.params
    require_range(params, "priority", 0, 2**31 - 1)
    require_range(params, "weight", 0, INT64_MAX)
    deadline = deadline_from(params, client)
    spec: dict[str, object] = {"priority": params["priority"], "weight": params["weight"]}
    if params["connection_info"] is not None:
        spec["connectionInfo"] = connection_from(params["connection_info"])
    manifests = read_manifests(params, ALLOCATION_POLICIES, client.default_namespace, module.warn, spec)
    if params["state"] == "absent":
        deleted = delete_all(client, ALLOCATION_POLICIES, manifests, deadline, module.warn)
        return _with_diff(deleted, _share(module.warn, client, manifests, going=manifests))
    store = partial(apply_all, module, client, ALLOCATION_POLICIES, manifests, lambda _stored, content: content)
    applied, shared = store_policies(client, manifests, store, module.warn)
    policies = applied.shown
    result: PresentPolicies = {
        **_with_diff(applied.result, shared),
        "allocation_policy": policies[0],
        "allocation_policies": policies,
    }
    return result


def store_policies(
    client: Client,
    manifests: Sequence[Object],
    store: Callable[[], Applied[AllocationPolicy]],
    warn: Callable[[str], None],
) -> tuple[Applied[AllocationPolicy], list[Diff]]:
    """Calls `store`, and also returns the changes to the allocator's rights."""
    # The right comes before the policy, so that no allocation meets a policy whose Secret it may not read.
    shared = [] if client.dry_run else _share(warn, client, manifests, coming=manifests)
    try:
        applied = store()
    except (InvalidError, MusterError):
        if shared:
            _share(warn, client, manifests)
        raise
    unstored = applied.objects if client.dry_run else []
    return applied, shared + _share(warn, client, manifests, coming=unstored, going=unstored)


def _share(
    warn: Callable[[str], None],
    client: Client,
    manifests: Sequence[Object],
    *,
    coming: Sequence[Object] = (),
    going: Sequence[Object] = (),
) -> list[Diff]:
    """Credentials that may write policies but not Roles still store the policy, and are told what is left to do."""
    diff = []
    for namespace in sorted({key_of(each)[0] for each in manifests}):
        needed = sorted({secret_name_of(each) for each in coming if key_of(each)[0] == namespace} - {""})
        try:
            if needed:
                diff += create_role(client, namespace)
            diff += share_secrets(client, namespace, coming=coming, going=going)
        except ForbiddenError as error:
            if needed:
                warn(
                    f"These credentials cannot let Muster's allocator read Secret {', '.join(needed)} in namespace "
                    f"{namespace}. If it may not yet, run muster.agones.install again, or the command that "
                    f"muster.agones.doctor prints. Agones' allocator needs neither. {error}"
                )
    return diff


def _with_diff(result: Result, more: list[Diff]) -> Result:
    diff = result.get("diff", [])
    return {"changed": result["changed"] or bool(more), "diff": (diff if isinstance(diff, list) else [diff]) + more}
