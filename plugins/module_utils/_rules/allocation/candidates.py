"""Which server a request gets.

Servers are indexed by label and list value, and each query in recent use keeps its matches in order as they change.
Choosing therefore costs the same however many servers there are.
"""

from __future__ import annotations

import random
from bisect import bisect_left, insort
from collections import OrderedDict
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeAlias

from .. import names
from ..kube.objects import Key, dig, is_deleting, key_of, labels_of, name_of
from ..kube.shapes import GameServer
from ..servers import states
from ..servers.counters_and_lists import LIST, CounterAction, Filter, ListAction, Priority, priority_rank
from ..servers.node_load import NodeLoad
from .request import Request, Selector
from .request_ids import is_answer_to, request_label, request_labels_of
from .write import fits

MAX_KEPT_QUERIES = 128
# A query this narrow, such as one for a session's label, is cheaper to answer afresh than to keep current.
_NARROW = 16

_Term: TypeAlias = tuple[str, ...]
_Rank: TypeAlias = tuple[Any, ...]


@dataclass(frozen=True)
class _Query:
    namespace: str
    selector: Selector
    packed: bool
    priorities: tuple[Priority, ...]
    must_fit: tuple[CounterAction, ...]
    must_have_room: tuple[Filter, ...]

    def matches(self, server: GameServer) -> bool:
        return (
            server["metadata"]["namespace"] == self.namespace
            and self.selector.matches(server)
            and fits(server, self.must_fit)
            and all(room.matches(server) for room in self.must_have_room)
        )

    def terms(self) -> Iterator[_Term]:
        scope = (self.namespace, self.selector.state)
        yield scope
        for key, value in self.selector.labels.labels:
            if not key.startswith(names.REQUEST_LABEL_PREFIX):
                yield (*scope, "label", key, value)
        for condition in self.selector.filters:
            if condition.contains:
                yield (*scope, "list", condition.key, condition.contains)


def _query(request: Request, selector: Selector) -> _Query:
    actions = request.actions if request.strict else ()
    rejoining = {condition.key for condition in selector.filters if condition.contains}
    # Values differ from one request to the next, so for lists the query holds only the room that they need.
    room = tuple(
        Filter(LIST, action.key, min_available=max(len(action.add) - len(action.delete), 0))
        for action in actions
        if isinstance(action, ListAction) and action.capacity is None and action.key not in rejoining
    )
    counters = tuple(action for action in actions if isinstance(action, CounterAction))
    return _Query(request.namespace, selector, request.scheduling == names.PACKED, request.priorities, counters, room)


def _terms(server: GameServer | None) -> set[_Term]:
    if server is None:
        return set()
    scope = (server["metadata"]["namespace"], states.state_of(server))
    terms: set[_Term] = {scope}
    terms.update((*scope, label) for label in request_labels_of(server))
    for key, value in labels_of(server).items():
        if not key.startswith(names.REQUEST_LABEL_PREFIX):
            terms.add((*scope, "label", key, value))
    for key, entry in (dig(server, "status", "lists") or {}).items():
        terms.update((*scope, "list", key, value) for value in entry.get("values") or ())
    return terms


class _Ranking:
    """One query's matches in order: by node when packing, then by priorities, then by name."""

    def __init__(self, query: _Query, load: NodeLoad) -> None:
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
        for *_, node in self._node_order:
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


class Candidates:
    """The Ready and Allocated servers. Give it every one, whatever its fleet: packing counts them all."""

    def __init__(self, servers: Iterable[GameServer] = (), closed_nodes: Iterable[str] = ()) -> None:
        self._servers: dict[Key, GameServer] = {}
        self._by_term: dict[_Term, set[Key]] = {}
        self._closed_nodes = set(closed_nodes)
        self._load = NodeLoad()
        self._rankings: OrderedDict[_Query, _Ranking] = OrderedDict()
        for server in servers:
            self.update(key_of(server), server)

    def update(self, key: Key, server: GameServer | None) -> None:
        """Take in a server's latest version, or None if it was deleted."""
        if server and (is_deleting(server) or states.state_of(server) not in (states.READY, states.ALLOCATED)):
            server = None
        old = self._servers.pop(key, None)
        if server is not None:
            self._servers[key] = server
        elif old is None:
            return
        # Only status and labels affect the order. This skips the reply to our own write, which was indexed in advance.
        if old and server and old["status"] == server["status"] and labels_of(old) == labels_of(server):
            return
        self._load.update(old, server)
        self._reindex(key, _terms(old), _terms(server))
        nodes = {states.node_of(each) for each in (old, server) if each is not None}
        offered = self._if_open(server)
        for ranking in self._rankings.values():
            ranking.place(key, offered)
            for node in nodes:
                ranking.load_changed(node)

    def set_node_closed(self, node: str, closed: bool) -> None:
        if closed != (node in self._closed_nodes):
            self._closed_nodes ^= {node}
            for key, server in [item for item in self._servers.items() if states.node_of(item[1]) == node]:
                for ranking in self._rankings.values():
                    ranking.place(key, self._if_open(server))

    def holder_of(self, request: Request) -> GameServer | None:
        """The server that carries this request's id, if any."""
        keys = self._by_term.get((request.namespace, states.ALLOCATED, request_label(request.request_id)))
        return self._servers[min(keys)] if keys else None

    def answer_to(self, request: Request) -> GameServer | None:
        """The server that this request was already given. The same id with another request is an error."""
        server = self.holder_of(request)
        return server if server and is_answer_to(server, request) else None

    def choose(self, request: Request, rng: random.Random) -> GameServer | None:
        return next(self.ranked(request, rng), None)

    def choose_among_best(
        self, request: Request, rng: random.Random, spread: int, excluded: Container[str]
    ) -> GameServer | None:
        """Any of the `spread` best servers, so that rival writers do not all pick the same one.

        A later selector is used only if the earlier ones match nothing.
        """
        for selector in request.selectors:
            ranked = self.ranked(replace(request, selectors=(selector,)), rng)
            if best := list(islice((server for server in ranked if name_of(server) not in excluded), spread)):
                return rng.choice(best)
        return None

    def ranked(self, request: Request, rng: random.Random) -> Iterator[GameServer]:
        """Every server that would do, best first. It is valid until the next update."""
        for selector in request.selectors:
            for name in self._ranking(_query(request, selector)).names(rng):
                server = self._servers[request.namespace, name]
                if not request.strict or fits(server, request.actions):
                    yield server

    def _ranking(self, query: _Query) -> _Ranking:
        if ranking := self._rankings.get(query):
            self._rankings.move_to_end(query)
            return ranking
        keys = min((self._by_term.get(term, set()) for term in query.terms()), key=len)
        ranking = _Ranking(query, self._load)
        for key in keys:
            ranking.place(key, self._if_open(self._servers[key]))
        if len(keys) > _NARROW:
            self._rankings[query] = ranking
            if len(self._rankings) > MAX_KEPT_QUERIES:
                self._rankings.popitem(last=False)
        return ranking

    def _if_open(self, server: GameServer | None) -> GameServer | None:
        return None if server is None or states.node_of(server) in self._closed_nodes else server

    def _reindex(self, key: Key, before: set[_Term], after: set[_Term]) -> None:
        for term in before - after:
            self._by_term[term].discard(key)
            if not self._by_term[term]:
                del self._by_term[term]
        for term in after - before:
            self._by_term.setdefault(term, set()).add(key)
