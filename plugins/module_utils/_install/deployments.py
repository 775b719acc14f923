"""Private. Following a Deployment's rollout, and returning to its last healthy release."""

from __future__ import annotations

import json

from .._kube.client import Client
from .._kube.errors import ModuleError
from .._kube.polling import wait_until_clear
from .._rules.kube.objects import Json, annotations_of, dig, is_deleting, key_of, name_of
from .._rules.kube.resources import PODS
from .._rules.kube.shapes import Pod
from .objects import DEPLOYMENTS, condition, title

# On the Deployment, so that a run that was interrupted can still be rolled back by the next.
_HEALTHY_ANNOTATION = "muster/last-healthy"
_RECORD_VERSION = 1


def pods_of(client: Client, deployment: Json) -> list[Json]:
    """Those that run or may yet run, stopping ones too."""
    labels = ",".join(f"{key}={value}" for key, value in deployment["spec"]["selector"]["matchLabels"].items())
    pods = client.list(PODS, key_of(deployment)[0], labels=labels)
    return [pod for pod in pods if dig(pod, "status", "phase") not in ("Failed", "Succeeded")]


def wait_until_healthy(client: Client, manifests: list[Json], seconds: int) -> None:
    def obstacles() -> str:
        return "; ".join(filter(None, (_obstacle(client, each) for each in manifests)))

    wait_until_clear(obstacles, seconds)


def remember(client: Client, manifest: Json) -> None:
    record = {"version": _RECORD_VERSION, "spec": manifest["spec"]}
    if _record(client, manifest) != record:
        annotations = {_HEALTHY_ANNOTATION: json.dumps(record, separators=(",", ":"))}
        client.patch(DEPLOYMENTS, *key_of(manifest), {"metadata": {"annotations": annotations}})


def last_healthy(client: Client, manifest: Json) -> Json | None:
    """The manifest to return to, if there is another."""
    record = _record(client, manifest)
    if dig(record, "version") != _RECORD_VERSION or record["spec"] == manifest["spec"]:
        return None
    return manifest | {"spec": record["spec"]}


def _read(client: Client, manifest: Json) -> Json:
    if not (stored := client.get(DEPLOYMENTS, *key_of(manifest))):
        raise ModuleError(f"{title(manifest)} was deleted during the run.")
    return stored


def _record(client: Client, manifest: Json) -> Json:
    try:
        record: Json = json.loads(annotations_of(_read(client, manifest)).get(_HEALTHY_ANNOTATION, ""))
    except ValueError:
        return {}
    return record


def _obstacle(client: Client, manifest: Json) -> str:
    stored = _read(client, manifest)
    status, wanted = stored.get("status") or {}, stored["spec"]["replicas"]
    if status.get("observedGeneration", 0) < stored["metadata"]["generation"]:
        return f"kube-controller-manager has not acted on {title(stored)}"
    pods = pods_of(client, stored)
    if all(status.get(count, 0) == wanted for count in ("replicas", "updatedReplicas", "availableReplicas")):
        # An old leader acts until it has gone. A Pod on a lost node is not ready, and may never go.
        stopping = [pod for pod in pods if is_deleting(pod) and _is_ready(pod)]
        return f"Pod {name_of(stopping[0])} is still stopping" if stopping else ""
    causes = (_cause(pod) for pod in pods if not _is_ready(pod) and not is_deleting(pod))
    cause = condition(stored, "ReplicaFailure").get("message") or next(causes, "its Pods have not stayed ready")
    return f"{title(stored)} is not healthy: {cause}"


def _is_ready(pod: Pod) -> bool:
    return condition(pod, "Ready").get("status") == "True"


def _cause(pod: Pod) -> str:
    waiting = dig(next(iter(dig(pod, "status", "containerStatuses") or ()), None), "state", "waiting")
    found = waiting or condition(pod, "PodScheduled")
    words = ": ".join(filter(None, (found.get("reason"), found.get("message"))))
    return f"Pod {name_of(pod)}: {words or 'not ready; see its log and its events'}"
