"""The Pod that pulls a build's images onto one node, and what its status says of the pull.

Its containers have a command that no image holds. A kubelet pulls each image before it tries the command, so the image
needs no shell, and nothing in it runs. The Pod names its node, so the scheduler preempts nothing for it.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from typing import cast

from .. import names
from ..kube.objects import Json, Key, dig, labels_of, name_of, owner_reference
from ..kube.shapes import Container, ContainerStatus, Fleet, Pod, PodSpec
from ..servers.pods.pod import pod_spec_of
from .templates import server_spec_of

# A game's template may carry the label too.
PULL_POD_SELECTOR = f"{names.PULL_FOR_LABEL},{names.ROLE_LABEL}!=gameserver"

_COMMAND = "/muster-pre-pull-runs-nothing"
_CONTAINER_PREFIX = "pull-"
_NAME_LENGTH = 45
_MESSAGE_LENGTH = 400
_POD_FIELDS = (
    *("imagePullSecrets", "runtimeClassName", "os", "nodeSelector", "tolerations"),
    *("securityContext", "hostUsers", "hostNetwork"),
)
# With no request the Pod fits on a packed node. A quota may demand that each amount is stated.
_SMALL_LIMITS = {"cpu": "100m", "memory": "64Mi", "ephemeral-storage": "16Mi"}
_PULL_ERRORS = (
    *("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"),
    *("ImageInspectError", "RegistryUnavailable", "SignatureValidationFailed"),
)
_ERRORS_AFTER_THE_PULL = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")


def build_of(fleet: Fleet) -> str:
    """Changes with everything in the template that a pull depends on."""
    return _digest(_spec(fleet, small=False))


def pull_pods(fleet: Fleet, node: str) -> list[Pod]:
    """The Pods to try in turn. The second has the game's resources, for a LimitRange that refuses the first."""
    name = f"{name_of(fleet)[:_NAME_LENGTH].rstrip('.')}-pull-{_digest([name_of(fleet), build_of(fleet), node])}"
    return [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "name": name,
                "namespace": fleet["metadata"]["namespace"],
                # With the template's labels, the game's Services and disruption budgets would select this Pod.
                "labels": {names.PULL_FOR_LABEL: name_of(fleet), names.PULL_BUILD_LABEL: build_of(fleet)},
                "ownerReferences": [owner_reference(fleet) | {"blockOwnerDeletion": False}],
            },
            "spec": _spec(fleet, small=small) | {"nodeName": node},
        }
        for small in (True, False)
    ]


def pulls_for(pod: Pod) -> Key:
    """The Fleet that its label names. A Pod that was restored from a backup has no owner."""
    return pod["metadata"]["namespace"], labels_of(pod).get(names.PULL_FOR_LABEL, "")


def has_pulled(pod: Pod) -> bool:
    statuses = _statuses(pod)
    return bool(statuses) and all(_is_past_the_pull(each.get("state")) for each in statuses)


def was_turned_away(pod: Pod) -> bool:
    """Whether the kubelet refused or evicted the Pod, as it does when its node is full."""
    return dig(pod, "status", "phase") == "Failed" and not has_pulled(pod)


def pull_error(pod: Pod) -> str | None:
    images = {each["name"]: each.get("image") for each in pod["spec"]["containers"]}
    for status in _statuses(pod):
        waiting = dig(status, "state", "waiting") or {}
        if waiting.get("reason") in _PULL_ERRORS:
            cause = f"{waiting['reason']}: {waiting.get('message', '')}"[:_MESSAGE_LENGTH]
            return f"node {pod['spec']['nodeName']} cannot pull {images[status['name']]}: {cause}"
    return None


def _statuses(pod: Pod) -> list[ContainerStatus]:
    """Leaves out any container that a webhook has added."""
    statuses = dig(pod, "status", "containerStatuses") or ()
    return [each for each in statuses if each["name"].startswith(_CONTAINER_PREFIX)]


def _is_past_the_pull(state: Json | None) -> bool:
    if (ended := dig(state, "terminated")) is not None:
        # A kubelet gives this reason to the containers that it never got to, when it ends their Pod.
        return bool(ended.get("reason") != "ContainerStatusUnknown")
    return dig(state, "running") is not None or dig(state, "waiting", "reason") in _ERRORS_AFTER_THE_PULL


def _spec(fleet: Fleet, *, small: bool) -> PodSpec:
    game = cast("Json", pod_spec_of(server_spec_of(fleet)))
    spec = {field: game[field] for field in _POD_FIELDS if game.get(field) is not None}
    if node_affinity := dig(game, "affinity", "nodeAffinity"):
        spec["affinity"] = {"nodeAffinity": node_affinity}
    # A quota may admit only the game's class. But for a system class, a kubelet would evict other Pods to make room.
    if (priority := game.get("priorityClassName")) and not priority.startswith("system-"):
        spec["priorityClassName"] = priority
    if not small and game.get("resources"):
        spec["resources"] = game["resources"]
    users = {(each.get("image"), each.get("imagePullPolicy")): each for each in _image_users(game)}
    spec |= {
        "containers": [_container(at, each, small=small) for at, each in enumerate(users.values())],
        "serviceAccountName": game.get("serviceAccountName") or game.get("serviceAccount") or names.SDK_SERVICE_ACCOUNT,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "restartPolicy": "Never",
        # A dead node then cannot hold up the Pod's deletion.
        "terminationGracePeriodSeconds": 0,
    }
    return cast("PodSpec", spec)


def _image_users(game: Json) -> Iterator[Json]:
    containers = [*(game.get("containers") or ()), *(game.get("initContainers") or ())]
    for volume in game.get("volumes") or ():
        if containers and (image := dig(volume, "image", "reference")):
            yield containers[0] | {"image": image, "imagePullPolicy": volume["image"].get("pullPolicy")}
    yield from containers


def _container(position: int, source: Json, *, small: bool) -> Container:
    own = {
        part: {name: amount for name, amount in (dig(source, "resources", part) or {}).items() if name in _SMALL_LIMITS}
        for part in ("requests", "limits")
    }
    stated = {"cpu", "memory", *own["requests"], *own["limits"]}
    limits = {name: amount for name, amount in _SMALL_LIMITS.items() if name in stated}
    container = {field: source[field] for field in ("image", "imagePullPolicy", "securityContext") if source.get(field)}
    container |= {
        "name": f"{_CONTAINER_PREFIX}{position}",
        "command": [_COMMAND],
        "resources": {"requests": dict.fromkeys(limits, "0"), "limits": limits} if small else own,
    }
    return cast("Container", container)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]
