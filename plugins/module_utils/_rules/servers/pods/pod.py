"""The Pod that runs a GameServer."""

from __future__ import annotations

import copy
import json
import math

from ... import names
from ...errors import InvalidError
from ...kube.objects import dig, name_of, owner_reference
from ...kube.patches import merged
from ...kube.quantities import quantity
from ...kube.shapes import (
    Container,
    ContainerPort,
    GameServer,
    GameServerSpec,
    Health,
    Metadata,
    Pod,
    PodSpec,
    SdkServer,
)
from ..defaults import eviction_of
from .karpenter import karpenter_changes
from .sidecar_settings import Sidecar

HEALTH_PORT = 8080

_NEVER = 2**31 - 1
_PROBE_SECONDS = 3
_START_SECONDS = 60
_START_CPU_SECONDS = 6
_TOKEN_VOLUME = "muster-sidecar-token"
_TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"


def build_pod(server: GameServer, sidecar: Sidecar) -> Pod:
    """The server must already have its defaults and host ports. A value in its Pod template always wins."""
    spec = server["spec"]
    pod_spec = copy.deepcopy(pod_spec_of(spec))
    game = _container(pod_spec, spec.get("container"), "spec.container")
    if not pod_spec.get("hostname"):
        pod_spec["hostname"] = name_of(server).replace(".", "-")
    if not pod_spec.get("restartPolicy"):
        pod_spec["restartPolicy"] = "Never"
    _add_ports(pod_spec, spec)
    _add_sdk_ports(pod_spec, spec["sdkServer"])
    _add_health_probe(game, spec["health"])
    sidecar_container = _sidecar_container(server, sidecar)
    _use_sdk_account(pod_spec, sidecar_container)
    if spec["scheduling"] == names.PACKED:
        _prefer_other_servers(pod_spec)
    pod_spec["initContainers"] = [sidecar_container, *(pod_spec.get("initContainers") or ())]

    metadata = pod_metadata_of(server) | {"name": name_of(server), "namespace": server["metadata"]["namespace"]}
    metadata["annotations"] = merged(metadata["annotations"], karpenter_changes(metadata["annotations"]))
    if passthrough := _passthrough_positions(pod_spec, spec):
        metadata["annotations"][names.PASSTHROUGH_ANNOTATION] = json.dumps(passthrough, separators=(",", ":"))
    # In a dry run the server has no uid yet, so it cannot own the Pod.
    if server["metadata"].get("uid"):
        metadata["ownerReferences"] = [owner_reference(server)]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec}


def pod_spec_of(spec: GameServerSpec) -> PodSpec:
    return (spec.get("template") or {}).get("spec") or {}


def pod_metadata_of(server: GameServer) -> Metadata:
    spec = server["spec"]
    template = dig(spec, "template", "metadata") or {}
    eviction = eviction_of(spec)
    labels = {names.SAFE_TO_EVICT_LABEL: _flag(eviction != "Never")} | (template.get("labels") or {})
    labels |= {names.ROLE_LABEL: "gameserver", names.GAMESERVER_LABEL: name_of(server)}
    annotations = {names.AUTOSCALER_EVICT_ANNOTATION: _flag(eviction == "Always")} | (template.get("annotations") or {})
    annotations |= {
        names.CONTAINER_ANNOTATION: spec.get("container") or "",
        names.SDK_VERSION_ANNOTATION: names.AGONES_VERSION,
    }
    metadata: Metadata = {"labels": labels, "annotations": annotations}
    return metadata | {"finalizers": template["finalizers"]} if template.get("finalizers") else metadata


def _flag(value: bool) -> str:
    return "true" if value else "false"


def _containers(pod_spec: PodSpec) -> list[Container]:
    return [*(pod_spec.get("containers") or ()), *(pod_spec.get("initContainers") or ())]


def _container(pod_spec: PodSpec, name: str | None, field: str) -> Container:
    for container in _containers(pod_spec):
        if name and container.get("name") == name:
            return container
    known = ", ".join(str(container.get("name")) for container in _containers(pod_spec))
    raise InvalidError(field, f"must name one of the Pod template's containers ({known or 'it has none'})")


def _add_ports(pod_spec: PodSpec, spec: GameServerSpec) -> None:
    for position, port in enumerate(spec.get("ports") or ()):
        entry: ContainerPort = {"containerPort": port.get("containerPort", 0), "protocol": port["protocol"]}
        if port["portPolicy"] != "None" and port.get("hostPort"):
            entry["hostPort"] = port["hostPort"]
        container = _container(pod_spec, port.get("container"), f"spec.ports[{position}].container")
        container["ports"] = [*(container.get("ports") or ()), entry]


def _passthrough_positions(pod_spec: PodSpec, spec: GameServerSpec) -> dict[str, list[int]]:
    numbers = {port.get("hostPort") for port in spec.get("ports") or () if port["portPolicy"] == "Passthrough"}
    positions = {
        container["name"]: [
            at for at, port in enumerate(container.get("ports") or ()) if port.get("hostPort", 0) in numbers
        ]
        for container in (_containers(pod_spec) if numbers else ())
    }
    return {name: found for name, found in positions.items() if found}


