"""Which server a request gets.

Servers are indexed by label, list value, count and room, so even a request unlike any other is answered without a look
at each server. A query that callers repeat keeps its matches in order as they change, and then costs the same however
many servers there are.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import TypeAlias

from ... import names
from ...kube.objects import Key, dig, is_deleting, key_of, labels_of, name_of, set_aside_reason
from ...kube.selectors import Expression
from ...kube.shapes import GameServer, Node
from ...nodes.fitness import NodeProblem, fitness_of, is_unsound, node_problem
from ...servers import states
from ...servers.node_load import NodeLoad
from ..builds import for_builds
from ..request import IGNORE, Request
from ..request_ids import is_answer_to, request_label
from ..write import fits
from .holders import Holders
from .kept_rankings import KeptRankings
from .lazy_order import LazyOrder
from .ranking import Query, Ranking, query_for
from .room_index import RoomIndex

# A query this narrow, such as one for a session's label, is cheaper to answer afresh than to keep current.
_NARROW = 16
_QUICK_TO_CHECK = 128

_Term: TypeAlias = tuple[str, ...]


def _has_indexed_values(label: str) -> bool:
    """A request's label is on very few servers, so its key alone finds them."""
    return not label.startswith(names.REQUEST_LABEL_PREFIX)


def _query_terms(query: Query) -> Iterator[_Term]:
    scope = query.scope
    yield scope
    for key, value in query.selector.labels.labels:
        yield (*scope, "label", key, value) if _has_indexed_values(key) else (*scope, "label", key)
    for condition in query.selector.filters:
        if condition.contains:
            yield (*scope, "list", condition.key, condition.contains)


def _node_term(node: str) -> _Term:
    return (node,)


def _has_same_place(old: GameServer, new: GameServer) -> bool:
    return old["status"] == new["status"] and labels_of(old) == labels_of(new)


def _terms(server: GameServer | None) -> set[_Term]:
    if server is None:
        return set()
    scope = (server["metadata"]["namespace"], states.state_of(server))
    terms: set[_Term] = {scope, _node_term(states.node_of(server))}
    for key, value in labels_of(server).items():
        terms.add((*scope, "label", key))
        if _has_indexed_values(key):
            terms.add((*scope, "label", key, value))
    for key, entry in (dig(server, "status", "lists") or {}).items():
        terms.update((*scope, "list", key, value) for value in entry.get("values") or ())
    return terms


