"""Servers by the count and the free room of each counter and list, so that no filter has to look at every server."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TypeAlias

from ...kube.objects import Key
from ...kube.shapes import GameServer
from ...servers import states
from ...servers.counters_and_lists import COUNTER, SECTIONS, CounterAction, Filter, Priority, count_of, room_of

Scope: TypeAlias = tuple[str, str]
"""A namespace and a state."""
_Measure: TypeAlias = tuple[Scope, str, str, str]
"""A scope, the kind and key of a counter or list, and "count" or "room"."""


def _readings(server: GameServer) -> list[tuple[_Measure, int]]:
    scope = server["metadata"]["namespace"], states.state_of(server)
    readings = []
    for kind, section in SECTIONS.items():
        for key, entry in (server["status"].get(section) or {}).items():
            readings += [
                ((scope, kind, key, "count"), count_of(entry, kind)),
                ((scope, kind, key, "room"), room_of(entry, kind)),
            ]
    return readings


class RoomIndex:
    def __init__(self) -> None:
        self._groups: dict[_Measure, dict[int, set[Key]]] = {}
        self._readings: dict[Key, list[tuple[_Measure, int]]] = {}

    def update(self, key: Key, server: GameServer | None) -> None:
        for measure, value in self._readings.pop(key, ()):
            groups = self._groups[measure]
            groups[value].discard(key)
            if not groups[value]:
                del groups[value]
            if not groups:
                del self._groups[measure]
        if server is not None and (readings := _readings(server)):
            self._readings[key] = readings
            for measure, value in readings:
                self._groups.setdefault(measure, {}).setdefault(value, set()).add(key)

    def by_room(self, scope: Scope, priority: Priority) -> Mapping[int, set[Key]]:
        return self._groups.get((scope, priority.kind, priority.key, "room"), {})

    def within(self, scope: Scope, bounds: Filter) -> set[Key]:
        """The servers that meet the filter's bounds. What a list must contain is left to the caller."""
        entry = scope, bounds.kind, bounds.key
        # To a filter, an overfull server has a room of 0.
        keys = self._between((*entry, "room"), bounds.min_available or -math.inf, bounds.max_available or math.inf)
        if bounds.min_count or bounds.max_count:
            keys &= self._between((*entry, "count"), bounds.min_count, bounds.max_count or math.inf)
        return keys

    def fitting(self, scope: Scope, action: CounterAction) -> set[Key]:
        """The servers on which the action needs no clamping."""
        count, room = (scope, COUNTER, action.key, "count"), (scope, COUNTER, action.key, "room")
        needed = max(action.change, 0)
        if action.capacity is None:
            keys = self._between(count, -action.change, math.inf) & self._between(room, needed, math.inf)
        else:
            keys = self._between(count, -action.change, action.capacity - needed)
        # Even an overfull counter can be brought to exactly 0.
        return keys | self._groups.get(count, {}).get(-action.change, set())

    def _between(self, measure: _Measure, low: float, high: float) -> set[Key]:
        return set().union(*[keys for value, keys in self._groups.get(measure, {}).items() if low <= value <= high])
