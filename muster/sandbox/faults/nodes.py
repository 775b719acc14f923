"""Failures of nodes that have no real kubelet. Each is a block, after which the node is as it was."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key, is_deleting, key_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import NODES, PODS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Node
from muster.kube import ApiError, Client, ConflictError, NotFoundError
from muster.sandbox.faults.patience import insisting
from muster.service.runtime import running

_OTHER_ADDRESS = "127.0.9.99"
_EVICTION_SECONDS = 2


@dataclass
class Drain:
    evicted: set[Key] = field(default_factory=set)
    protected: set[Key] = field(default_factory=set)
    """The Pods whose eviction was refused, and never allowed later."""


class NodeFaults:
    def __init__(self, client: Client) -> None:
        self._client = client

    @asynccontextmanager
    async def unreachable(self, name: str) -> AsyncIterator[None]:
        """Writes what Kubernetes' node controller would, since a sandbox with simulated nodes does not run it."""
        node = await self._read(name)
        await self._set_status(node, {"conditions": [{"type": "Ready", "status": "Unknown"}]})
        await self._set_taints(node, [{"key": "node.kubernetes.io/unreachable", "effect": "NoSchedule"}])
        yield
        await self._set_status(node, {"conditions": node["status"]["conditions"]})
        await self._set_taints(node, node["spec"].get("taints"))

    @asynccontextmanager
    async def drained(self, name: str) -> AsyncIterator[Drain]:
        """Does what `kubectl drain` does, which knows nothing of matches: cordon, and keep asking to evict each Pod."""
        node, drain = await self._read(name), Drain()

        async def keep_evicting() -> None:
            while True:
                await asyncio.sleep(_EVICTION_SECONDS)
                await self._evict_all(name, drain)

        await insisting(lambda: self._client.patch(NODES, node, {"spec": {"unschedulable": True}}))
        await self._evict_all(name, drain)
        async with running(keep_evicting()):
            yield drain
        as_it_was = {"spec": {"unschedulable": node["spec"].get("unschedulable")}}
        await insisting(lambda: self._client.patch(NODES, node, as_it_was))

    async def _evict_all(self, node: str, drain: Drain) -> None:
        for pod in await insisting(lambda: self._client.list(PODS, fieldSelector=f"spec.nodeName={node}")):
            if is_deleting(pod):
                continue
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(pod)}}
            try:
                await self._client.request("POST", PODS.path(*key_of(pod), "eviction"), eviction)
            except ApiError as error:
                if error.status == HTTPStatus.TOO_MANY_REQUESTS:
                    drain.protected.add(key_of(pod))
            else:
                drain.evicted.add(key_of(pod))
                drain.protected.discard(key_of(pod))

    @asynccontextmanager
    async def at_another_address(self, name: str) -> AsyncIterator[None]:
        node = await self._read(name)
        await self._set_status(node, {"addresses": [{"type": "InternalIP", "address": _OTHER_ADDRESS}]})
        yield
        await self._set_status(node, {"addresses": node["status"]["addresses"]})

    @asynccontextmanager
    async def deleted(self, name: str) -> AsyncIterator[None]:
        """Kubernetes deletes the Pods of a node that has been gone for 40 s, so the block must be shorter."""
        node = await self._read(name)
        again = node | {"metadata": {"name": name_of(node), "labels": node["metadata"]["labels"]}}

        # A call whose reply was lost is made again, and then finds its work done.
        async def delete() -> None:
            with suppress(NotFoundError):
                await self._client.delete(NODES, node)

        async def create() -> None:
            with suppress(ConflictError):
                await self._client.create(NODES, again)

        await insisting(delete)
        yield
        await insisting(create)

    async def _read(self, name: str) -> Node:
        return await insisting(lambda: self._client.get(NODES, None, name))

    async def _set_status(self, node: Node, status: Mapping[str, object]) -> None:
        await insisting(lambda: self._client.patch(NODES, node, {"status": status}, "status"))

    async def _set_taints(self, node: Node, taints: object) -> None:
        await insisting(lambda: self._client.patch(NODES, node, {"spec": {"taints": taints}}))