class Candidates:
    """The Ready and Allocated servers. Give it every one, whatever its fleet: packing counts them all."""

    def __init__(
        self,
        servers: Iterable[GameServer] = (),
        nodes: Mapping[str, Node] | None = None,
        tolerant: Container[Key] = (),
        outdated_sets: Callable[[str], tuple[str, ...]] = lambda _namespace: (),
    ) -> None:
        """`nodes` are all that exist, by name. If it is None, they are unknown and count against no server.

        `tolerant` are the servers whose Pods are known to tolerate their node's taints.
        """
        self.holders = Holders()
        self._servers: dict[Key, GameServer] = {}
        self._by_term: dict[_Term, set[Key]] = {}
        self._nodes = None if nodes is None else dict(nodes)
        self._tolerant = tolerant
        self._outdated_sets = outdated_sets
        self._withheld: set[Key] = set()
        self._load = NodeLoad()
        self._rooms = RoomIndex()
        self._rankings = KeptRankings(self._load, self._if_offered)
        self._order = LazyOrder(self._servers, lambda node: self._having(_node_term(node)), self._load, self._rooms)
        for server in servers:
            self.update(key_of(server), server)
        self.put_retries_first()

    def put_retries_first(self) -> None:
        """Call it after a list, or after others have decided: neither shows which of an id's servers was the answer."""
        self.holders.put_retries_first(self._servers)

    def update(self, key: Key, server: GameServer | None) -> None:
        """Take in a server's latest version, or None if it was deleted."""
        if server and (is_deleting(server) or states.state_of(server) not in (states.READY, states.ALLOCATED)):
            server = None
        old = self._servers.pop(key, None)
        if server is not None:
            self._servers[key] = server
        elif old is None:
            return
        self.holders.update(key, old, server)
        offer_changed = self._judge(key, server)
        # Only status and labels affect the order. This skips the reply to our own write, which was indexed in advance.
        if old and server and not offer_changed and _has_same_place(old, server):
            return
        self._load.update(old, server)
        self._rooms.update(key, server)
        self._reindex(key, _terms(old), _terms(server))
        nodes = {states.node_of(each) for each in (old, server) if each is not None}
        offered = self._if_offered(key)
        for ranking in self._rankings:
            ranking.place(key, offered)
            for node in nodes:
                ranking.load_changed(node)

    def update_node(self, name: str, node: Node | None) -> None:
        """Take in a node's latest version, or None if it was deleted."""
        if self._nodes is None:
            return
        old = self._nodes.pop(name, None)
        if node is not None:
            self._nodes[name] = node
        if fitness_of(old) != fitness_of(node):
            for key in self._by_term.get(_node_term(name), ()):
                if self._judge(key, self._servers[key]):
                    for ranking in self._rankings:
                        ranking.place(key, self._if_offered(key))

    def is_withheld(self, key: Key) -> bool:
        """Whether no new request may have this server, because of its node or its own condition."""
        return key in self._withheld

    def holder_of(self, request: Request) -> GameServer | None:
        """The server that answers this request's id, if any."""
        keys = self.holders.of(request.namespace, request_label(request.request_id))
        return self._servers[keys[0]] if keys else None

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
        request = self._for_builds(request)
        for selector in request.selectors:
            ranked = self.ranked(replace(request, selectors=(selector,)), rng)
            if best := list(islice((server for server in ranked if name_of(server) not in excluded), spread)):
                return rng.choice(best)
        return None

    def ranked(self, request: Request, rng: random.Random) -> Iterator[GameServer]:
        """Every server that would do, best first. It is valid until the next update."""
        for selector in self._for_builds(request).selectors:
            for name in self._names(query_for(request, selector), rng):
                server = self._servers[request.namespace, name]
                # A cache sets a server aside without an update if taking it in has failed.
                if not set_aside_reason(server) and (not request.strict or fits(server, request.actions)):
                    yield server

    def _for_builds(self, request: Request) -> Request:
        return (
            request if request.newest_build == IGNORE else for_builds(request, self._outdated_sets(request.namespace))
        )

    def _names(self, query: Query, rng: random.Random) -> Iterator[str]:
        if ranking := self._rankings.use(query):
            return ranking.names(rng)
        groups = sorted(map(self._having, _query_terms(query)), key=len)
        if len(groups[0]) <= _NARROW:
            return self._rank(query, groups[0]).names(rng)
        self._rankings.note_miss(query, groups[0])
        ordered = self._order.of(query, groups[0], lambda keys: self._matching(query, keys.intersection(*groups)), rng)
        return (name for _rank, name in ordered)

    def _matching(self, query: Query, keys: set[Key]) -> set[Key]:
        """Cuts down `keys`, which have all the query's terms, to the offered servers that match it."""
        labels, scope = query.selector.labels, query.scope
        keys -= keys & self._withheld
        unindexed = [Expression(key, "In", (value,)) for key, value in labels.labels if not _has_indexed_values(key)]
        for expression in {*labels.expressions, *unindexed}:
            found = set().union(*map(keys.intersection, self._labelled(scope, expression)))
            if expression.operator in ("In", "Exists"):
                keys = found
            else:
                keys -= found
        filters = (*query.selector.filters, *query.must_have_room)
        if (filters or query.must_fit) and len(keys) <= _QUICK_TO_CHECK:
            return {key for key in keys if query.matches(self._servers[key])}
        for bounds in filters:
            keys = keys and keys & self._rooms.within(scope, bounds)
        for action in query.must_fit:
            keys = keys and keys & self._rooms.fitting(scope, action)
        return keys

    def _labelled(self, scope: _Term, expression: Expression) -> list[set[Key]]:
        """The servers that have the expression's label, with one of its values if it names any."""
        label = (*scope, "label", expression.key)
        if not expression.values:
            return [self._having(label)]
        if _has_indexed_values(expression.key):
            return [self._having((*label, value)) for value in expression.values]
        return [
            {key for key in self._having(label) if labels_of(self._servers[key])[expression.key] in expression.values}
        ]

    def _having(self, term: _Term) -> set[Key]:
        return self._by_term.get(term) or set()

    def _rank(self, query: Query, keys: Iterable[Key]) -> Ranking:
        ranking = Ranking(query, self._load)
        for key in keys:
            ranking.place(key, self._if_offered(key))
        return ranking

    def _if_offered(self, key: Key) -> GameServer | None:
        return None if key in self._withheld else self._servers.get(key)

    def _judge(self, key: Key, server: GameServer | None) -> bool:
        """Note whether the server is withheld, and return whether that has changed."""
        withheld = server is not None and (is_unsound(server) or self._is_on_unfit_node(key, server))
        if changed := withheld != (key in self._withheld):
            self._withheld ^= {key}
        return changed

    def _is_on_unfit_node(self, key: Key, server: GameServer) -> bool:
        if self._nodes is None:
            return False
        problem = node_problem(server, self._nodes.get(states.node_of(server)))
        return problem is not None and not (problem is NodeProblem.TAINTED and key in self._tolerant)

    def _reindex(self, key: Key, before: set[_Term], after: set[_Term]) -> None:
        for term in before - after:
            self._by_term[term].discard(key)
            if not self._by_term[term]:
                del self._by_term[term]
        for term in after - before:
            self._by_term.setdefault(term, set()).add(key)
