"""Nodes that run each container as a process on this machine. One process is every node's kubelet.

Usage: python -m muster.sandbox.process KUBECONFIG LOG_FOLDER WORKING_FOLDER NODE...
"""

import asyncio
import logging
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import uvloop

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key, is_deleting, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import conditional, difference
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import NODES, PODS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Pod, PodStatus
from muster.kube import Cache, Client, ConflictError, WorkQueue, load_config
from muster.sandbox.ports import private_addresses
from muster.sandbox.process.pod import Machine, PodRun
from muster.sandbox.simulated import reports

_WORKERS = 8
_NODE_ADDRESSES = 250
_ENDED = ("Succeeded", "Failed")
_LOST: PodStatus = {"phase": "Failed", "message": "the nodes' process was restarted, which ended this Pod's processes"}


class Kubelets:
    def __init__(self, client: Client, machine: Machine, tasks: asyncio.TaskGroup) -> None:
        self.pods = Cache(client, PODS, fieldSelector="spec.nodeName!=")
        self.queue = WorkQueue("pod", self._reconcile, _WORKERS)
        self._client = client
        self._machine = machine
        self._tasks = tasks
        self._runs: dict[str, PodRun] = {}
        self.pods.listen(self._on_pod)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        is_gone = old and (new is None or new["metadata"]["uid"] != old["metadata"]["uid"])
        if old and is_gone and (run := self._runs.pop(old["metadata"]["uid"], None)):
            run.stop(0)
        if new and new["spec"]["nodeName"] in self._machine.node_addresses:
            self.queue.add(key_of(new))

    async def _reconcile(self, key: Key) -> None:
        if (pod := self.pods.get(key)) is None:
            return
        uid, phase = pod["metadata"]["uid"], pod["status"]["phase"]
        grace = pod["metadata"].get("deletionGracePeriodSeconds") or 0
        if uid not in self._runs and phase == "Pending" and not is_deleting(pod):
            self._runs[uid] = PodRun(pod, self._client, self._machine, lambda: self.queue.add(key))
            self._tasks.create_task(self._runs[uid].run())
        if run := self._runs.get(uid):
            if is_deleting(pod):
                run.stop(grace)
            run.limit(pod["spec"].get("activeDeadlineSeconds"))
            status = run.status(pod["status"].get("conditions", []))
        else:
            status = _LOST if phase == "Running" else {}
        if changes := difference(pod["status"], pod["status"] | status):
            await self.pods.patch(pod, conditional(pod, {"status": changes}), "status")
        # A deletion that was interrupted also leaves a Pod with no grace period, and must be requested again.
        is_ours_to_remove = grace or (is_deleting(pod) and not pod["metadata"].get("finalizers"))
        if is_ours_to_remove and (run is None or status["phase"] in _ENDED):
            await self._client.delete(PODS, pod, grace_seconds=0)


async def _serve(kubeconfig: Path, logs: Path, working_folder: Path, nodes: list[str]) -> None:
    config = load_config(kubeconfig)
    addresses = private_addresses(urlsplit(config.server).port or 0)
    machine = Machine(
        kubeconfig, logs, working_folder, dict(zip(nodes, addresses, strict=False)), deque(addresses[_NODE_ADDRESSES:])
    )
    logs.mkdir(exist_ok=True)  # noqa: ASYNC240 - nothing else runs yet
    async with Client(config, "process-nodes") as client, asyncio.TaskGroup() as tasks:
        for name, address in machine.node_addresses.items():
            with suppress(ConflictError):  # The node exists from before a restart.
                await client.create(NODES, reports.node(name, address))
        kubelets = Kubelets(client, machine, tasks)
        tasks.create_task(kubelets.pods.run())
        tasks.create_task(kubelets.queue.run())


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    uvloop.run(_serve(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:]))
