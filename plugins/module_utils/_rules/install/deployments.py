"""Whether the rollout of one of the control plane's Deployments has finished."""

from __future__ import annotations

from collections.abc import Sequence

from ..kube.objects import dig, is_deleting, name_of
from ..kube.shapes import Pod, Unstructured
from .objects import condition, title


def rollout_obstacle(stored: Unstructured, pods: Sequence[Pod]) -> str:
    """Says what the rollout still waits for. The text is empty once the Deployment is healthy."""
    status, wanted = stored.get("status") or {}, stored["spec"]["replicas"]
    if status.get("observedGeneration", 0) < stored["metadata"]["generation"]:
        return f"kube-controller-manager has not acted on {title(stored)}"
    if all(status.get(count, 0) == wanted for count in ("replicas", "updatedReplicas", "availableReplicas")):
        # An old leader keeps acting until its Pod is gone, so we wait for that. A Pod on a lost node is not ready
        # and may never go, so we do not wait for it.
        stopping = [pod for pod in pods if is_deleting(pod) and _is_ready(pod)]
        return f"Pod {name_of(stopping[0])} is still stopping" if stopping else ""
    causes = (_cause(pod) for pod in pods if not _is_ready(pod) and not is_deleting(pod))
    cause = condition(stored, "ReplicaFailure").get("message") or next(causes, "its Pods have not stayed ready")
    return f"{title(stored)} is not healthy: {cause}"


def start_obstacle(pod: Pod) -> str:
    """Says what a Pod's containers still wait for. Unlike the Pod's own readiness, that ignores its gates."""
    statuses = dig(pod, "status", "containerStatuses")
    return "" if statuses and all(each.get("ready") for each in statuses) else _cause(pod)


def _is_ready(pod: Pod) -> bool:
    return condition(pod, "Ready").get("status") == "True"


def _cause(pod: Pod) -> str:
    waiting = dig(next(iter(dig(pod, "status", "containerStatuses") or ()), None), "state", "waiting")
    found = waiting or condition(pod, "PodScheduled")
    words = ": ".join(filter(None, (found.get("reason"), found.get("message"))))
    return f"Pod {name_of(pod)}: {words or 'not ready; see its log and its events'}"
