"""Where Agones' own Pods run, how many there are, and what they are marked with."""

from __future__ import annotations

from collections.abc import Iterator

from ...kube.objects import Json, annotations_of, dig, key_of, labels_of, name_of
from ..game_accounts import pull_secrets_of
from .findings import Carry, Findings, Leave, carry, carry_metadata, operators_own
from .installation import SDK_ACCOUNT, Installation, Part

_SYSTEM_NODES = "agones.dev/agones-system"
_PREFERENCE = {"weight": 1, "preference": {"matchExpressions": [{"key": _SYSTEM_NODES, "operator": "Exists"}]}}
# Muster's Pods have the chart's defaults too.
_USUAL: Json = {
    "tolerations": [{"key": _SYSTEM_NODES, "operator": "Equal", "value": "true", "effect": "NoExecute"}],
    "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [_PREFERENCE]}},
    "schedulerName": "default-scheduler",
}
_PORTABLE = ("nodeSelector", "tolerations", "schedulerName", "runtimeClassName", "hostAliases", "dnsConfig")
_CHART_VOLUMES = frozenset({"certs", "logs", "tls", "client-ca"})
_CHART_PROBE = {"initialDelaySeconds": 3, "periodSeconds": 3, "failureThreshold": 3, "timeoutSeconds": 1}
_CHART_STRATEGIES = (None, {"maxSurge": "25%", "maxUnavailable": "25%"})
_ON_NODES = ("agones-extensions", "hostNetwork")
_CHART_API_PORT = 8081
_ALLOCATION_PORT = 8443
_OTHER_PORTS = frozenset({8080, 8121, 8444, 8445})


def pod_settings(agones: Installation, part: Part, service: str) -> Findings:
    yield from carry_metadata(part.template, "pods", service)
    if spec := _placement(part, service):
        yield carry(f"pods.{service}.spec", spec)
    if account := agones.one("ServiceAccount", part.pod.get("serviceAccountName", ""), key_of(part.deployment)[0]):
        yield from carry_metadata(account, "service_accounts", service)
        if operators_own(annotations_of(account)):
            reason = f"Its annotations are carried, but a cloud must also trust the new name, muster-{service}."
            yield Leave(f"The name of the account {part.pod['serviceAccountName']}", reason)
    for setting, reason in _unportable(part):
        yield Leave(f"{part.name}: {setting}", reason)


def replicas(part: Part, service: str) -> Findings:
    if count := part.deployment["spec"].get("replicas"):
        yield carry(f"{service}_replicas", min(count, 100))
    else:
        yield Leave(f"{part.name}: replicas", "It is scaled to 0, so Muster's default applies.")


def image_settings(agones: Installation, controller: Part) -> Findings:
    # The usual account keeps its own list. That of another account would be lost.
    replaced = [each for each in agones.all("ServiceAccount") if name_of(each) == agones.sdk_account != SDK_ACCOUNT]
    if secrets := [name for holder in (controller.pod, *replaced) for name in pull_secrets_of(holder)]:
        yield carry("image_pull_secrets", list(dict.fromkeys(secrets)))
    if (policy := controller.container.get("imagePullPolicy", "IfNotPresent")) != "IfNotPresent":
        yield carry("image_pull_policy", policy)


def sdk_accounts(agones: Installation, game_namespaces: list[str]) -> Findings:
    """Muster uses the usual account as it is, so only one of another name has anything to hand on."""
    for namespace in game_namespaces if agones.sdk_account != SDK_ACCOUNT else ():
        if account := agones.one("ServiceAccount", agones.sdk_account, namespace):
            yield from carry_metadata(account, "service_accounts", "sdk", namespace)


def allocator_ports(allocator: Part) -> Findings:
    """Agones' Service, which stays, names these ports by number."""
    ports = dict.fromkeys(filter(None, map(allocator.number, ("HTTP_PORT", "GRPC_PORT"))))
    for name, port in zip(("allocation", "grpc"), ports, strict=False):
        if port < 1024 or port in _OTHER_PORTS:
            yield Leave(f"{allocator.name}: port {port}", "Muster's allocator cannot listen there.")
        elif (name, port) != ("allocation", _ALLOCATION_PORT):
            yield carry(f"pods.allocator.ports.{name}", port)


