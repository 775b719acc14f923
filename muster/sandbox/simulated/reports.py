"""What a simulated node reports about itself and its Pods."""

from dataclasses import dataclass

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, annotations_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Node, Pod
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.names import HOSTNAME_LABEL

SIMULATE_ANNOTATION = "muster/simulate"
SECONDS_ANNOTATION = "muster/simulate-seconds"
# On a Node: images, with commas between them.
MISSING_IMAGES_ANNOTATION = "muster/simulate-missing-images"
SLOW_IMAGES_ANNOTATION = "muster/simulate-slow-images"

_DEFAULT_SLOW_SECONDS = "5"
_MAX_SLOW_SECONDS = 86400
_ROOM = {"cpu": "128", "memory": "512Gi", "ephemeral-storage": "1Ti", "pods": "110"}


@dataclass(frozen=True)
class Behaviour:
    ready_after: float | None = None
    """Seconds from the Pod's start until its game is Ready; None for never."""
    failure: str = ""
    """Why the Pod fails instead of running."""


def behaviour_of(pod: Pod) -> Behaviour:
    annotations = annotations_of(pod)
    match annotations.get(SIMULATE_ANNOTATION):
        case None:
            return Behaviour(ready_after=0)
        case "never":
            return Behaviour()
        case "crash":
            return Behaviour(failure="simulated crash")
        case "slow":
            return _slow(annotations.get(SECONDS_ANNOTATION, _DEFAULT_SLOW_SECONDS))
        case other:
            return Behaviour(failure=f"{SIMULATE_ANNOTATION}: {other[:40]!r} is not one of slow, never, crash")


def _slow(text: str) -> Behaviour:
    try:
        if 0 <= float(text) <= _MAX_SLOW_SECONDS:
            return Behaviour(ready_after=float(text))
    except ValueError:
        pass
    return Behaviour(failure=f"{SECONDS_ANNOTATION}: {text[:40]!r} is not a number from 0 to {_MAX_SLOW_SECONDS}")


def node(name: str, *addresses: str) -> Node:
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOSTNAME_LABEL: name, "kubernetes.io/os": "linux"}},
        "status": {
            "capacity": _ROOM,
            "allocatable": _ROOM,
            "conditions": [{"type": "Ready", "status": "True", "reason": "Simulated"}],
            "addresses": [{"type": "InternalIP", "address": address} for address in addresses],
        },
    }


def pulling_status(pod: Pod, host: Node | None) -> Json | None:
    """The status of a Pod that waits for an image, or None if its node can pull them all."""
    annotations = annotations_of(host) if host else {}
    missing, slow = (
        annotations.get(key, "").replace(",", " ").split()
        for key in (MISSING_IMAGES_ANNOTATION, SLOW_IMAGES_ANNOTATION)
    )
    containers = pod["spec"]["containers"]
    if not any(each["image"] in missing + slow for each in containers):
        return None

    def waiting(image: str) -> Json:
        failure = {"reason": "ErrImagePull", "message": f'failed to pull image "{image}": simulated: not found'}
        return {"waiting": failure if image in missing else {"reason": "ContainerCreating"}}

    return {
        "containerStatuses": [
            {"name": each["name"], "image": each["image"], "ready": False, "state": waiting(each["image"])}
            for each in containers
        ]
    }


def started_status(pod: Pod, host_address: str | None, pod_addresses: list[str], now: float) -> Json:
    """The status that a Pod gets once it has its images: running, or failed."""
    failure, started = behaviour_of(pod).failure, timestamp(now)
    crashed = {"terminated": {"exitCode": 1, "reason": "Error", "message": failure}}
    state = crashed if failure else {"running": {"startedAt": started}}
    ready = {"type": "Ready", "status": "False" if failure else "True", "lastTransitionTime": started}
    others = [condition for condition in pod["status"].get("conditions", []) if condition["type"] != "Ready"]
    return {
        "phase": "Failed" if failure else "Running",
        "message": failure or None,
        "startTime": started,
        "hostIP": host_address,
        "podIP": pod_addresses[0],
        "podIPs": [{"ip": address} for address in pod_addresses],
        "conditions": [*others, ready],
        "containerStatuses": [
            {"name": container["name"], "image": container["image"], "ready": not failure, "state": state}
            for container in pod["spec"]["containers"]
        ],
    }


def killed_status(pod: Pod, container: str) -> Json:
    """The status of a running Pod after SIGKILL has hit one of its containers."""
    killed = {"ready": False, "state": {"terminated": {"exitCode": 137, "reason": "Error"}}}
    statuses = [
        {**each, **killed} if each["name"] == container else each for each in pod["status"]["containerStatuses"]
    ]
    return {"phase": "Failed" if len(statuses) == 1 else "Running", "containerStatuses": statuses}
