"""Which servers no new request may have, however well they match."""

from __future__ import annotations

from .. import names
from ..kube.objects import labels_of, set_aside_reason
from ..kube.patches import merged
from ..kube.shapes import GameServer, Node, Pod
from ..nodes.fitness import node_problem
from ..servers.tolerations import missing_tolerations


def is_unsound(server: GameServer) -> bool:
    """Whether the server is set aside, or has an address that may no longer reach it."""
    return bool(set_aside_reason(server)) or names.ADDRESS_CHANGED_LABEL in labels_of(server)


def pod_fits_node(server: GameServer, pod: Pod, node: Node | None) -> bool:
    """Whether the node may get a match, judged by the Pod's own tolerations. Agones leaves those on the Pod."""
    annotated = merged(server, {"metadata": {"annotations": missing_tolerations(server, pod, node)}})
    return node_problem(annotated, node) is None
