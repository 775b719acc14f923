"""Figures of how full each node is with games. The controller sees no other Pods."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.nodes import is_closing, is_healthy, taints_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Node, Pod
from ansible_collections.muster.agones.plugins.module_utils._rules.names import DRAINING_TAINT
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.placement import amounts
from muster.controller.cluster import Cluster
from muster.kube.trim import MEASURED_RESOURCES


def is_for_control_plane(node: Node) -> bool:
    """Agones' documentation reserves nodes for the control plane and its monitoring with these taints."""
    return any(taint["key"].startswith("agones.dev/") for taint in taints_of(node))


class NodeMetrics:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._requested: dict[str, Counter[str]] = {}
        """By node, in thousandths. It is summed as Pods change, because parsing them all would slow a scrape."""
        cluster.pods.listen(self._on_pod)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        before, after = _claim_of(old), _claim_of(new)
        if before == after:
            return
        if after:
            self._requested.setdefault(after[0], Counter()).update(amounts(after[1]))
        if before:
            self._requested[before[0]].subtract(amounts(before[1]))
            if not self._requested[before[0]].total():
                del self._requested[before[0]]

    def families(self) -> Iterator[Metric]:
        def gauge(name: str, meaning: str, *more: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"muster_node_{name}", meaning, labels=["node", *more])

        requested = gauge("requested", "What the node's game Pods request, in cores, bytes or Pods.", "resource")
        allocatable = gauge("allocatable", "What all Pods of the node may request.", "resource")
        matches = gauge("matches", "Allocated servers on the node.")
        is_open = gauge("open", "Whether the node is Ready, and is not cordoned, drained or being removed.")
        for node in self._cluster.nodes:
            name = name_of(node)
            if is_for_control_plane(node) and name not in self._requested:
                continue
            used, room = self._requested.get(name, Counter()), amounts(dig(node, "status", "allocatable"))
            for resource in MEASURED_RESOURCES:
                requested.add_metric([name, resource], used[resource] / 1000)
                allocatable.add_metric([name, resource], room[resource] / 1000)
            matches.add_metric([name], self._cluster.load.allocated(name))
            is_draining = any(taint["key"] == DRAINING_TAINT for taint in taints_of(node))
            is_open.add_metric([name], is_healthy(node) and not is_closing(node) and not is_draining)
        yield from (requested, allocatable, matches, is_open)


def _claim_of(pod: Pod | None) -> tuple[str, dict[str, str]] | None:
    """The node on which the Pod takes room, and how much. A Pod that has ended takes none."""
    node = dig(pod, "spec", "nodeName")
    if not node or dig(pod, "status", "phase") in ("Succeeded", "Failed"):
        return None
    return node, dig(pod, "spec", "resources", "requests")
