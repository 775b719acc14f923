"""Cut-down objects for caches, which would otherwise spend most of their memory on unread fields."""

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, annotations_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer, Node, Pod
from ansible_collections.muster.agones.plugins.module_utils._rules.names import POD_METADATA_ANNOTATION

_IDENTITY = ("name", "namespace", "uid", "resourceVersion", "deletionTimestamp")


def _only(source: Json | None, *fields: str) -> Json:
    return {field: source[field] for field in fields if field in source} if source else {}


def node_essentials(node: Node) -> Json:
    return {
        "metadata": _only(node["metadata"], *_IDENTITY),
        "spec": _only(node.get("spec"), "unschedulable", "taints"),
        "status": _only(node.get("status"), "addresses"),
    }


def pod_essentials(pod: Pod) -> Json:
    status = pod.get("status") or {}
    kept = _only(status, "phase", "reason", "message", "podIPs")
    if unmet := [each for each in status.get("conditions") or () if each["status"] == "False" and "reason" in each]:
        kept["conditions"] = [_only(each, "type", "status", "reason", "message") for each in unmet]
    for field in ("containerStatuses", "initContainerStatuses"):
        if stopped := [each for each in status.get(field) or () if "running" not in each.get("state", {})]:
            kept[field] = [_only(each, "name", "state") for each in stopped]
    metadata = _only(pod["metadata"], *_IDENTITY, "ownerReferences")
    if annotations := _only(annotations_of(pod), POD_METADATA_ANNOTATION):
        metadata["annotations"] = annotations
    return {"metadata": metadata, "spec": _only(pod["spec"], "nodeName", "restartPolicy"), "status": kept}


def server_without_spec(server: GameServer) -> Json:
    metadata = _only(server["metadata"], *_IDENTITY, "labels", "annotations")
    return {"metadata": metadata, "status": server.get("status") or {}}
