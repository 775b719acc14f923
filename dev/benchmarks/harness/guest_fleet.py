"""The benchmark's fleet on someone's running cluster, where a match need not be the benchmark's own."""

import asyncio
import secrets
import time
from collections.abc import Collection

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import is_in_use
from benchmarks.harness.fleet import NAMESPACE, Fleet
from benchmarks.harness.model import BenchmarkError
from muster.kube import Client

_REMOVAL_SECONDS = 600


class GuestFleet(Fleet):
    def __init__(self, client: Client, replicas: int) -> None:
        super().__init__(client, replicas, name=f"muster-benchmark-{secrets.token_hex(4)}")
        # Without labels, the fleet's servers match no other matchmaker's selectors.
        del self._manifest["spec"]["template"]["metadata"]

    async def matches(self, received: Collection[str]) -> list[GameServer]:
        matches = await super().matches(received)
        if strangers := set(map(name_of, matches)).difference(received):
            raise BenchmarkError(f"{min(strangers)} is Allocated and was in no reply, so it may have players")
        return matches

    async def remove(self) -> None:
        """Agones ends a deleted Fleet's matches, so it is deleted only once it is empty."""
        if not (fleet := await self._client.find(FLEETS, NAMESPACE, self.name)):
            return
        await self._client.patch(FLEETS, fleet, {"spec": {"replicas": 0}})
        deadline = time.monotonic() + _REMOVAL_SECONDS
        while left := await self.servers():
            if any(map(is_in_use, left)) or time.monotonic() > deadline:
                raise BenchmarkError(f"the fleet {self.name} is left at 0 replicas: it still has servers or matches")
            await asyncio.sleep(2)
        await self._client.delete(FLEETS, fleet)
