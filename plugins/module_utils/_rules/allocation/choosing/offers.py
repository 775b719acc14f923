"""Whether a server may be offered in spite of its node's taints."""

from __future__ import annotations

from ...kube.patches import merged
from ...kube.shapes import GameServer, Node, Pod
from ...nodes.fitness import node_problem
from ...servers.pods.tolerations import missing_tolerations


def pod_fits_node(server: GameServer, pod: Pod, node: Node | None) -> bool:
    """Whether the node may get a match, judged by the Pod's own tolerations. Agones leaves those on the Pod."""
    annotated = merged(server, {"metadata": {"annotations": missing_tolerations(server, pod, node)}})
    return node_problem(annotated, node) is None
