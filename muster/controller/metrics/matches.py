"""Counts ended matches by their reason, from the changes that the controller sees anyway."""

import time
from collections import Counter
from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, Metric

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key, is_controlled_by, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer, Pod
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.match_endings import (
    Ending,
    ending_of,
    has_just_ended,
    is_in_match,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from muster.controller.cluster import Cluster
from muster.controller.metrics.groups import GROUP, group_of
from muster.service.metrics import LONGEST_SCRAPE_INTERVAL


class MatchMetrics:
    """Create it before any controller acts, so that it finds the matches that ended while nobody led."""

    def __init__(self, cluster: Cluster, clock: Callable[[], float] = time.monotonic) -> None:
        self._cluster = cluster
        self._clock = clock
        self._scraped_at = clock()
        self._ended: dict[Key, Counter[Ending]] = {}
        self._gone_pods: dict[Key, Pod] = {}
        """The last sight of each Pod that has gone while its server still counts as in a match."""
        for server in cluster.servers:
            if has_just_ended(server, cluster.pod_of(server)):
                self._count(server, server)
        cluster.pods.listen(self._on_pod)
        cluster.servers.listen(self._on_server)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old and not new:
            server = self._cluster.servers.get(key_of(old))
            if server and is_in_match(server) and is_controlled_by(old, server):
                self._gone_pods[key_of(old)] = old

    def _on_server(self, old: GameServer | None, new: GameServer | None) -> None:
        if old and is_in_match(old):
            after = new if new and new["metadata"]["uid"] == old["metadata"]["uid"] else None
            if not is_in_match(after):
                self._count(old, after)

    def _count(self, server: GameServer, after: GameServer | None) -> None:
        cluster = self._cluster
        pod = self._gone_pods.pop(key_of(server), None) or cluster.pod_of(server)
        ending = ending_of(after, pod, cluster.nodes.get(("", states.node_of(server))))
        if (group := group_of(server, cluster.fleets)) not in self._ended:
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
