"""What a cluster would make of a GameServer, on this machine: its status, and its game's command and environment."""

import random
import re
import time
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Container, GameServer, Pod
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.defaults import DEFAULT_RANGE
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.lifecycle import prepared
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.pod import pod_metadata_of, pod_spec_of
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.ports import (
    DEFAULT_RANGES,
    PortPool,
    status_ports,
)
from muster.check_game.plan import Game, Pings
from muster.sandbox.ports import LOOPBACK, claim_port
from muster.sandbox.process.launch import Setting, launch_of

_NODE = "localhost"
_DEFAULT_GRACE_SECONDS = 30
# The kubelet gives every container this long, whatever its Pod says.
_LEAST_GRACE_SECONDS = 2


def game_of(
    given: GameServer,
    command: list[str],
    inherited: Mapping[str, str],
    warn: Callable[[str], None],
    *,
    fixed_ports: bool,
) -> Game:
    server = _scheduled(given, fixed_ports=fixed_ports)
    spec, pod_spec = server["spec"], pod_spec_of(server["spec"])
    container = next(each for each in pod_spec["containers"] if each["name"] == spec["container"])
    if not command and not container.get("command"):
        raise InvalidError("COMMAND", "is missing; give it after --, as in `muster check-game -- ./server`")
    pod: Pod = {
        "metadata": server["metadata"] | pod_metadata_of(server),
        "spec": pod_spec | {"nodeName": _NODE},
    }
    setting = Setting(pod, LOOPBACK, LOOPBACK, Path(), _without_proxy_for_loopback(inherited), None)
    launch = launch_of(_runnable(container, server, command, inherited, warn), setting)
    health = spec["health"]
    is_checked = not health.get("disabled") and not container.get("livenessProbe")
    return Game(
        server,
        command or launch.argv,
        launch.environment,
        Pings(health["initialDelaySeconds"], health["periodSeconds"], health["failureThreshold"])
        if is_checked
        else None,
        max(pod_spec.get("terminationGracePeriodSeconds", _DEFAULT_GRACE_SECONDS), _LEAST_GRACE_SECONDS),
        pod_spec.get("restartPolicy") == "Always",
    )


def player_variables(server: GameServer) -> dict[str, str]:
    """Where the game can be reached, for the command that plays a match."""
    ports = server["status"]["ports"]
    by_name = {re.sub(r"[^A-Z0-9]", "_", each["name"].upper()): each["port"] for each in ports if each["name"]}
    return {
        "MUSTER_GAME_ADDRESS": server["status"]["address"],
        **({"MUSTER_GAME_PORT": str(ports[0]["port"])} if ports else {}),
        **{f"MUSTER_GAME_PORT_{name}": str(port) for name, port in by_name.items()},
    }


def _scheduled(given: GameServer, *, fixed_ports: bool) -> GameServer:
    # Nothing is forwarded here, so players reach each port at the number that the game listens on.
    ports = []
    for port in given["spec"].get("ports", ()):
        number = claim_port() if port.get("portPolicy") == "Passthrough" else port["containerPort"]
        ports.append(port | {"hostPort": number, "containerPort": number, "range": DEFAULT_RANGE})
    sdk_ports = {} if fixed_ports else {"grpcPort": claim_port(), "httpPort": claim_port()}
    metadata = {
        "uid": str(uuid.uuid4()),
        "resourceVersion": "1",
        "generation": 1,
        "creationTimestamp": timestamp(time.time()),
    }
    created = merged(given, {"metadata": metadata, "spec": {"ports": ports, "sdkServer": sdk_ports}})
    server = prepared(created, PortPool(DEFAULT_RANGES, random.Random()))
    status = {
        "state": states.SCHEDULED,
        "nodeName": _NODE,
        "address": LOOPBACK,
        "addresses": [{"type": kind, "address": LOOPBACK} for kind in ("InternalIP", "PodIP")],
        "ports": status_ports(server["spec"]),
    }
    return merged(server, {"status": status})


def _runnable(
    container: Container,
    server: GameServer,
    command: list[str],
    inherited: Mapping[str, str],
    warn: Callable[[str], None],
) -> Container:
    """The container without what only a cluster can give it. The user's environment stands in for that."""
    if container.get("envFrom"):
        warn("envFrom is not read; set those variables in your environment.")
    variables = []
    for entry in container.get("env", ()):
        if "valueFrom" not in entry or dig(entry, "valueFrom", "fieldRef", "fieldPath"):
            variables.append(entry)
        elif entry["name"] in inherited:
            variables.append({"name": entry["name"], "value": inherited[entry["name"]].replace("$", "$$")})
        else:
            warn(f"{entry['name']} takes its value from the cluster, so it is unset; set it in your environment.")
    sdk = server["spec"]["sdkServer"]
    variables.append({"name": "AGONES_SDK_GRPC_PORT", "value": str(sdk["grpcPort"])})
    variables.append({"name": "AGONES_SDK_HTTP_PORT", "value": str(sdk["httpPort"])})
    argv = command or [*container["command"], *container.get("args", ())]
    return {"name": "game", "command": argv, "env": variables}


def _without_proxy_for_loopback(environment: Mapping[str, str]) -> dict[str, str]:
    """Many SDK clients would ask a CI machine's proxy for localhost too."""
    if not any(name.lower().endswith("_proxy") for name in environment):
        return dict(environment)
    listed = environment.get("no_proxy") or environment.get("NO_PROXY")
    hosts = listed if listed == "*" else ",".join(filter(None, [listed, "localhost", LOOPBACK]))
    return {**environment, "no_proxy": hosts, "NO_PROXY": hosts}
