"""When a set replaces an idle server because its node may get no new match."""

from __future__ import annotations

from collections import Counter

from ..kube.nodes import is_being_removed, is_cordoned, is_healthy, taints_of
from ..kube.objects import dig, name_of
from ..kube.shapes import GameServer, Node, Taint
from ..kube.timestamps import parse_timestamp
from ..names import DRAINING_TAINT
from ..servers import states
from ..servers.node_load import NodeLoad
from ..servers.pods.tolerations import lasting_tolerations, tolerates
from .fitness import NodeProblem, fitness_of, is_usable, keeps_off, node_problem

# A failure must last this long before servers are replaced, so that a node that flaps causes no storm.
GRACE_SECONDS = 10
# From this share of failed nodes, the view is more likely wrong than the nodes. Kubernetes uses the same figure.
SUSPECT_SHARE = 0.55

# The taints by which Kubernetes keeps new Pods off such nodes.
_BARRIERS: dict[NodeProblem, Taint] = {
    NodeProblem.CLOSING: {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"},
    NodeProblem.NOT_READY: {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"},
}


class NodeFailures:
    """Follows the cluster's nodes, and remembers when each last changed in a way that matters."""

    def __init__(self, load: NodeLoad) -> None:
        self._load = load
        self._nodes: dict[str, Node] = {}
        self._not_ready: set[str] = set()
        self._being_removed: set[str] = set()
        self._gone: set[str] = set()
        self._changed_at: dict[str, float] = {}
        self._nodes_tainted: Counter[str] = Counter()
        """How many nodes have a taint, by its key."""

    def update(self, old: Node | None, new: Node | None, now: float) -> None:
        if not (node := new or old):
            return
        name = name_of(node)
        if fitness_of(old) != fitness_of(new):
            self._changed_at[name] = now
        self._not_ready.discard(name)
        self._being_removed.discard(name)
        self._nodes_tainted.subtract(_taint_keys(old))
        self._nodes_tainted.update(_taint_keys(new))
        if new is None:
            del self._nodes[name]
            self._forget_empty_gone_nodes()
            self._gone.add(name)
            return
        self._nodes[name] = new
        self._gone.discard(name)
        if not is_healthy(new):
            self._not_ready.add(name)
        if is_being_removed(new):
            self._being_removed.add(name)

    def is_suspect(self) -> bool:
        """Whether so many nodes seem to have failed that nothing should be replaced because of it."""
        gone = sum(map(self._has_servers, self._gone))
        failed, total = len(self._not_ready) + gone, len(self._nodes) + gone
        return failed >= SUSPECT_SHARE * total

    def is_usable(self, server: GameServer) -> bool:
        return is_usable(server, self._nodes.get(states.node_of(server)))

    def is_being_emptied(self, server: GameServer) -> bool:
        """Whether the server's node has any problem, or is being drained."""
        node = self._nodes.get(states.node_of(server))
        return node_problem(server, node) is not None or (node is not None and keeps_off(node, server))

    def seconds_until_replacement(self, server: GameServer, now: float) -> float | None:
        """For an idle server. It is 0 to replace the server now, and None if its node gives no reason to."""
        name = states.node_of(server)
        node = self._nodes.get(name)
        if (problem := node_problem(server, node)) is None or _could_land_there_again(server, node, problem):
            return None
        if node and problem is NodeProblem.CLOSING:
            # A cordon is a person's word, on however many nodes. A removal is a program's, which may be wrong.
            is_believed = is_cordoned(node) or len(self._being_removed) < SUSPECT_SHARE * len(self._nodes)
            return 0 if is_believed else GRACE_SECONDS
        if node is None:
            self._gone.add(name)
        # Counting from the server's creation too limits the rate, should replacements land on the same node.
        created_at = parse_timestamp(server["metadata"].get("creationTimestamp")) or 0
        if (left := max(self._changed_at.setdefault(name, now), created_at) + GRACE_SECONDS - now) > 0:
            return left
        return GRACE_SECONDS if self.is_suspect() or (node and self._is_tainted_like_most(node, server)) else 0

    def _is_tainted_like_most(self, node: Node, server: GameServer) -> bool:
        """Whether a taint that keeps the server off its node is on most nodes, so that it is the cluster's fault."""
        most = SUSPECT_SHARE * len(self._nodes)
        common = [taint for taint in taints_of(node) if self._nodes_tainted[taint["key"]] >= most]
        return keeps_off({"spec": {"taints": common}}, server, ignored=DRAINING_TAINT)

    def _has_servers(self, name: str) -> bool:
        return bool(self._load.ready(name) or self._load.allocated(name))

    def _forget_empty_gone_nodes(self) -> None:
        for name in [name for name in self._gone if not self._has_servers(name)]:
            self._gone.remove(name)
            self._changed_at.pop(name, None)


def _taint_keys(node: Node | None) -> set[str]:
    return {taint["key"] for taint in taints_of(node)} if node else set()


def _could_land_there_again(server: GameServer, node: Node | None, problem: NodeProblem) -> bool:
    """Replacing such a server would never end."""
    if dig(server, "spec", "template", "spec", "nodeName"):
        return True
    if node is None or problem not in _BARRIERS:
        return False
    tolerations = lasting_tolerations(server)
    barriers = [_BARRIERS[problem], *(taint for taint in taints_of(node) if taint["effect"] != "PreferNoSchedule")]
    return all(tolerates(tolerations, taint) for taint in barriers)
