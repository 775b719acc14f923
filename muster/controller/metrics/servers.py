"""Figures of GameServers and their nodes. A change of state costs a little; all else is counted at a scrape."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from prometheus_client import Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key, dig, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet, GameServer, Node
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from muster.controller.metrics.groups import GROUP, group_of
from muster.controller.metrics.nodes import is_for_control_plane
from muster.kube import Cache
from muster.service.metrics import NO_FLEET

_STATES = frozenset(states.ALL)


class ServerMetrics:
    def __init__(
        self,
        fleets: Cache[Fleet],
        servers: Cache[GameServer],
        nodes: Cache[Node],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._fleets = fleets
        self._servers = servers
        self._nodes = nodes
        self._clock = clock
        self._entries: dict[Key, Counter[str]] = {}
        self._entered_at: dict[Key, float] = {}
        self._in_namespace: Counter[str] = Counter()
        self._durations = Histogram(
            "agones_gameserver_state_duration",
            "The seconds that servers spent in a state.",
            [*GROUP, "type"],
            buckets=[2**power for power in range(15)],
            registry=None,
        )
        self._per_node = Histogram(
            "agones_gameservers_node_count",
            "Servers on a node, observed for each node at each scrape.",
            buckets=[*range(17), 32, *range(40, 121, 10)],
            registry=None,
        )
        fleets.listen(self._on_fleet)
        # Listening replays the servers that are there already, and those have not just changed state.
        self._is_live = False
        servers.listen(self._on_server)
        self._is_live = True

    def _on_fleet(self, old: Fleet | None, new: Fleet | None) -> None:
        if old and (not new or old["metadata"]["uid"] != new["metadata"]["uid"]):
            self._forget(key_of(old))

    def _on_server(self, old: GameServer | None, new: GameServer | None) -> None:
        before, after = (states.state_of(server) if server else None for server in (old, new))
        if before == after or not (server := new or old):
            return
        key = key_of(server)
        if self._is_live:
            self._record(key, group_of(server, self._fleets), before, after)
        self._in_namespace[key[0]] += (new is not None) - (old is not None)
        if not self._in_namespace[key[0]]:
            del self._in_namespace[key[0]]
            self._forget((key[0], NO_FLEET))

    def _record(self, key: Key, group: Key, before: str | None, after: str | None) -> None:
        now, entries = self._clock(), self._entries.setdefault(group, Counter())
        if (since := self._entered_at.pop(key, None)) is not None:
            self._durations.labels(*group, before).observe(now - since)
        if after in _STATES:
            entries[after] += 1
            self._entered_at[key] = now

    def _forget(self, group: Key) -> None:
        if self._entries.pop(group, None) is not None:
            for state in _STATES:
                self._durations.remove(*group, state)

    def families(self) -> Iterator[Metric]:
        by_state: dict[Key, Counter[str]] = {key_of(fleet): Counter() for fleet in self._fleets}
        for server in self._servers:
            if (group := group_of(server, self._fleets)) not in by_state:
                by_state[group] = Counter()
            by_state[group][states.state_of(server)] += 1
        for group in self._entries.keys() - by_state.keys():
            self._forget(group)

        count = GaugeMetricFamily("agones_gameservers_count", "Servers in a state.", labels=[*GROUP, "type"])
        total = CounterMetricFamily("agones_gameservers_total", "Moves into a state.", labels=[*GROUP, "type"])
        allocations = CounterMetricFamily(
            "agones_gameservers_allocations_total", "Moves into Allocated; exact for a Fleet.", labels=GROUP
        )
        for group, present in by_state.items():
            entries = self._entries.get(group, Counter())
            for state in states.ALL:
                count.add_metric([*group, state], present[state])
                total.add_metric([*group, state], entries[state])
            if (fleet := self._fleets.get(group)) is None:
                allocations.add_metric(group, entries[states.ALLOCATED])
            else:
                stored = (dig(fleet, "status", field) or 0 for field in ("totalAllocations", "allocations"))
                allocations.add_metric(group, max(stored))
        yield from (count, total, allocations, *self._durations.collect())
        yield from self._player_families()
        yield from self._node_families()

    def _player_families(self) -> Iterable[Metric]:
        labels = [*GROUP, "name"]
        connected = GaugeMetricFamily("agones_gameserver_player_connected_total", "A server's players.", labels=labels)
        free = GaugeMetricFamily("agones_gameserver_player_capacity_total", "A server's free slots.", labels=labels)
        for server in self._servers:
            if (players := dig(server, "status", "players")) and not states.is_leaving(server):
                values, count = [*group_of(server, self._fleets), key_of(server)[1]], players.get("count") or 0
                connected.add_metric(values, count)
                free.add_metric(values, (players.get("capacity") or 0) - count)
        return connected, free

    def _node_families(self) -> Iterable[Metric]:
        on_node = Counter(map(states.node_of, self._servers))
        counts = [on_node[key_of(node)[1]] for node in self._nodes if not is_for_control_plane(node)]
        nodes = GaugeMetricFamily("agones_nodes_count", "Nodes with and without servers.", labels=["empty"])
        nodes.add_metric(["true"], counts.count(0))
        nodes.add_metric(["false"], len(counts) - counts.count(0))
        for count in counts:
            self._per_node.observe(count)
        return nodes, *self._per_node.collect()
