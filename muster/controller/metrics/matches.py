"""Counts ended matches by their reason."""

import time
from collections import Counter
from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, Metric

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.match_endings import (
    Ending,
)
from muster.controller.cluster import Cluster
from muster.controller.metrics.groups import GROUP, group_of
from muster.service.metrics import LONGEST_SCRAPE_INTERVAL


class MatchMetrics:
    def __init__(self, cluster: Cluster, clock: Callable[[], float] = time.monotonic) -> None:
        self._cluster = cluster
        self._clock = clock
        self._scraped_at = clock()
        self._ended: dict[Key, Counter[Ending]] = {}

    def count(self, server: GameServer, ending: Ending) -> None:
        if (group := group_of(server, self._cluster.fleets)) not in self._ended:
            # If nobody scrapes, the last counts of deleted Fleets would pile up.
            if self._clock() - self._scraped_at > LONGEST_SCRAPE_INTERVAL:
                self._keep_only(self._groups())
            self._ended[group] = Counter()
        self._ended[group][ending] += 1

    def _groups(self) -> set[Key]:
        fleets = self._cluster.fleets
        return {*map(key_of, fleets), *(group_of(server, fleets) for server in self._cluster.servers)}

    def _keep_only(self, groups: set[Key]) -> None:
        self._ended = {group: counts for group, counts in self._ended.items() if group in groups}

    def families(self) -> Iterator[Metric]:
        ended = CounterMetricFamily("muster_matches_ended_total", "Matches that have ended.", labels=[*GROUP, "reason"])
        groups = self._groups()
        # A Fleet may be gone as soon as its last match has ended, so it is reported once more.
        for group in groups | self._ended.keys():
            counts = self._ended.get(group, Counter())
            for ending in Ending:
                ended.add_metric([*group, ending.value], counts[ending])
        self._keep_only(groups)
        self._scraped_at = self._clock()
        yield ended
