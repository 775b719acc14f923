"""Whether to believe that a node has another address. If most nodes seem to move at once, the view may be wrong."""

from __future__ import annotations

from collections import Counter

from ..kube.nodes import has_lost
from ..kube.objects import dig, name_of
from ..kube.shapes import GameServer, Node
from ..servers.states import node_of
from .failures import SUSPECT_SHARE

# Moves this close together count as one event, and are doubted for this long.
DOUBT_SECONDS = 30


class NodeMoves:
    """Compares nodes with their servers' addresses, so it also finds the moves from before the controller started."""

    def __init__(self) -> None:
        self._nodes: dict[str, Node] = {}
        self._addresses: dict[str, Counter[str]] = {}
        """By node, how many of its servers have each address."""
        self._lost: dict[str, set[str]] = {}
        self._moved_at: dict[str, float] = {}
        """A node stays here when its address comes back, so that the last nodes to recover are still doubted."""

    def update_node(self, old: Node | None, new: Node | None, now: float) -> None:
        if new:
            self._nodes[name_of(new)] = new
            self._compare(name_of(new), now)
        elif old:
            for by_node in (self._nodes, self._lost, self._moved_at):
                by_node.pop(name_of(old), None)

    def update_server(self, old: GameServer | None, new: GameServer | None, now: float) -> None:
        before, after = _place(old), _place(new)
        if before == after:
            return
        for place, change in ((before, -1), (after, 1)):
            if place:
                name, address = place
                if counts := self._addresses.pop(name, Counter()) + Counter({address: change}):
                    self._addresses[name] = counts
                self._compare(name, now)

    def seconds_of_doubt(self, name: str, now: float) -> float:
        """How long until this node's move should be judged again. It is 0 if there is no reason to doubt it."""
        since = now - DOUBT_SECONDS
        if self._moved_at.get(name, since) <= since:
            return 0
        moved = {node: at for node, at in self._moved_at.items() if at > since}
        hosts = (self._addresses.keys() & self._nodes.keys()) | moved.keys()
        return min(moved.values()) - since if len(moved) >= max(SUSPECT_SHARE * len(hosts), 2) else 0

    def _compare(self, name: str, now: float) -> None:
        if node := self._nodes.get(name):
            lost = {address for address in self._addresses.get(name, ()) if has_lost(node, address)}
            if lost - self._lost.get(name, set()):
                self._moved_at[name] = now
            self._lost[name] = lost


def _place(server: GameServer | None) -> tuple[str, str] | None:
    return (node_of(server), address) if server and (address := dig(server, "status", "address")) else None
