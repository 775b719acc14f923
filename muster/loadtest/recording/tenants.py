"""Finds the nodes whose servers an allocator was right to pass over."""

from collections.abc import Mapping

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import labels_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer, Node
from ansible_collections.muster.agones.plugins.module_utils._rules.names import SET_LABEL
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.fitness import fitness_of, node_problem
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import (
    ALLOCATED,
    READY,
    node_of,
    state_of,
)


class Tenants:
    """Keeps one server of each set on each node, because the servers of a set tolerate the same taints."""

    def __init__(self) -> None:
        self._servers: dict[tuple[str, str], GameServer] = {}
        self._conditions: dict[str, list[Node | None]] = {}

    def note(self, server: GameServer) -> None:
        if state_of(server) in (READY, ALLOCATED):
            self._servers[node_of(server), labels_of(server).get(SET_LABEL, "")] = server

    def note_node(self, name: str, node: Node | None) -> None:
        """Remember a state that the node had during the run. None means that it was deleted."""
        seen = self._conditions.setdefault(name, [])
        if fitness_of(node) not in map(fitness_of, seen):
            seen.append(node)

    def unfit_nodes(self, first: Mapping[str, Node] | None, last: Mapping[str, Node] | None) -> frozenset[str]:
        """Takes the nodes at the run's start and end. A node that joined in between was not gone at the start."""
        return frozenset(
            name
            for (name, _), server in list(self._servers.items())
            if (first and name in first and node_problem(server, first[name]))
            or any(node_problem(server, node) for node in self._conditions.get(name, ()))
            or (last is not None and node_problem(server, last.get(name)))
        )
