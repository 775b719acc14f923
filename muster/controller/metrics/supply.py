"""Figures of each Fleet's supply of servers: which can be handed out, of which build, and how fast new ones come."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from prometheus_client import Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.ownership import fleet_key
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.templates import active_set
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key, dig, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet, GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from muster.controller.cluster import Cluster
from muster.controller.metrics.groups import GROUP, group_of

_BUILDS = ("newest", "older")
_PHASES = ("starting", "ready", "in_use", "broken")
_PHASE_OF = {
    **dict.fromkeys(states.PENDING, "starting"),
    states.READY: "ready",
    **dict.fromkeys(states.IN_USE, "in_use"),
    **dict.fromkeys(states.BROKEN, "broken"),
}


class SupplyMetrics:
    def __init__(self, cluster: Cluster, clock: Callable[[], float] = time.monotonic) -> None:
        self._cluster = cluster
        self._clock = clock
        self._startups = Histogram(
            "muster_gameserver_startup_seconds",
            "The time from a server's creation until it was first Ready.",
            GROUP,
            buckets=(0.5, 1, 2, 3, 5, 10, 15, 20, 30, 45, 60, 90, 120, 180, 300, 600),
            registry=None,
        )
        self._created_at: dict[Key, float] = {}
        cluster.fleets.listen(self._on_fleet)
        cluster.servers.listen(self._on_server)
        # Listening has replayed the servers that were there already, and those are not new.
        self._created_at.clear()

    def _on_fleet(self, old: Fleet | None, new: Fleet | None) -> None:
        if new and not old:
            self._startups.labels(*key_of(new))
        elif old and not new:
            self._startups.remove(*key_of(old))

    def _on_server(self, old: GameServer | None, new: GameServer | None) -> None:
        if new and states.state_of(new) in states.PENDING:
            if not old:
                self._created_at[key_of(new)] = self._clock()
        elif old and (since := self._created_at.pop(key_of(old), None)) is not None:
            has_started = new and (states.state_of(new) == states.READY or states.is_in_use(new))
            if has_started and self._cluster.fleets.get(fleet_key(old)):
                self._startups.labels(*fleet_key(old)).observe(self._clock() - since)

    def startups(self) -> Iterable[Metric]:
        return self._startups.collect()

    def families(self) -> Iterable[Metric]:
        return *self._idle_families(), self._build_family(), *self._demand_families()

    def _demand_families(self) -> Iterable[Metric]:
        waiting = GaugeMetricFamily("muster_fleet_requests_waiting", "Requests that wait for a server.", labels=GROUP)
        refused = CounterMetricFamily(
            "muster_fleet_requests_refused_total", "Requests that got no server.", labels=GROUP
        )
        for fleet in self._cluster.fleets:
            waiting.add_metric(key_of(fleet), dig(fleet, "status", "demand", "waiting") or 0)
            refused.add_metric(key_of(fleet), dig(fleet, "status", "demand", "refused") or 0)
        return waiting, refused

    def _idle_families(self) -> Iterator[Metric]:
        cluster = self._cluster
        groups = set(map(key_of, cluster.fleets))
        usable: Counter[Key] = Counter()
        unplaced: Counter[Key] = Counter()
        for server in cluster.servers:
            groups.add(group := group_of(server, cluster.fleets))
            if states.is_leaving(server):
                continue
            if (state := states.state_of(server)) == states.READY:
                usable[group] += cluster.node_failures.is_usable(server)
            elif state in states.PENDING:
                conditions = dig(cluster.pod_of(server), "status", "conditions") or ()
                unplaced[group] += any(each.get("reason") == "Unschedulable" for each in conditions)
        for name, meaning, counts in (
            ("muster_gameservers_allocatable", "Ready servers that a caller could be given.", usable),
            ("muster_gameservers_unschedulable", "Servers whose Pod fits on no node.", unplaced),
        ):
            family = GaugeMetricFamily(name, meaning, labels=GROUP)
            for group in groups:
                family.add_metric(group, counts[group])
            yield family

    def _build_family(self) -> Metric:
        family = GaugeMetricFamily(
            "muster_gameservers_by_build", "A Fleet's servers, by their build.", labels=[*GROUP, "build", "phase"]
        )
        for fleet in self._cluster.fleets:
            sets = self._cluster.sets_of(fleet)
            newest = active_set(fleet, sets)
            counts = Counter(
                ("newest" if each is newest else "older", _PHASE_OF.get(states.state_of(server)))
                for each in sets
                for server in self._cluster.servers_of(each)
                if not states.is_leaving(server)
            )
            for build in _BUILDS:
                for phase in _PHASES:
                    family.add_metric([*key_of(fleet), build, phase], counts[build, phase])
        return family
