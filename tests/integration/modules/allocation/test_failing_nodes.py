"""Which servers the module offers when their nodes fail, or are tainted."""

import random

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import parse_request
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import ForbiddenError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import annotations_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS, NODES, PODS
from ansible_collections.muster.agones.plugins.module_utils._rules.names import TOLERATIONS_ANNOTATION
from ansible_collections.muster.agones.plugins.module_utils._tasks.allocation.candidates import read_candidates
from ansible_collections.muster.agones.plugins.module_utils._tasks.allocation.direct import (
    DirectAllocator,
    ShortageError,
)
from ansible_collections.muster.agones.plugins.module_utils._tasks.allocation.stock import Stock
from tests.support.clusters.api import Api
from tests.support.clusters.nodes import fleet_on, private_nodes


class UnderAgones(Api):
    """It sees the servers as they were before their node was tainted, so none has Muster's copy of its tolerations."""

    servers = ()
    forbidden = None

    def pages(self, resource, *arguments, **options):
        self.check(resource)
        return [self.servers] if resource is GAMESERVERS else super().pages(resource, *arguments, **options)

    def get(self, resource, *arguments):
        self.check(resource)
        return super().get(resource, *arguments)

    def check(self, resource):
        if resource is self.forbidden:
            raise ForbiddenError(403, "forbidden")


@pytest.mark.parametrize("single_reads", [0, 20])
def test_a_taint_excludes_a_server_unless_its_pod_tolerates_it(api, sandbox, namespace, monkeypatch, single_reads):
    monkeypatch.setattr(f"{read_candidates.__module__}._MAX_SINGLE_READS", single_reads)
    client, request = UnderAgones(sandbox.kubeconfig), parse_request({}, namespace)

    def offered(forbidden):
        client.forbidden = forbidden
        return set(map(name_of, read_candidates(client, request).ranked(request, random.Random(0))))

    with private_nodes(api, namespace, 1) as (node,):
        client.servers = fleet_on(api, namespace, [node], [2])
        assert not any(TOLERATIONS_ANNOTATION in annotations_of(each) for each in client.servers)
        tolerant, other = map(name_of, client.servers)
        tolerations = [*api.get(PODS, namespace, tolerant)["spec"]["tolerations"], {"key": "gpu", "operator": "Exists"}]
        api.patch(PODS, namespace, tolerant, {"spec": {"tolerations": tolerations}})
        taints = [*api.get(NODES, None, node)["spec"]["taints"], {"key": "gpu", "effect": "NoSchedule"}]
        api.patch(NODES, None, node, {"spec": {"taints": taints}})
        assert [offered(each) for each in (None, PODS, NODES)] == [{tolerant}, set(), {tolerant, other}]


def test_a_node_that_fails_during_a_task_gets_none_of_its_later_matches(api, sandbox, namespace, monkeypatch):
    class FailingAfterOneWrite(Api):
        def patch(self, *arguments, **options):
            written = super().patch(*arguments, **options)
            taints = [*api.get(NODES, None, node)["spec"]["taints"][:1], {"key": "gpu", "effect": "NoSchedule"}]
            api.patch(NODES, None, node, {"spec": {"taints": taints}})
            return written

    monkeypatch.setattr(f"{Stock.__module__}.NODE_TRUST_SECONDS", 0)
    request = parse_request({"requestId": "pair"}, namespace)
    allocator = DirectAllocator(FailingAfterOneWrite(sandbox.kubeconfig), request, pytest.fail, shared_id=False)
    with private_nodes(api, namespace, 1) as (node,):
        fleet_on(api, namespace, [node], [2])
        with pytest.raises(ShortageError, match="only 1 of 2"):
            allocator.allocate(2)
