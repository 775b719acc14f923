"""Failures of simulated nodes. Each is a block, after which the node is as it was."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import NODES
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Node
from chaos.patience import insisting
from muster.kube import Client, ConflictError, NotFoundError

_OTHER_ADDRESS = "127.0.9.99"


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
