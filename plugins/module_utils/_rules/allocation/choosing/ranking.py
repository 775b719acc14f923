"""The servers that match one query, kept in the order in which requests get them."""

from __future__ import annotations

import random
from bisect import bisect_left, insort
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from ... import names
from ...kube.objects import Key, name_of
from ...kube.shapes import GameServer
from ...servers import states
from ...servers.counters_and_lists import LIST, CounterAction, Filter, ListAction, Priority, priority_rank
from ...servers.node_load import NodeLoad
from ..request import Request, Selector
from ..write import fits

_Rank: TypeAlias = tuple[Any, ...]


@dataclass(frozen=True)
class Query:
    namespace: str
    selector: Selector
    packed: bool
    priorities: tuple[Priority, ...]
    must_fit: tuple[CounterAction, ...]
    must_have_room: tuple[Filter, ...]

    @property
    def scope(self) -> tuple[str, str]:
        return self.namespace, self.selector.state

    def matches(self, server: GameServer) -> bool:
        return (
            server["metadata"]["namespace"] == self.namespace
            and self.selector.matches(server)
            and fits(server, self.must_fit)
            and all(room.matches(server) for room in self.must_have_room)
        )


def query_for(request: Request, selector: Selector) -> Query:
    actions = request.actions if request.strict else ()
    rejoining = {condition.key for condition in selector.filters if condition.contains}
    # Values differ from one request to the next, so for lists the query holds only the room that they need.
    room = tuple(
        Filter(LIST, action.key, min_available=max(len(action.add) - len(action.delete), 0))
        for action in actions
        if isinstance(action, ListAction) and action.capacity is None and action.key not in rejoining
    )
    counters = tuple(action for action in actions if isinstance(action, CounterAction))
    return Query(request.namespace, selector, request.scheduling == names.PACKED, request.priorities, counters, room)


class Ranking:
    """One query's matches in order: by node when packing, then by priorities, then by name."""

    def __init__(self, query: Query, load: NodeLoad) -> None:
        self._query = query
        self._load = load
        self._places: dict[Key, tuple[str, _Rank]] = {}
        self._members: dict[str, list[_Rank]] = {}
        self._node_ranks: dict[str, _Rank] = {}
        self._node_order: list[_Rank] = []
        self._stale_nodes: set[str] = set()

    def place(self, key: Key, server: GameServer | None) -> None:
        if place := self._places.pop(key, None):
            node, rank = place
            members = self._members[node]
            del members[bisect_left(members, rank)]
            self._stale_nodes.add(node)
        if server is not None and self._query.matches(server):
            node = states.node_of(server) if self._query.packed else ""
            rank = (priority_rank(server, self._query.priorities), name_of(server))
            self._places[key] = node, rank
            insort(self._members.setdefault(node, []), rank)
            self._stale_nodes.add(node)

    def load_changed(self, node: str) -> None:
        if node in self._members:
            self._stale_nodes.add(node)

    def names(self, rng: random.Random) -> Iterator[str]:
        self._reorder_nodes()
        shuffled = not self._query.packed and not self._query.priorities
        for *_rank, node in self._node_order:
            members = self._members[node]
            start = rng.randrange(len(members)) if shuffled else 0
            for position in range(start - len(members), start):
                yield members[position][-1]

    def _reorder_nodes(self) -> None:
        while self._stale_nodes:
            node = self._stale_nodes.pop()
            if rank := self._node_ranks.pop(node, None):
                del self._node_order[bisect_left(self._node_order, rank)]
            if members := self._members[node]:
                rank = self._node_ranks[node] = (-self._load.allocated(node), -self._load.ready(node), members[0], node)
                insort(self._node_order, rank)
            else:
                del self._members[node]
