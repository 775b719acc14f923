"""Keeps a `Ranking` for each query that callers repeat. One is costly to build, and every change has to update it."""

from __future__ import annotations

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator

from ...kube.objects import Key
from ...kube.shapes import GameServer
from ...servers.node_load import NodeLoad
from .ranking import Query, Ranking

MAX_KEPT_QUERIES = 128
_USES_BEFORE_KEEPING = 8
_PLACED_PER_USE = 256


class KeptRankings:
    def __init__(self, load: NodeLoad, offered: Callable[[Key], GameServer | None]) -> None:
        self._load = load
        self._offered = offered
        self._uses: Counter[Query] = Counter()
        # Each ranking comes with the servers that it has yet to take in.
        self._rankings: OrderedDict[Query, tuple[Ranking, list[Key]]] = OrderedDict()

    def __iter__(self) -> Iterator[Ranking]:
        return (ranking for ranking, _unplaced in self._rankings.values())

    def use(self, query: Query) -> Ranking | None:
        """The query's ranking if it is complete. Each use builds a little of it, so that none stalls other callers."""
        if not (kept := self._rankings.get(query)):
            return None
        self._rankings.move_to_end(query)
        ranking, unplaced = kept
        for key in unplaced[-_PLACED_PER_USE:]:
            ranking.place(key, self._offered(key))
        del unplaced[-_PLACED_PER_USE:]
        return None if unplaced else ranking

    def note_miss(self, query: Query, keys: Iterable[Key]) -> None:
        """`keys` include every server that the query matches now."""
        if query in self._rankings:
            return
        if len(self._uses) > MAX_KEPT_QUERIES:
            self._uses.clear()
        self._uses[query] += 1
        if self._uses[query] >= _USES_BEFORE_KEEPING:
            del self._uses[query]
            self._rankings[query] = Ranking(query, self._load), list(keys)
            if len(self._rankings) > MAX_KEPT_QUERIES:
                self._rankings.popitem(last=False)