def _add_sdk_ports(pod_spec: PodSpec, sdk: SdkServer) -> None:
    ports = {"AGONES_SDK_GRPC_PORT": sdk["grpcPort"], "AGONES_SDK_HTTP_PORT": sdk["httpPort"]}
    for container in _containers(pod_spec):
        container["env"] = [variable for variable in container.get("env") or () if variable.get("name") not in ports]
        container["env"] += [{"name": name, "value": str(port)} for name, port in ports.items()]


def _add_health_probe(game: Container, health: Health) -> None:
    if not health.get("disabled") and not game.get("livenessProbe"):
        # This probe only tells the sidecar when to begin its checks. It must never kill the game, because it also fails
        # while the sidecar is down. The controller stops a game that the sidecar has found silent.
        game["livenessProbe"] = {
            "httpGet": {"path": "/gshealthz", "port": HEALTH_PORT},
            "initialDelaySeconds": health["initialDelaySeconds"],
            "periodSeconds": health["periodSeconds"],
            "failureThreshold": _NEVER,
        }


def _use_sdk_account(pod_spec: PodSpec, sidecar: Container) -> None:
    """The other containers may face the internet, so only the sidecar gets the account's token."""
    account = pod_spec.get("serviceAccountName") or pod_spec.get("serviceAccount")
    if account and account != names.SDK_SERVICE_ACCOUNT:
        return
    for container in _containers(pod_spec):
        if any(mount.get("name") == _TOKEN_VOLUME for mount in container.get("volumeMounts") or ()):
            raise InvalidError(
                f"container {container['name']}",
                f"the volume {_TOKEN_VOLUME} is the sidecar's alone; for a token, name a service account of your own",
            )
    sources = [
        # For this one lifetime, the API server goes on accepting a token that the kubelet has failed to renew.
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}]}},
    ]
    pod_spec["serviceAccountName"] = names.SDK_SERVICE_ACCOUNT
    pod_spec["automountServiceAccountToken"] = False
    pod_spec["volumes"] = [*(pod_spec.get("volumes") or ()), {"name": _TOKEN_VOLUME, "projected": {"sources": sources}}]
    sidecar["volumeMounts"] = [{"name": _TOKEN_VOLUME, "mountPath": _TOKEN_PATH, "readOnly": True}]


def _prefer_other_servers(pod_spec: PodSpec) -> None:
    affinity = pod_spec["affinity"] = pod_spec.get("affinity") or {}
    pod_affinity = affinity["podAffinity"] = affinity.get("podAffinity") or {}
    term = {"topologyKey": names.HOSTNAME_LABEL, "labelSelector": {"matchLabels": {names.ROLE_LABEL: "gameserver"}}}
    field = "preferredDuringSchedulingIgnoredDuringExecution"
    pod_affinity[field] = [*(pod_affinity.get(field) or ()), {"weight": 100, "podAffinityTerm": term}]


def _sidecar_container(server: GameServer, sidecar: Sidecar) -> Container:
    sdk = server["spec"]["sdkServer"]
    gates = f"CountsAndLists=true&PlayerTracking={_flag(sidecar.player_tracking)}&SidecarContainers=true"
    container: Container = {
        "name": names.SIDECAR_CONTAINER,
        "image": sidecar.image,
        "restartPolicy": "Always",
        "args": [f"--grpc-port={sdk['grpcPort']}", f"--http-port={sdk['httpPort']}"],
        "env": [
            {"name": "GAMESERVER_NAME", "value": name_of(server)},
            {"name": "POD_NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}},
            {"name": "FEATURE_GATES", "value": gates},
            {"name": "LOG_LEVEL", "value": sdk["logLevel"]},
            {"name": "REQUESTS_RATE_LIMIT", "value": "500ms"},
        ],
        "resources": sidecar.resources,
        "securityContext": sidecar.security_context,
        # This waits out a slow start. A startup probe would not do: the game could then turn Ready before the kubelet
        # reports its Pod as running, and a drain could evict it.
        "livenessProbe": {
            "httpGet": {"path": "/healthz", "port": HEALTH_PORT},
            "initialDelaySeconds": _PROBE_SECONDS,
            "periodSeconds": _PROBE_SECONDS,
            "timeoutSeconds": _PROBE_SECONDS,
            "failureThreshold": math.ceil(_seconds_to_start(sidecar) / _PROBE_SECONDS),
        },
    }
    if sidecar.pull_policy:
        container["imagePullPolicy"] = sidecar.pull_policy
    return container


def _seconds_to_start(sidecar: Sidecar) -> float:
    """On a busy node Python may take many seconds to start, and under a small CPU limit longer still."""
    cores = quantity(dig(sidecar.resources, "limits", "cpu")) or 1
    return max(_START_SECONDS, _START_CPU_SECONDS / float(cores))
