"""Private. Following a Deployment's rollout, and returning to its last healthy release."""

from __future__ import annotations

import json

from .._kube.client import Client
from .._kube.polling import wait_until_clear
from .._rules.errors import MusterError
from .._rules.install.deployments import rollout_obstacle
from .._rules.install.objects import DEPLOYMENTS, title
from .._rules.kube.objects import Json, annotations_of, dig, key_of
from .._rules.kube.resources import PODS
from .._rules.kube.shapes import Pod, Unstructured

# The last healthy spec is kept on the Deployment, so that the next run can roll back an interrupted one.
_HEALTHY_ANNOTATION = "muster/last-healthy"
_RECORD_VERSION = 1


def pods_of(client: Client, deployment: Unstructured) -> list[Pod]:
    """Lists the Pods that run or may still run, including those that are stopping."""
    labels = ",".join(f"{key}={value}" for key, value in deployment["spec"]["selector"]["matchLabels"].items())
    pods = client.list(PODS, key_of(deployment)[0], labels=labels)
    return [pod for pod in pods if dig(pod, "status", "phase") not in ("Failed", "Succeeded")]


def wait_until_healthy(client: Client, manifests: list[Unstructured], seconds: int) -> None:
    def obstacles() -> str:
        return "; ".join(filter(None, (_obstacle(client, each) for each in manifests)))

    wait_until_clear(obstacles, seconds)


def remember(client: Client, manifest: Unstructured) -> None:
    record = {"version": _RECORD_VERSION, "spec": manifest["spec"]}
    if _record(client, manifest) != record:
        annotations = {_HEALTHY_ANNOTATION: json.dumps(record, separators=(",", ":"))}
        client.patch(DEPLOYMENTS, *key_of(manifest), {"metadata": {"annotations": annotations}})


def last_healthy(client: Client, manifest: Unstructured) -> Unstructured | None:
    """Returns the manifest of the last healthy release, or None if there is none that differs from `manifest`."""
    record = _record(client, manifest)
    if dig(record, "version") != _RECORD_VERSION or record["spec"] == manifest["spec"]:
        return None
    return manifest | {"spec": record["spec"]}


def _read(client: Client, manifest: Unstructured) -> Unstructured:
    if not (stored := client.get(DEPLOYMENTS, *key_of(manifest))):
        raise MusterError(f"{title(manifest)} was deleted during the run.")
    return stored


def _record(client: Client, manifest: Unstructured) -> Json:
    try:
        record: Json = json.loads(annotations_of(_read(client, manifest)).get(_HEALTHY_ANNOTATION, ""))
    except ValueError:
        return {}
    return record


def _obstacle(client: Client, manifest: Unstructured) -> str:
    stored = _read(client, manifest)
    return rollout_obstacle(stored, pods_of(client, stored))
