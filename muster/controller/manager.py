"""One term as leader: fresh caches, then every controller."""

import asyncio

from muster.controller.cluster import Cluster
from muster.controller.fleets import FleetController
from muster.controller.gameservers import GameServerController
from muster.controller.sets import SetController
from muster.controller.settings import Settings
from muster.kube import Client


class Manager:
    def __init__(self, client: Client, settings: Settings) -> None:
        self.is_starting = False
        self._client = client
        self._settings = settings

    async def lead(self) -> None:
        self.is_starting = True
        cluster = Cluster(self._client, self._settings)
        try:
            async with asyncio.TaskGroup() as tasks:
                for cache in cluster.caches:
                    tasks.create_task(cache.run())
                for cache in cluster.caches:
                    await cache.synced.wait()
                self.is_starting = False
                tasks.create_task(cluster.events.run())
                for controller in (GameServerController(cluster), SetController(cluster), FleetController(cluster)):
                    tasks.create_task(controller.queue.run())
        finally:
            self.is_starting = False
