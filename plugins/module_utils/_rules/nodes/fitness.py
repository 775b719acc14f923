"""Whether a node may get a new match. The allocator, the modules, the sets and the audit all ask this one rule."""

from __future__ import annotations

from enum import StrEnum

from .. import names
from ..kube.nodes import is_closing, is_healthy, taints_of
from ..kube.objects import dig, labels_of, set_aside_reason
from ..kube.shapes import GameServer, Node
from ..servers.defaults import dev_address
from ..servers.pods.tolerations import lasting_tolerations, tolerates
from ..servers.states import node_of


class NodeProblem(StrEnum):
    GONE = "is gone"
    CLOSING = "is cordoned or being removed"
    NOT_READY = "is not Ready"
    TAINTED = "has a taint that the server does not tolerate"


def node_problem(server: GameServer, node: Node | None) -> NodeProblem | None:
    """Why no new match may start on `server`, if its node is the reason. `node` is None if it does not exist."""
    if node is None:
        # A development server runs outside the cluster.
        return NodeProblem.GONE if node_of(server) and not dev_address(server) else None
    if is_closing(node):
        return NodeProblem.CLOSING
    if not is_healthy(node):
        return NodeProblem.NOT_READY
    # The servers of a draining node stay in service until the drain retires them, a few at a time.
    return NodeProblem.TAINTED if keeps_off(node, server, ignored=names.DRAINING_TAINT) else None


def is_unsound(server: GameServer) -> bool:
    """Whether the server is set aside, or has an address that may no longer reach it."""
    return bool(set_aside_reason(server)) or names.ADDRESS_CHANGED_LABEL in labels_of(server)


def is_usable(server: GameServer, node: Node | None) -> bool:
    """Whether a caller could be given this server, if it is Ready."""
    return not is_unsound(server) and node_problem(server, node) is None


def keeps_off(node: Node, server: GameServer, *, ignored: str = "") -> bool:
    """Whether one of the node's taints would keep this server's Pod off it, or evict the Pod."""
    if not (taints := [taint for taint in taints_of(node) if taint["key"] != ignored]):
        return False
    # A Pod that names its node bypasses the scheduler, and so every NoSchedule taint.
    effects = ("NoExecute",) if dig(server, "spec", "template", "spec", "nodeName") else ("NoExecute", "NoSchedule")
    tolerations = lasting_tolerations(server)
    return any(taint["effect"] in effects and not tolerates(tolerations, taint) for taint in taints)


def fitness_of(node: Node | None) -> object:
    """All that `node_problem` reads of a node. While this stays equal, so does its answer for any one server."""
    return node and (is_closing(node), is_healthy(node), taints_of(node))
