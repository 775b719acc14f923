"""Private. The work of the allocation_policy module."""

from __future__ import annotations

from .._kube.client import Client
from .._rules.fields import INT64_MAX
from .._rules.kube.resources import ALLOCATION_POLICIES
from .._rules.kube.shapes import AllocationPolicy
from .._rules.manifests.connection_info import ConnectionOptions, connection_from
from .manifests.present_absent import StateOptions, apply_all, delete_all
from .manifests.reading import read_manifests
from .results import Result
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
        return delete_all(client, ALLOCATION_POLICIES, manifests, deadline)
    applied = apply_all(module, client, ALLOCATION_POLICIES, manifests, lambda _, content: content)
    policies = applied.shown
    result: PresentPolicies = {**applied.result, "allocation_policy": policies[0], "allocation_policies": policies}
    return result
