"""The order that a `Ranking` would have, worked out from indexes and only as far as the caller reads."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from heapq import heapify, heappop
from typing import TypeAlias

from ...kube.objects import Key
from ...kube.shapes import GameServer
from ...servers import states
from ...servers.counters_and_lists import Priority, priority_rank
from ...servers.node_load import NodeLoad
from .ranking import Query
from .room_index import RoomIndex

_QUICK_TO_SORT = 128
_SIFTED_BY_NODE = 512
_RANDOM_DRAWS = 32

_Sift: TypeAlias = Callable[[set[Key]], set[Key]]
"""Gives a new set of those servers that match the query."""


def _shuffled(keys: set[Key], sift: _Sift, rng: random.Random) -> Iterator[Key]:
    # The first draw that matches is fair to all matches, and is quick if there are many.
    draws = rng.choices(list(keys), k=_RANDOM_DRAWS)
    first = list(filter(sift(set(draws)).__contains__, draws))[:1]
    yield from first
    rest = list(sift(keys).difference(first))
    start = rng.randrange(len(rest) or 1)
    yield from rest[start:] + rest[:start]


@dataclass(frozen=True)
class LazyOrder:
    servers: Mapping[Key, GameServer]
    by_node: Callable[[str], set[Key]]
    load: NodeLoad
    rooms: RoomIndex

    def of(self, query: Query, keys: set[Key], sift: _Sift, rng: random.Random) -> Iterator[Key]:
        """The query's matches, which are all among `keys`. Sifting costs more for more servers, so a few go first."""
        if query.packed:
            return self._packed(query, keys, sift)
        if query.priorities:
            return self._sorted(query, sift(keys), query.priorities)
        return _shuffled(keys, sift, rng)

    def _packed(self, query: Query, keys: set[Key], sift: _Sift) -> Iterator[Key]:
        matches: set[Key] | None = None
        seen = 0
        for nodes in self._equally_loaded():
            groups = list(map(self.by_node, nodes))
            seen += sum(map(len, groups))
            if matches is None and seen > _SIFTED_BY_NODE:
                matches = sift(keys)
            if matches is None:
                tied = sift(set().union(*groups))
            elif matches:
                tied = set().union(*map(matches.intersection, groups))
            else:
                return
            # Among such nodes, each comes where its best server does.
            for best in self._sorted(query, set(tied), query.priorities):
                if best in tied:
                    neighbours = tied & self.by_node(states.node_of(self.servers[best]))
                    tied -= neighbours
                    yield from self._sorted(query, neighbours, query.priorities)

    def _equally_loaded(self) -> Iterator[Iterable[str]]:
        yield from self.load.fullest_first()
        # A server with no node adds to no load.
        yield [""]

    def _sorted(self, query: Query, keys: set[Key], priorities: tuple[Priority, ...]) -> Iterator[Key]:
        """By priorities, and then by name."""
        if not priorities:
            heap = [name for _key, name in keys]
            heapify(heap)
            while heap:
                yield query.namespace, heappop(heap)
        elif len(keys) * len(priorities) <= _QUICK_TO_SORT:
            yield from sorted(keys, key=lambda key: (priority_rank(self.servers[key], priorities), key))
        else:
            groups, later = self.rooms.by_room(query.scope, priorities[0]), priorities[1:]
            for room in sorted(groups, reverse=priorities[0].descending):
                if equal := keys & groups[room]:
                    yield from self._sorted(query, equal, later)
            yield from self._sorted(query, keys.difference(*groups.values()) if groups else keys, later)
