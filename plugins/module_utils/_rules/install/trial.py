"""The short-lived objects that show, before anything is installed or stopped, that the services will work.

The API server reaches a webhook as it reaches an APIService: through a Service, over the same network. So the trial
points a webhook at a stand-in on the allocator's port. An APIService that fails would break discovery and the deletion
of every namespace, while this webhook sees only the trial's own dry run.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Final, cast

from ..kube.objects import Json, dig, key_of, name_of
from ..kube.resources import PODS
from ..kube.selectors import parse_label_selector
from ..kube.shapes import Object, Unstructured
from ..kube.timestamps import parse_timestamp
from .objects import API_SERVICES, DEPLOYMENTS, NETWORK_POLICIES, PART_LABEL, SERVICES, condition, resource_for
from .rights import Right

PART: Final = "trial"
WEBHOOKS = resource_for("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
KINDS: Final = (WEBHOOKS, SERVICES, NETWORK_POLICIES, PODS)
RIGHTS: Final[list[Right]] = [
    (verb, kind.api_version.rpartition("/")[0], kind.plural) for kind in KINDS for verb in ("create", "delete")
]

ALLOCATOR: Final = "muster-allocator"
_NAME = "muster-trial"
_WEBHOOK = "trial.muster.invalid"
_STANDS_IN_FOR = "muster/trial-of"
_RUN_LABEL = "muster/trial-run"
# On a node's network, a stand-in must leave the ports of the running services and of Agones alone.
_SPARE_PORT = 8138
_SPARE_HEALTH_PORT = 8139
# Go's words for a TLS greeting that was answered: by a stand-in in plain text, or by an allocator that runs already.
_ANSWERED = re.compile(r"server gave HTTP response to HTTPS client|x509: ")
# An APIService that has failed for this long is not having a hiccup.
_DEAD_SECONDS = 600


@dataclass(frozen=True)
class Route:
    """Where the API server sends a GameServerAllocation."""

    service: str
    service_port: int
    port: int
    host: str | None = None
    """The name of the host that runs the allocator, or None if that runs in Pods."""
    host_network: bool = False


def find(objects: Sequence[Unstructured], kind: str, name: str | None = None) -> Unstructured | None:
    return next((each for each in objects if each["kind"] == kind and name in (None, name_of(each))), None)


def route_of(objects: Sequence[Unstructured]) -> Route | None:
    """Follows the APIService among `objects` to its port. None if a link is missing."""
    target = dig(find(objects, API_SERVICES.kind), "spec", "service")
    if not target or not (service := find(objects, SERVICES.kind, target["name"])):
        return None
    if host := service["spec"].get("externalName"):
        return Route(target["name"], target["port"], target["port"], host)
    pod = dig(find(objects, DEPLOYMENTS.kind, ALLOCATOR), "spec", "template", "spec")
    if not pod or not (port := _api_port(pod)):
        return None
    return Route(target["name"], target["port"], port, host_network=bool(pod.get("hostNetwork")))


def holds_port(allocator: Unstructured | None, route: Route) -> bool:
    """Whether running allocators have the route's port on their nodes, so that a stand-in may find no node."""
    pod = dig(allocator, "spec", "template", "spec")
    return bool(route.host_network and pod and pod.get("hostNetwork") and _api_port(pod) == route.port)


def is_available(api: Object | None) -> bool:
    return condition(api, "Available").get("status") == "True"


def is_dead(api: Object, now: float) -> bool:
    since = parse_timestamp(condition(api, "Available").get("lastTransitionTime"))
    return not is_available(api) and since is not None and now - since > _DEAD_SECONDS


