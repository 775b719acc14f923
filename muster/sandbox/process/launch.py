"""Turns a container's spec into the local process that stands for it, and the probes that watch that process."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Container, Pod, Probe
from ansible_collections.muster.agones.plugins.module_utils._rules.names import SIDECAR_CONTAINER
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.pod import HEALTH_PORT
from muster.sandbox.ports import LOOPBACK

ProbeKind = Literal["startupProbe", "livenessProbe", "readinessProbe"]
PROBES: tuple[ProbeKind, ...] = ("startupProbe", "livenessProbe", "readinessProbe")

SIDECAR_VARIABLE = "_MUSTER_SIDECAR_PROGRAM"
"""With this, a benchmark runs Agones' sidecar, which takes the same flags."""

_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")
_METADATA_ENTRY = re.compile(r"metadata\.(labels|annotations)\['(.*)'\]")
_SIDECAR_ROUTES = ("/healthz", "/gshealthz")


class CannotRunError(Exception):
    """The message goes in the Pod's status, and says what to change."""


@dataclass(frozen=True)
class SidecarSetting:
    """Pods share `localhost`, where SDK clients look for their sidecar, so each sidecar gets ports of its own."""

    grpc_port: int
    http_port: int
    health_port: int
    kubeconfig: Path


@dataclass(frozen=True)
class Setting:
    """What a Pod's containers have in common."""

    pod: Pod
    pod_address: str
    node_address: str
    working_folder: Path
    environment: Mapping[str, str]
    sidecar: SidecarSetting | None


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    environment: dict[str, str]
    folder: Path
    probes: dict[ProbeKind, Probe]
    """Each probe already names the local address and port number that it must reach."""


def launch_of(container: Container, setting: Setting) -> Launch:
    variables = _variables(container, setting)
    argv = [expanded(word, variables) for word in (*container.get("command", ()), *container.get("args", ()))]
    if container["name"] == SIDECAR_CONTAINER and (sidecar := setting.sidecar):
        other = setting.environment.get(SIDECAR_VARIABLE)
        argv = [
            *([other] if other else [sys.executable, "-P", "-m", "muster", "sidecar"]),
            "--address=localhost",
            *(f"--grpc-port={sidecar.grpc_port}", f"--http-port={sidecar.http_port}"),
            *(f"--health-port={sidecar.health_port}", f"--kubeconfig={sidecar.kubeconfig}"),
        ]
    elif not container.get("command"):
        raise CannotRunError(f"container {container['name']}: process nodes run no images; give it a command")
    return Launch(
        argv,
        {**setting.environment, "HOSTNAME": setting.pod["metadata"]["name"], **variables},
        setting.working_folder / container.get("workingDir", ""),
        {kind: _probe(container, kind, setting) for kind in PROBES if container.get(kind)},
    )


def expanded(text: str, variables: Mapping[str, str]) -> str:
    """Expand `text` as Kubernetes does: $(NAME) is replaced if it is known, and $$ becomes $."""
    return _REFERENCE.sub(lambda found: "$" if found[1] is None else variables.get(found[1], found[0]), text)


def _variables(container: Container, setting: Setting) -> dict[str, str]:
    if container.get("envFrom"):
        raise CannotRunError(f"container {container['name']}: process nodes do not read envFrom; use env")
    sdk_ports = {}
    if sidecar := setting.sidecar:
        sdk_ports = {"AGONES_SDK_GRPC_PORT": str(sidecar.grpc_port), "AGONES_SDK_HTTP_PORT": str(sidecar.http_port)}
    variables: dict[str, str] = {}
    for entry in container.get("env", ()):
        if "valueFrom" not in entry:
            value = expanded(entry.get("value", ""), variables)
        elif path := dig(entry, "valueFrom", "fieldRef", "fieldPath"):
            value = _field(path, setting)
        else:
            raise CannotRunError(
                f"container {container['name']}: env {entry['name']}: process nodes take only value or fieldRef"
            )
        variables[entry["name"]] = sdk_ports.get(entry["name"], value)
    return variables


def _field(path: str, setting: Setting) -> str:
    if path.startswith("status."):
        return setting.pod_address if path.startswith("status.podIP") else setting.node_address
    entry = _METADATA_ENTRY.fullmatch(path)
    return dig(setting.pod, *(("metadata", *entry.groups()) if entry else path.split("."))) or ""


def _probe(container: Container, kind: ProbeKind, setting: Setting) -> Probe:
    probe = container[kind]
    if "exec" in probe:
        return probe
    handler: Literal["httpGet", "tcpSocket"] = "httpGet" if "httpGet" in probe else "tcpSocket"
    if handler not in probe or probe[handler].get("host"):
        raise CannotRunError(
            f"container {container['name']}: {kind}: process nodes run exec, httpGet and tcpSocket, without a host"
        )
    port = probe[handler]["port"]
    named = {each.get("name"): each["containerPort"] for each in container.get("ports", ())}
    if isinstance(port, str) and port not in named:
        raise CannotRunError(f"container {container['name']}: {kind}: it has no port named {port}")
    target = {"host": setting.pod_address, "port": named.get(port, port)}
    if setting.sidecar and port == HEALTH_PORT and probe[handler].get("path") in _SIDECAR_ROUTES:
        target = {"host": LOOPBACK, "port": setting.sidecar.health_port}
    redirected = probe.copy()
    redirected[handler] = probe[handler] | target
    return redirected