def extensions_settings(agones: Installation, extensions: Part) -> Findings:
    """Muster's allocator does the job of Agones' extensions, so the API server must reach it as it reached them."""
    allocator = agones.part("allocator")
    port = extensions.number("WEBHOOK_PORT") or _CHART_API_PORT
    taken = {_ALLOCATION_PORT, *_OTHER_PORTS, *(map(allocator.number, ("HTTP_PORT", "GRPC_PORT")) if allocator else ())}
    if extensions.pod.get("hostNetwork"):
        yield from _host_network(agones, extensions)
        yield Leave(f"{extensions.name}: port {port}", "Agones holds it on its nodes, so Muster uses 8444.")
    elif port < 1024 or port in taken - {8444}:
        yield Leave(f"{extensions.name}: port {port}", "Muster's allocator cannot listen there, and uses 8444.")
    else:
        # A private cluster's firewall already admits the API server to this port.
        yield carry("pods.allocator.ports.api", port)
    if allocator and (differing := _own_settings(extensions, allocator)):
        reason = f"Muster's allocator does its job, with the settings of {allocator.name}."
        yield Leave(f"{extensions.name}: {', '.join(differing)}", reason)


def _host_network(agones: Installation, extensions: Part) -> Findings:
    if agones.allocator_security in ("tls", "none"):
        reason = "It would open an allocator that admits anyone on each node's address. See control_plane_pods."
        yield Leave(f"{extensions.name}: hostNetwork", reason)
        return
    yield carry("pods.allocator.host_network", True)
    # Each replica now needs a node of its own, and the cluster is known to have this many.
    yield from (each for each in replicas(extensions, "allocator") if isinstance(each, Carry))


def _own_settings(extensions: Part, allocator: Part) -> list[str]:
    def settings(part: Part) -> Json:
        amounts = part.container.get("resources") or {}
        return _placement(part, "allocator") | {
            "labels": operators_own(labels_of(part.template)),
            "annotations": operators_own(annotations_of(part.template)),
            "resources": [dig(amounts, side, name) for side in ("requests", "limits") for name in ("cpu", "memory")],
        }

    theirs, taken = settings(extensions), settings(allocator)
    return sorted(key for key, value in theirs.items() if any(value) and value != taken.get(key))


def _placement(part: Part, service: str) -> Json:
    spec = {field: part.pod[field] for field in _PORTABLE if part.pod.get(field)}
    if affinity := dig(part.pod, "affinity", "nodeAffinity"):
        spec["affinity"] = {"nodeAffinity": affinity}
    if constraints := part.pod.get("topologySpreadConstraints"):
        selector = {"matchLabels": {"app.kubernetes.io/name": f"muster-{service}"}}
        spec["topologySpreadConstraints"] = [each | {"labelSelector": selector} for each in constraints]
    return {field: value for field, value in spec.items() if value != _USUAL.get(field)}


def _unportable(part: Part) -> Iterator[tuple[str, str]]:
    pod = part.pod
    for field in ("podAffinity", "podAntiAffinity"):
        if dig(pod, "affinity", field):
            yield field, "It names Agones' Pods. Muster spreads its replicas over the nodes itself."
    if (name := pod.get("priorityClassName")) not in (None, "agones-system"):
        yield f"priorityClassName {name}", "Muster's class, muster-system, never preempts a game server."
    for field in ("livenessProbe", "readinessProbe"):
        if (probe := dig(part.container, field)) and not _CHART_PROBE.items() <= probe.items():
            yield field, "Muster's probes are timed for its own services."
    if dig(part.deployment, "spec", "strategy", "rollingUpdate") not in _CHART_STRATEGIES:
        yield "strategy", "Muster replaces one Pod at a time."
    for addition in _additions(part):
        yield addition, "The chart has no such value. Add it under control_plane_pods if Muster needs it too."


def _additions(part: Part) -> list[str]:
    pod = part.pod
    containers = (*pod["containers"], *(pod.get("initContainers") or ()))
    return [
        *(field for field in ("securityContext", "hostNetwork") if pod.get(field) and (part.name, field) != _ON_NODES),
        *(f"container {each['name']}" for each in containers if each is not part.container),
        *(f"volume {each['name']}" for each in pod.get("volumes") or () if each["name"] not in _CHART_VOLUMES),
    ]
