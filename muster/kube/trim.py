"""Cut-down objects for caches, which would otherwise spend most of their memory on unread fields."""

from collections.abc import Mapping
from functools import lru_cache
from typing import TypeVar, cast

import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, annotations_of, dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import (
    ContainerStatus,
    GameServer,
    Node,
    Pod,
    StoredCondition,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import POD_METADATA_ANNOTATION
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.match_endings import DISRUPTION
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.placement import requests_of
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.karpenter import EVICTION_ANNOTATIONS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.pod import pod_spec_of
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.tolerations import lasting

MEASURED_RESOURCES = ("cpu", "memory", "pods")

_IDENTITY = ("name", "namespace", "uid", "resourceVersion", "deletionTimestamp", "musterUnreadable")

_Part = TypeVar("_Part", bound=Mapping[str, object])


def _only(source: _Part | None, *fields: str) -> _Part:
    return cast("_Part", {field: source[field] for field in fields if field in source} if source else {})


def node_essentials(node: Node) -> Node:
    status = _only(node.get("status"), "addresses")
    status["allocatable"] = _only(dig(node, "status", "allocatable"), *MEASURED_RESOURCES)
    ready = (each for each in dig(node, "status", "conditions") or () if each["type"] == "Ready")
    status["conditions"] = [_only(each, "type", "status") for each in ready]
    return {
        "metadata": _only(node["metadata"], *_IDENTITY),
        "spec": _only(node.get("spec"), "unschedulable", "taints"),
        "status": status,
    }


def labelled_node(node: Node) -> Node:
    return node_essentials(node) | {"metadata": _only(node["metadata"], *_IDENTITY, "labels")}


def pod_essentials(pod: Pod) -> Pod:
    status = pod.get("status") or {}
    kept = _only(status, "phase", "reason", "message", "podIPs")
    if troubles := list(filter(_is_trouble, status.get("conditions") or ())):
        kept["conditions"] = [_only(each, "type", "status", "reason", "message") for each in troubles]
    if stopped := _not_running(status.get("containerStatuses")):
        kept["containerStatuses"] = stopped
    if stopped := _not_running(status.get("initContainerStatuses")):
        kept["initContainerStatuses"] = stopped
    metadata = _only(pod["metadata"], *_IDENTITY, "ownerReferences")
    if annotations := _only(annotations_of(pod), POD_METADATA_ANNOTATION, *EVICTION_ANNOTATIONS):
        metadata["annotations"] = annotations
    spec = _only(pod["spec"], "nodeName", "restartPolicy", "activeDeadlineSeconds")
    if tolerations := lasting(pod["spec"].get("tolerations")):
        spec["tolerations"] = tolerations
    # The whole Pod's requests stand in for those of its containers.
    sized: Json = {**_only(pod["spec"], "resources", "overhead")}
    for kind in ("initContainers", "containers"):
        sized[kind] = [_only(each, "resources", "restartPolicy") for each in dig(pod, "spec", kind) or ()]
    spec["resources"] = _measured_requests(orjson.dumps(sized))
    return {"metadata": metadata, "spec": spec, "status": kept}


@lru_cache(maxsize=256)
def _measured_requests(spec: bytes) -> Json:
    """A fleet's Pods are alike, and adding up their quantities costs more than all the rest of an event."""
    requests = requests_of(orjson.loads(spec))
    return {"requests": {name: f"{requests[name]}m" for name in MEASURED_RESOURCES}}


def _is_trouble(condition: StoredCondition) -> bool:
    return "reason" in condition and condition["status"] == ("True" if condition["type"] == DISRUPTION else "False")


def _not_running(containers: list[ContainerStatus] | None) -> list[ContainerStatus]:
    stopped = (each for each in containers or () if "running" not in each.get("state", {}))
    return [_only(each, "name", "state", "lastState") for each in stopped]


def server_without_spec(server: GameServer) -> GameServer:
    """Of the spec, it keeps only what says on which nodes the server may run."""
    metadata = _only(server["metadata"], *_IDENTITY, "labels", "annotations")
    kept: GameServer = {"metadata": metadata, "status": server.get("status") or {}}
    if placement := _only(pod_spec_of(server.get("spec") or {}), "nodeName", "tolerations"):
        kept["spec"] = {"template": {"spec": placement}}
    return kept
