"""The example fleet, at a benchmark's size."""

import asyncio
import time
from collections.abc import Collection
from pathlib import Path
from typing import Unpack

import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules.kube import shapes
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.names import FLEET_LABEL
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import (
    ALLOCATED,
    ready_patch,
    state_of,
)
from benchmarks.harness.load import for_each
from benchmarks.harness.model import BenchmarkError
from muster.kube import Client

NAMESPACE = "default"

_MANIFEST = Path(__file__).parents[3] / "examples/fleet.yml"
_STALL_SECONDS = 60
_POLL_SECONDS = 0.1


class Fleet:
    def __init__(
        self,
        client: Client,
        replicas: int,
        *,
        name: str = "",
        packed: bool = True,
        **server_spec: Unpack[shapes.GameServerSpec],
    ) -> None:
        self._client = client
        self._manifest: shapes.Fleet = yaml.safe_load(_MANIFEST.read_text())
        self._manifest["metadata"]["namespace"] = NAMESPACE
        self._manifest["spec"]["replicas"] = self.replicas = replicas
        self._manifest["spec"]["scheduling"] = "Packed" if packed else "Distributed"
        self._manifest["spec"]["template"]["spec"] |= server_spec
        self._manifest["metadata"]["name"] = self.name = name or name_of(self._manifest)

    @property
    def pod_spec(self) -> shapes.PodSpec:
        return self._manifest["spec"]["template"]["spec"]["template"]["spec"]

    async def create(self) -> float:
        """Create the fleet, and return the seconds until every server was Ready."""
        began = time.perf_counter()
        await self._client.create(FLEETS, self._manifest)
        await self.wait_for("readyReplicas", self.replicas)
        return time.perf_counter() - began

    async def resize(self, replicas: int) -> None:
        self.replicas = replicas
        await self._client.patch(FLEETS, self._manifest, {"spec": {"replicas": replicas}})
        await self.wait_for("readyReplicas", replicas)

    async def servers(self) -> list[shapes.GameServer]:
        return await self._client.list(GAMESERVERS, NAMESPACE, labelSelector=f"{FLEET_LABEL}={self.name}")

    async def matches(self, _received: Collection[str]) -> list[shapes.GameServer]:
        """In a sandbox, every match is the benchmark's own."""
        return [server for server in await self.servers() if state_of(server) == ALLOCATED]

    async def end_matches(self, clients: int, received: Collection[str] = ()) -> set[str]:
        """Make the Allocated servers Ready again, as their games would, and return their names."""
        allocated = await self.matches(received)
        await self.wait_for("allocatedReplicas", len(allocated))
        await for_each(allocated, lambda server: self._client.patch(GAMESERVERS, server, ready_patch(server)), clients)
        await self.wait_for("readyReplicas", self.replicas)
        return {name_of(server) for server in allocated}

    async def wait_for(self, field: str, wanted: int) -> None:
        last, changed = None, time.monotonic()
        while (count := dig(await self._client.get(FLEETS, NAMESPACE, self.name), "status", field) or 0) != wanted:
            if count != last:
                last, changed = count, time.monotonic()
            if time.monotonic() - changed > _STALL_SECONDS:
                raise BenchmarkError(f"the fleet's {field} stayed at {count} of {wanted} for {_STALL_SECONDS} s")
            await asyncio.sleep(_POLL_SECONDS)
