"""Nodes that run nothing. One process stands in for every kubelet, game and sidecar.

Usage: python -m muster.sandbox.simulated KUBECONFIG NODE... [--leave NODE] [--ip-family FAMILY]
"""

import argparse
import asyncio
import ipaddress
import itertools
import logging
import time
from contextlib import suppress

import uvloop

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    Key,
    annotations_of,
    dig,
    is_controlled_by,
    is_deleting,
    key_of,
    labels_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import conditional
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    GAMESERVERS,
    NODES,
    PODS,
    Resource,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import (
    GameServer,
    Node,
    Pod,
    PodSpec,
    Unstructured,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from muster.kube import ApiError, Cache, Client, ConflictError, WorkQueue, load_config
from muster.sandbox.ip_family import IpFamily
from muster.sandbox.simulated import reports

_WORKERS = 16
_CRDS: Resource[Unstructured] = Resource(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions"
)
# IPv6 has only one loopback address, so these come from the range for documentation, which is routed nowhere.
_FIRST_NODE_ADDRESSES = ipaddress.ip_address("127.0.1.1"), ipaddress.ip_address("2001:db8::1")
_FIRST_POD_ADDRESSES = ipaddress.ip_address("127.2.0.1"), ipaddress.ip_address("2001:db8:2::1")
_POD_ADDRESSES = 65534


def _essentials(pod: Pod) -> Pod:
    spec: PodSpec = {"nodeName": pod["spec"]["nodeName"], "containers": pod["spec"]["containers"]}
    return {"metadata": pod["metadata"] | {"managedFields": []}, "spec": spec, "status": pod["status"]}


class Kubelets:
    def __init__(self, client: Client, addresses: dict[str, str], other_nodes: list[str], family: IpFamily) -> None:
        is_ours = ",".join(f"spec.nodeName!={node}" for node in ("", *other_nodes))
        self.pods = Cache(client, PODS, trim=_essentials, fieldSelector=is_ours)
        self.nodes = Cache(client, NODES)
        self.queue = WorkQueue("pod", self._reconcile, _WORKERS)
        self._client = client
        self._addresses = addresses
        self._first_pod_addresses = family.pick(*_FIRST_POD_ADDRESSES)
        self._pod_numbers = itertools.cycle(range(_POD_ADDRESSES))
        self._removed: set[str] = set()
        self.pods.listen(self._on_pod)
        self.nodes.listen(self._on_node)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if new:
            self.queue.add(key_of(new))
        elif old:
            self._removed.discard(old["metadata"]["uid"])

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if old and new and annotations_of(old) != annotations_of(new):
            for pod in self.pods:
                if pod["status"]["phase"] == "Pending":
                    self.queue.add(key_of(pod))

    async def _reconcile(self, key: Key) -> None:
        pod = self.pods.get(key)
        # The watch shows our own removal as a change first, and only then as the Pod's end.
        if pod is None or pod["metadata"]["uid"] in self._removed:
            return
        if is_deleting(pod):
            # A Pod with no grace period left is held by a finalizer, or its deletion was interrupted.
            if pod["metadata"].get("deletionGracePeriodSeconds") or not pod["metadata"].get("finalizers"):
                await self._client.delete(PODS, pod, grace_seconds=0)
                if self.pods.get(key) and not pod["metadata"].get("finalizers"):
                    self._removed.add(pod["metadata"]["uid"])
        elif pod["status"]["phase"] == "Pending":
            if pulling := reports.pulling_status(pod, self.nodes.get(("", pod["spec"]["nodeName"]))):
                # The API server stores nothing for a patch that changes nothing, so this causes no loop.
                await self.pods.patch(pod, conditional(pod, {"status": pulling}), "status")
                return
            host = self._addresses.get(pod["spec"]["nodeName"])
            number = next(self._pod_numbers)
            addresses = [str(first + number) for first in self._first_pod_addresses]
            status = reports.started_status(pod, host, addresses, time.time())
            await self.pods.patch(pod, conditional(pod, {"status": status}), "status")


class Games:
    """Each game asks to be Ready once its Pod runs."""

    def __init__(self, client: Client, pods: Cache[Pod], *, upstream: bool) -> None:
        # Watching every server puts the load on the API server that real sidecars would.
        self.servers = Cache(client, GAMESERVERS, trim=_without_spec)
        self.queue = WorkQueue("game", self._reconcile, _WORKERS)
        self._client = client
        self._pods = pods
        self._upstream = upstream
        self._running_since: dict[str, float] = {}
        self.servers.listen(lambda _old, new: self.queue.add(key_of(new)) if new else None)
        pods.listen(self._on_pod)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if new and new["status"]["phase"] == "Running":
            self._running_since.setdefault(new["metadata"]["uid"], time.monotonic())
            self.queue.add(key_of(new))
        elif old:
            self._running_since.pop(old["metadata"]["uid"], None)

    async def _reconcile(self, key: Key) -> float | None:
        server, pod = self.servers.get(key), self._pods.get(key)
        if not server or states.state_of(server) != states.SCHEDULED or is_deleting(server):
            return None
        if not pod or not is_controlled_by(pod, server) or is_deleting(pod):
            return None
        since = self._running_since.get(pod["metadata"]["uid"])
        delay = reports.behaviour_of(pod).ready_after
        if since is None or delay is None:
            return None
        if (left := since + delay - time.monotonic()) > 0:
            return left
        # Agones' sidecar writes only RequestReady, and its controller then writes Ready.
        request = conditional(server, {"status": {"state": states.REQUEST_READY}})
        await self.servers.patch(server, request if self._upstream else states.ready_patch(server))
        return None


def _without_spec(server: GameServer) -> GameServer:
    return {"metadata": server["metadata"] | {"managedFields": []}, "status": server.get("status") or {}}


async def _established_crd(client: Client) -> Unstructured:
    while True:
        with suppress(ApiError):
            crd = await client.get(_CRDS, None, "gameservers.agones.dev")
            conditions = dig(crd, "status", "conditions") or []
            if any(item["type"] == "Established" and item["status"] == "True" for item in conditions):
                return crd
        await asyncio.sleep(0.25)


async def _serve(kubeconfig: str, nodes: list[str], other_nodes: list[str], family: IpFamily) -> None:
    firsts = family.pick(*_FIRST_NODE_ADDRESSES)
    addresses = {name: [str(first + index) for first in firsts] for index, name in enumerate(nodes)}
    async with Client(load_config(kubeconfig), "simulated-nodes") as client, asyncio.TaskGroup() as tasks:
        for name, own in addresses.items():
            with suppress(ConflictError):  # The node exists from before a restart.
                await client.create(NODES, reports.node(name, *own))
        kubelets = Kubelets(client, {name: own[0] for name, own in addresses.items()}, other_nodes, family)
        tasks.create_task(kubelets.nodes.run())
        await kubelets.nodes.synced.wait()
        tasks.create_task(kubelets.pods.run())
        tasks.create_task(kubelets.queue.run())

        ours = labels_of(await _established_crd(client)).get("app.kubernetes.io/part-of") == "muster"
        games = Games(client, kubelets.pods, upstream=not ours)
        tasks.create_task(games.servers.run())
        tasks.create_task(games.queue.run())


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    parser = argparse.ArgumentParser()
    parser.add_argument("kubeconfig")
    parser.add_argument("nodes", nargs="*")
    parser.add_argument("--leave", action="append", default=[], help="a node whose Pods something else runs")
    parser.add_argument("--ip-family", type=IpFamily, default=IpFamily.IPV4)
    options = parser.parse_args()
    uvloop.run(_serve(options.kubeconfig, options.nodes, options.leave, options.ip_family))
