"""Finds the replica of a service that leads, and takes replicas away for a while."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import LEASES
from muster.kube import Client
from muster.sandbox.faults.patience import EFFECT_SECONDS, insisting
from muster.sandbox.faults.processes import ProcessFaults


class Services:
    def __init__(self, client: Client, processes: ProcessFaults) -> None:
        self.stopped: set[str] = set()
        self._client = client
        self._processes = processes

    @asynccontextmanager
    async def killed(self, name: str, grace_seconds: float = 0) -> AsyncIterator[None]:
        self.stopped.add(name)
        await asyncio.to_thread(self._processes.stop, name, grace_seconds)
        yield
        await asyncio.to_thread(self._processes.start, name)
        self.stopped.discard(name)

    async def leader(self, service: str, other_than: str = "") -> str:
        """The running replica that holds the Lease, or an empty string if none does in time."""
        deadline = time.monotonic() + EFFECT_SECONDS
        while time.monotonic() < deadline:
            running = self._processes.running(service)
            # The role's system namespace is a setting, so look in all of them.
            leases = await insisting(lambda: self._client.list(LEASES, fieldSelector=f"metadata.name=muster-{service}"))
            for name, pid in running.items():
                if name != other_than and any(f"_{pid}_" in each["spec"].get("holderIdentity", "") for each in leases):
                    return name
            await asyncio.sleep(0.2)
        return ""
