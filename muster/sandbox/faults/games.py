"""Failures of games. On process nodes they are real signals, and on simulated ones a kubelet's report."""

import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import key_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import PODS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer, Pod
from muster.kube import Client
from muster.sandbox.faults.request import FaultError
from muster.sandbox.simulated import reports
from muster.sandbox.state import Folder


class GameFaults:
    def __init__(self, client: Client, sandbox: Folder) -> None:
        self._client = client
        self._sandbox = sandbox

    async def crash(self, server: GameServer) -> None:
        pod = await self._client.get(PODS, *key_of(server))
        container = server["spec"]["container"]
        if (state := self._sandbox.load()) and state.nodes == "simulated":
            await self._client.patch(PODS, pod, {"status": reports.killed_status(pod, container)}, "status")
        elif games := self._processes([pod], container):
            _signal(games, signal.SIGKILL)
        else:
            raise FaultError(f"the game of {name_of(server)} is not running.")

    @asynccontextmanager
    async def frozen_on(self, node: str) -> AsyncIterator[None]:
        """Nothing on the node answers, as if it had lost its network."""
        processes = self._processes(await self._client.list(PODS, fieldSelector=f"spec.nodeName={node}"))
        _signal(processes, signal.SIGSTOP)
        try:
            yield
        finally:
            _signal(processes, signal.SIGCONT)

    def _processes(self, pods: list[Pod], container: str = "") -> list[psutil.Process]:
        """The first process of each container, which is known by the log that it writes to."""
        logs = tuple(f"{'_'.join(key_of(pod))}_{container and container + '.log'}" for pod in pods)
        found = []
        for process in psutil.Process(nodes).children() if (nodes := self._sandbox.cluster.pid("nodes")) else ():
            with suppress(OSError):
                if Path(f"/proc/{process.pid}/fd/1").readlink().name.startswith(logs):
                    found.append(process)
        return found


def _signal(processes: list[psutil.Process], number: int) -> None:
    for process in processes:
        # A container is a process group. is_running also knows if the id has passed to another process.
        with suppress(ProcessLookupError):
            if process.is_running():
                os.killpg(process.pid, number)
