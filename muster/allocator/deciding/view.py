"""What every replica knows of the cluster, whether it leads or not. A takeover then costs the same at any size."""

import asyncio
import heapq
import logging
import random
import secrets
from collections.abc import Callable
from contextlib import suppress

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.choosing.candidates import Candidates
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.write import fencing_patch
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key, key_of, name_of, version_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS, NODES
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer, Node
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from muster.allocator.deciding.fleets import Fleets
from muster.kube import ApiError, Cache, Client
from muster.kube.trim import node_essentials, server_without_spec
from muster.service.runtime import running

log = logging.getLogger(__name__)

# So few servers are listed in under 0.1 s, and a list changes nothing.
_FEW_SERVERS = 100
_PROOF_SECONDS = 1.5
# A server may have changed just now, or a policy may protect it.
_SERVERS_TRIED = 5


class View:
    def __init__(self, client: Client) -> None:
        self.on_change: Callable[[str], None] = lambda _namespace: None
        """Called with a namespace in which a server may have become available."""
        self.was_filled = False
        self.being_written: set[Key] = set()
        """The writer keeps these current in `candidates`, as they will be after its write."""
        self.servers = Cache(client, GAMESERVERS, trim=server_without_spec)
        self.fleets = Fleets(client, lambda namespace: self.on_change(namespace))
        self.candidates = Candidates(nodes={}, outdated_sets=self.fleets.outdated_sets)
        self._nodes = Cache(client, NODES, trim=node_essentials)
        # Nothing waits for the Fleets, which a plain request does not need.
        self._needed = (self.servers, self._nodes)
        self._must_list, self._is_listing = asyncio.Event(), asyncio.Event()
        self.servers.listen(self._on_server)
        self._nodes.listen(self._on_node)

    async def run(self) -> None:
        async with running(*(cache.run() for cache in self.fleets.caches)):
            while True:
                async with running(*(cache.run() for cache in self._needed)):
                    await self._until_filled()
                    self.was_filled = True
                    await self._must_list.wait()
                self._must_list.clear()
                for cache in self._needed:
                    cache.synced.clear()
                self._is_listing.set()

    async def make_current(self, extra_seconds: float = 0) -> None:
        """Returns once every change of a server that was stored before this call is in the view.

        `extra_seconds` is an allowance for a slow API server, on which a list of many pages would take far longer.
        """
        await self._until_filled()
        if self.servers.size > _FEW_SERVERS:
            if await self._is_proven_current(_PROOF_SECONDS + extra_seconds):
                return
            log.info("listing the servers again, since no write could show that their watch is current")
        self._is_listing.clear()
        self._must_list.set()
        await self._is_listing.wait()
        await self._until_filled()

    async def _until_filled(self) -> None:
        for cache in self._needed:
            await cache.synced.wait()

    async def _is_proven_current(self, seconds: float) -> bool:
        """A watch keeps its order, so once it shows a write of ours, it has shown everything before that write.

        A read cannot prove this: its version counts other kinds of object too, which this watch never reaches.
        """
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for server in heapq.nsmallest(_SERVERS_TRIED, self.servers, key=_idle_first):
                    if any(cache.may_be_ahead for cache in self._needed):
                        break
                    with suppress(ApiError):
                        seen = self.servers.position
                        written = await self.servers.patch(server, fencing_patch(server, secrets.token_hex(4)))
                        await self.servers.reach(version_of(written))
                        # Versions go back only if etcd was restored.
                        return version_of(written) > seen
        return False

    def _on_server(self, old: GameServer | None, new: GameServer | None) -> None:
        if (server := new or old) and (key := key_of(server)) not in self.being_written:
            self.candidates.update(key, new)
        if new:
            self.on_change(key_of(new)[0])

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if node := new or old:
            self.candidates.update_node(name_of(node), new)


def _idle_first(server: GameServer) -> tuple[bool, float]:
    return states.state_of(server) != states.READY, random.random()
