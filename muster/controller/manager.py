"""One term as leader: fresh caches, then every controller."""

import asyncio

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEET_AUTOSCALERS
from muster.controller.autoscaling.controller import AutoscalerController
from muster.controller.cluster import Cluster
from muster.controller.fleets import FleetController
from muster.controller.grace import Grace
from muster.controller.matches.endings import MatchEndings
from muster.controller.matches.limits import LimitController
from muster.controller.metrics.fleets import autoscaler_families, fleet_families
from muster.controller.metrics.matches import MatchMetrics
from muster.controller.metrics.nodes import NodeMetrics
from muster.controller.metrics.queues import QueueMetrics
from muster.controller.metrics.servers import ServerMetrics
from muster.controller.metrics.supply import SupplyMetrics
from muster.controller.problems import Problems, set_aside_family
from muster.controller.servers import GameServerController
from muster.controller.sets import SetController
from muster.controller.settings import Settings
from muster.kube import Cache, Client
from muster.service.metrics import Metrics, from_zero


class Manager:
    def __init__(self, client: Client, settings: Settings, metrics: Metrics, grace: Grace) -> None:
        self.is_starting = False
        self._client = client
        self._settings = settings
        self._metrics = metrics
        self._grace = grace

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
                matches, supply = MatchMetrics(cluster), SupplyMetrics(cluster)
                tasks.create_task(cluster.events.run())
                MatchEndings(cluster, matches.count)
                servers, sets = GameServerController(cluster).queue, SetController(cluster, self._grace).queue
                fleets = FleetController(cluster).queue
                queues = [servers, sets, fleets, LimitController(cluster, self._grace).queue]
                for queue in queues:
                    tasks.create_task(queue.run())
                # Nothing waits for this cache, so servers are looked after even where it cannot be filled.
                autoscalers = Cache(self._client, FLEET_AUTOSCALERS)
                tasks.create_task(autoscalers.run())
                autoscaling = AutoscalerController(cluster, autoscalers, tasks).queue
                set_aside_counters = [
                    Problems(servers, cluster.servers, cluster.events).add_count,
                    Problems(sets, cluster.sets, cluster.events).add_count,
                    Problems(fleets, cluster.fleets, cluster.events).add_count,
                    Problems(autoscaling, autoscalers, cluster.events).add_count,
                ]
                with self._metrics.leading(
                    lambda: set_aside_family(set_aside_counters),
                    QueueMetrics([*queues, autoscaling]).families,
                    ServerMetrics(cluster.fleets, cluster.servers, cluster.nodes).families,
                    supply.families,
                    from_zero(supply.startups),
                    NodeMetrics(cluster).families,
                    from_zero(matches.families),
                    lambda: fleet_families(cluster.fleets),
                    lambda: autoscaler_families(autoscalers),
                ):
                    await autoscaling.run()
        finally:
            self.is_starting = False
