"""How many servers each node has. Packed allocation and scale-down both go by these counts."""

from __future__ import annotations

from collections import Counter

from ..kube.objects import is_deleting
from ..kube.shapes import GameServer
from . import states


class NodeLoad:
    """Counts the Ready and Allocated servers on each node, over all fleets and namespaces."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()

    def update(self, old: GameServer | None, new: GameServer | None) -> None:
        for server, change in ((old, -1), (new, 1)):
            if server is not None and (node := states.node_of(server)) and not is_deleting(server):
                slot = (node, states.state_of(server))
                self._counts[slot] += change
                if not self._counts[slot]:
                    del self._counts[slot]

    def allocated(self, node: str) -> int:
        return self._counts[node, states.ALLOCATED]

    def ready(self, node: str) -> int:
        return self._counts[node, states.READY]

    def fullest_first(self) -> list[list[str]]:
        """The nodes that have Ready or Allocated servers, in groups of equal load."""
        groups: dict[tuple[int, int], list[str]] = {}
        for node in {node for node, _state in self._counts}:
            load = self._counts.get((node, states.ALLOCATED), 0), self._counts.get((node, states.READY), 0)
            groups.setdefault(load, []).append(node)
        return [groups[load] for load in sorted(groups, reverse=True)]
