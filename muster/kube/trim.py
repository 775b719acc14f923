"""Cut-down objects for caches, which would otherwise spend most of their memory on unread fields."""

from collections.abc import Mapping
from typing import TypeVar, cast

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import annotations_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import (
    ContainerStatus,
    GameServer,
    Node,
    Pod,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import POD_METADATA_ANNOTATION

_IDENTITY = ("name", "namespace", "uid", "resourceVersion", "deletionTimestamp")

_Part = TypeVar("_Part", bound=Mapping[str, object])


def _only(source: _Part | None, *fields: str) -> _Part:
    return cast("_Part", {field: source[field] for field in fields if field in source} if source else {})


def node_essentials(node: Node) -> Node:
    return {
        "metadata": _only(node["metadata"], *_IDENTITY),
        "spec": _only(node.get("spec"), "unschedulable", "taints"),
        "status": _only(node.get("status"), "addresses"),
    }


def pod_essentials(pod: Pod) -> Pod:
    status = pod.get("status") or {}
    kept = _only(status, "phase", "reason", "message", "podIPs")
    if unmet := [each for each in status.get("conditions") or () if each["status"] == "False" and "reason" in each]:
        kept["conditions"] = [_only(each, "type", "status", "reason", "message") for each in unmet]
    if stopped := _not_running(status.get("containerStatuses")):
        kept["containerStatuses"] = stopped
    if stopped := _not_running(status.get("initContainerStatuses")):
        kept["initContainerStatuses"] = stopped
    metadata = _only(pod["metadata"], *_IDENTITY, "ownerReferences")
    if annotations := _only(annotations_of(pod), POD_METADATA_ANNOTATION):
        metadata["annotations"] = annotations
    return {"metadata": metadata, "spec": _only(pod["spec"], "nodeName", "restartPolicy"), "status": kept}


def _not_running(containers: list[ContainerStatus] | None) -> list[ContainerStatus]:
    return [_only(each, "name", "state") for each in containers or () if "running" not in each.get("state", {})]


def server_without_spec(server: GameServer) -> GameServer:
    metadata = _only(server["metadata"], *_IDENTITY, "labels", "annotations")
    return {"metadata": metadata, "status": server.get("status") or {}}
