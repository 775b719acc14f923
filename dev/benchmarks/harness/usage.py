"""CPU and memory of the sandbox's processes."""

import asyncio
import os
import time
from pathlib import Path

import psutil

from benchmarks.harness.model import BenchmarkError
from muster.sandbox.state import Folder

CLIENTS = "benchmark clients"

_QUIET_CORES = 0.25
_SAMPLE_SECONDS = 0.5
_SETTLE_SECONDS = 120
_UNSEEN_SETTLE_SECONDS = 10


def sandbox() -> Folder:
    return Folder(Path(os.environ["MUSTER_SANDBOX"]))


class Usage:
    def __init__(self, *, in_sandbox: bool = True) -> None:
        """Follow the processes that run now. Outside a sandbox, only the benchmark's own can be seen."""
        self._in_sandbox = in_sandbox
        groups = (sandbox().cluster, sandbox().services) if in_sandbox else ()
        self._processes = {
            name: psutil.Process(pid) for group in groups for name in group.names() if (pid := group.pid(name))
        } | {CLIENTS: psutil.Process()}

    def cpu_seconds(self) -> dict[str, float]:
        """That of process nodes includes the sidecars and games that have ended."""
        try:
            return {name: sum(process.cpu_times()[:4]) for name, process in self._processes.items()}
        except psutil.NoSuchProcess as error:
            name = next(name for name, process in self._processes.items() if process.pid == error.pid)
            raise BenchmarkError(f"{name} has stopped; set MUSTER_SANDBOX_LOGS to keep its log") from None

    def cpu_seconds_since(self, before: dict[str, float]) -> dict[str, float]:
        return {name: seconds - before[name] for name, seconds in self.cpu_seconds().items()}

    def resident_mib(self) -> dict[str, float]:
        return {name: process.memory_info().rss / 2**20 for name, process in self._processes.items()}

    async def settle(self) -> None:
        """Wait until the cluster has worked off what came before."""
        if not self._in_sandbox:
            await asyncio.sleep(_UNSEEN_SETTLE_SECONDS)
        deadline = time.monotonic() + _SETTLE_SECONDS
        while time.monotonic() < deadline:
            before = self.cpu_seconds()
            await asyncio.sleep(_SAMPLE_SECONDS)
            if sum(self.cpu_seconds_since(before).values()) < _QUIET_CORES * _SAMPLE_SECONDS:
                return
        raise BenchmarkError(f"the cluster was still busy after {_SETTLE_SECONDS} s without load")