def stand_in(deployment: Unstructured, seconds: int) -> Unstructured:
    """A Pod that is placed, limited and labelled as the Deployment's are, and runs the ping service on its port."""
    template = deployment["spec"]["template"]
    pod, container = template["spec"], template["spec"]["containers"][0]
    ports = {each["name"]: each["containerPort"] for each in container["ports"] if each["name"] in ("api", "http")}
    if "api" in ports and pod.get("hostNetwork"):
        ports["http"] = _SPARE_HEALTH_PORT
    port = ports.get("api", _SPARE_PORT)
    arguments = ["ping", f"--http-port={port}", f"--udp-port={port}", f"--health-port={ports['http']}"]
    arguments += [each for each in container["args"] if each.startswith("--address=")]
    declared = [{"name": name, "containerPort": number} for name, number in ports.items()]
    # The account, the priority class and the Secrets may not exist yet.
    volumes = [each for each in pod.get("volumes") or () if "emptyDir" in each]
    mounts = [each for each in container.get("volumeMounts") or () if each["name"] in {v["name"] for v in volumes}]
    spec = {key: pod[key] for key in pod.keys() - {"serviceAccountName", "priorityClassName", "initContainers"}} | {
        "containers": [container | {"args": arguments, "ports": declared, "volumeMounts": mounts}],
        "volumes": volumes,
        "automountServiceAccountToken": False,
        # Nothing ever opens this gate, so the Services that select these labels send the Pod no caller.
        "readinessGates": [{"conditionType": "muster/trial-only"}],
        # The Pod of an interrupted run ends by itself.
        "activeDeadlineSeconds": seconds,
        "terminationGracePeriodSeconds": 1,
    }
    metadata = {
        "name": f"{_NAME}-{name_of(deployment).removeprefix('muster-')}",
        "namespace": key_of(deployment)[0],
        "labels": template["metadata"]["labels"] | {PART_LABEL: PART, _STANDS_IN_FOR: name_of(deployment)},
        "annotations": template["metadata"].get("annotations") or {},
    }
    return _object(PODS.api_version, PODS.kind, metadata, {"spec": spec})


def way_to_stand_in(objects: Sequence[Unstructured], route: Route) -> Iterator[Unstructured]:
    """Copies of the route's Service, and of the NetworkPolicies that will let callers reach the allocator."""
    labels = dig(find(objects, DEPLOYMENTS.kind, ALLOCATOR), "spec", "template", "metadata", "labels") or {}
    selector = {_STANDS_IN_FOR: ALLOCATOR}
    for obj in objects:
        if obj["kind"] == SERVICES.kind and name_of(obj) == route.service:
            yield _copy(obj, _NAME, {} if route.host else {"selector": selector, "publishNotReadyAddresses": True})
        elif obj["kind"] == NETWORK_POLICIES.kind and parse_label_selector(obj["spec"]["podSelector"], "").matches(
            labels
        ):
            yield _copy(obj, f"{_NAME}-{name_of(obj)}", {"podSelector": {"matchLabels": selector}})


def webhook(namespace: str, route: Route, run: str) -> Unstructured:
    hook = {
        "name": _WEBHOOK,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
        "timeoutSeconds": 5,
        "clientConfig": {"service": {"namespace": namespace, "name": _NAME, "port": route.service_port}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "objectSelector": {"matchLabels": {_RUN_LABEL: run}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
    }
    metadata = {"name": _NAME, "labels": {PART_LABEL: PART}}
    return _object(WEBHOOKS.api_version, WEBHOOKS.kind, metadata, {"webhooks": [hook]})


def knock(namespace: str, run: str) -> Unstructured:
    """The only object that the webhook of this run is called for."""
    return _object("v1", "ConfigMap", {"name": _NAME, "namespace": namespace, "labels": {_RUN_LABEL: run}}, {})


def was_called(refusal: str) -> bool:
    return _WEBHOOK in refusal


def was_answered(refusal: str) -> bool:
    return was_called(refusal) and bool(_ANSWERED.search(refusal))


def unreachable_problem(route: Route, refusal: str) -> str:
    if route.host:
        place, advice = route.host, " Check control_plane_host_api_name and control_plane_host_address too."
    else:
        place = "the nodes that run the allocator" if route.host_network else "the allocator's Pods"
        advice = " A NetworkPolicy can block it too."
    return (
        f"The API server cannot reach {place} on TCP port {route.port}, so nothing was installed or stopped.\n"
        f"Open port {route.port} in the firewall, for connections from the API server.{advice}\n"
        "Or set control_plane_allocation_api: false, and allocate over REST or gRPC or with the allocation module.\n"
        f"The API server's words: {refusal.rpartition('failed to call webhook: ')[2]}"
    )


def _api_port(pod: Json) -> int | None:
    ports = pod["containers"][0].get("ports") or ()
    return next((each["containerPort"] for each in ports if each.get("name") == "api"), None)


def _copy(obj: Unstructured, name: str, changes: Json) -> Unstructured:
    metadata = {"name": name, "namespace": key_of(obj)[0], "labels": {PART_LABEL: PART}}
    return _object(obj["apiVersion"], obj["kind"], metadata, {"spec": obj["spec"] | changes})


def _object(api_version: str, kind: str, metadata: Json, fields: Json) -> Unstructured:
    return cast("Unstructured", {"apiVersion": api_version, "kind": kind, "metadata": metadata} | fields)
