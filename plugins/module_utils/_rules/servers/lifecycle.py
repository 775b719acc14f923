"""A GameServer's next step, from the server, its Pod and its node as they are now."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import cast

from .. import names
from ..kube.nodes import addresses_of, has_lost, public_address
from ..kube.objects import Json, annotations_of, dig, finalizers_of, is_deleting, labels_of, owner_key
from ..kube.patches import conditional, difference, merged
from ..kube.shapes import Address, GameServer, GameServerStatus, Node, Pod
from . import states
from .allocation_count import count_repairs
from .defaults import DEFAULT_LOG_LEVEL, dev_address, first_status, with_defaults
from .pods.health import SIDECAR_DOWN, sidecar_deadline, silent_game_patch
from .pods.pending_pod import awaits_pod, must_wait_for
from .pods.pod_metadata import pod_metadata_patch
from .pods.tolerations import missing_tolerations
from .port_conflicts import has_old_ports
from .ports import PortPool, status_ports


class Action(Enum):
    PREPARE = auto()
    CREATE_POD = auto()
    UPDATE = auto()
    UPDATE_POD = auto()
    END = auto()
    """An update that may end a match: decide again from a fresh read before making it."""
    DELETE = auto()
    DELETE_POD = auto()
    RELEASE = auto()


@dataclass(frozen=True)
class Step:
    action: Action
    patch: Json = field(default_factory=dict)


def next_step(
    server: GameServer, pod: Pod | None, node: Node | None, now: float = 0, *, doubt_move: bool = False
) -> Step | None:
    """The controller's next write for a server, or None. `node` is the node that its Pod is bound to.

    With `doubt_move`, an idle server whose node has another address is only marked, as a match is.
    """
    state = states.state_of(server)
    if is_deleting(server):
        return _while_deleting(server, pod)
    if state == states.SHUTDOWN:
        return Step(Action.DELETE)
    if state in states.BROKEN:
        patch = silent_game_patch(server, pod) if pod else None
        return Step(Action.UPDATE_POD, patch) if patch else None
    if state in ("", states.PORT_ALLOCATION) or names.GAMESERVER_FINALIZER not in finalizers_of(server):
        return Step(Action.PREPARE)
    if address := dev_address(server):
        return _for_development(server, address)
    if pod is None:
        return Step(Action.CREATE_POD) if state == states.CREATING else _unhealthy(server, states.POD_GONE)
    if has_old_ports(server, pod):
        return None if is_deleting(pod) else Step(Action.DELETE_POD)
    return (
        _pod_outcome(server, pod)
        or _without_sidecar(server, pod, now)
        or _follow_pod(server, pod, node, doubt_move=doubt_move)
    )


def prepared(server: GameServer, ports: PortPool, log_level: str = DEFAULT_LOG_LEVEL) -> GameServer:
    """A server that someone else created, with its defaults, ports, finalizer and first status."""
    spec = ports.assign(with_defaults(server["spec"], log_level))
    given = {name: value for name, value in (server.get("status") or {}).items() if value not in (None, "")}
    if given.get("state") == states.PORT_ALLOCATION:
        del given["state"]
    metadata = {
        "finalizers": list(dict.fromkeys([*finalizers_of(server), names.GAMESERVER_FINALIZER])),
        "annotations": {names.SDK_VERSION_ANNOTATION: names.AGONES_VERSION} | annotations_of(server),
    }
    status = cast("GameServerStatus", {**first_status(spec), **given})
    return merged(server, {"metadata": metadata}) | {"spec": spec, "status": status}


def without_field_tracking(server: GameServer, patch: Json) -> Json:
    """Nobody uses server-side apply on a set's servers, and their `managedFields` would slow every write by half."""
    if server["metadata"].get("managedFields") and owner_key(server, "GameServerSet"):
        return patch | {"metadata": patch["metadata"] | {"managedFields": [{}]}}
    return patch


def _while_deleting(server: GameServer, pod: Pod | None) -> Step | None:
    if pod is not None:
        return None if is_deleting(pod) else Step(Action.DELETE_POD)
    others = [
        each for each in finalizers_of(server) if each not in (names.GAMESERVER_FINALIZER, names.LEGACY_FINALIZER)
    ]
    if others == finalizers_of(server):
        return None
    return Step(Action.RELEASE, conditional(server, {"metadata": {"finalizers": others}}))


def _for_development(server: GameServer, address: str) -> Step | None:
    location: GameServerStatus = {
        "address": address,
        "nodeName": address,
        "addresses": [{"type": "InternalIP", "address": address}],
        "ports": status_ports(server["spec"]),
    }
    return _update(server, location, states.READY if states.state_of(server) in states.PENDING else None)


def _unhealthy(server: GameServer, reason: str) -> Step:
    return Step(Action.END, states.unhealthy_patch(server, reason))


def _pod_outcome(server: GameServer, pod: Pod) -> Step | None:
    status = pod.get("status") or {}
    # A match may go on until the Pod's grace period has run out. Whatever exit follows is not the game's fault.
    if is_deleting(pod) and not states.is_in_use(server):
        return _unhealthy(server, states.POD_DELETED)
    game = next(
        (each for each in status.get("containerStatuses") or () if each["name"] == server["spec"].get("container")),
        None,
    )
    exited = dig(game, "state", "terminated")
    # Another container may keep the Pod running after the game has exited for good.
    final = exited if pod["spec"].get("restartPolicy") == "Never" else None
    if status.get("phase") == "Succeeded" or (final and final["exitCode"] == 0 and status.get("phase") != "Failed"):
        return Step(Action.END, states.shutdown_patch(server))
    if status.get("phase") == "Failed" or final:
        details = [
            status.get("reason"),
            status.get("message"),
            exited and f"the game exited with code {exited['exitCode']}",
        ]
        return _unhealthy(server, ": ".join(filter(None, [states.POD_FAILED, *details])))
    return None


def _without_sidecar(server: GameServer, pod: Pod, now: float) -> Step | None:
    deadline = sidecar_deadline(server, pod)
    return _unhealthy(server, SIDECAR_DOWN) if deadline and deadline <= now else None


def _follow_pod(server: GameServer, pod: Pod, node: Node | None, *, doubt_move: bool) -> Step | None:
    state = states.state_of(server)
    moved = state not in states.PENDING and _has_moved(server, pod, node)
    if moved and not states.is_in_use(server) and not doubt_move:
        return _unhealthy(server, "its node or address has changed, so players cannot reach it")
    # The game may still be running, and the address may come back, so a match is only marked.
    if moved != (names.ADDRESS_CHANGED_LABEL in labels_of(server)) and node is not None and public_address(node):
        labels = {names.ADDRESS_CHANGED_LABEL: "true" if moved else None}
        return Step(Action.UPDATE, conditional(server, {"metadata": {"labels": labels}}))
    if annotations := missing_tolerations(server, pod, node):
        return Step(Action.UPDATE, conditional(server, {"metadata": {"annotations": annotations}}))
    if step := _advance(server, pod, node):
        return step
    if annotations := count_repairs(server):
        return Step(Action.UPDATE, conditional(server, {"metadata": {"annotations": annotations}}))
    patch = pod_metadata_patch(server, pod)
    return Step(Action.UPDATE_POD, patch) if patch else None


def _advance(server: GameServer, pod: Pod, node: Node | None) -> Step | None:
    state, location = states.state_of(server), _location(server, pod, node)
    waits = bool(location) and must_wait_for(server, pod)
    next_state = states.STARTING if state == states.CREATING else None
    if location and state in (states.CREATING, states.STARTING):
        next_state = states.SCHEDULED
    elif location and state == states.REQUEST_READY and not waits:
        next_state = states.READY
    step = _update(server, location, next_state)
    if waits == awaits_pod(server):
        return step
    patch = step.patch if step else conditional(server, {})
    annotations = (patch["metadata"].get("annotations") or {}) | {
        names.POD_PENDING_ANNOTATION: "true" if waits else None
    }
    return Step(Action.UPDATE, patch | {"metadata": patch["metadata"] | {"annotations": annotations}})


def _has_moved(server: GameServer, pod: Pod, node: Node | None) -> bool:
    address = dig(server, "status", "address")
    if not address or node is None or is_deleting(node):
        return False
    return states.node_of(server) != pod["spec"].get("nodeName") or has_lost(node, address)


def _location(server: GameServer, pod: Pod, node: Node | None) -> GameServerStatus:
    """The status fields that say where the server runs. It is empty while that is unknown."""
    pod_ips: list[Address] = [{"type": "PodIP", "address": each["ip"]} for each in dig(pod, "status", "podIPs") or ()]
    if states.state_of(server) not in states.PENDING and dig(server, "status", "address"):
        addresses = dig(server, "status", "addresses") or []
        known = {(entry.get("type"), entry.get("address")) for entry in addresses}
        late = [entry for entry in pod_ips if ("PodIP", entry["address"]) not in known]
        return {"addresses": addresses + late} if late else {}
    if node is None or (address := public_address(node)) is None:
        return {}
    return {
        "address": address,
        "nodeName": pod["spec"]["nodeName"],
        "addresses": addresses_of(node) + pod_ips,
        "ports": status_ports(server["spec"]),
    }


def _update(server: GameServer, location: GameServerStatus, state: str | None) -> Step | None:
    status = server["status"]
    fields = {name: _keep_unknown(status.get(name), value) for name, value in location.items()}
    changes = difference(status, {**status, **fields})
    if state == states.READY:
        patch = states.ready_patch(server)
        return Step(Action.UPDATE, patch | {"status": changes | patch["status"]})
    if state:
        changes["state"] = state
    return Step(Action.UPDATE, conditional(server, {"status": changes})) if changes else None


def _keep_unknown(stored: object, wanted: object) -> object:
    """A merge patch replaces a whole list, so an entry that already says what we want is kept as it is."""
    if not isinstance(stored, list) or not isinstance(wanted, list):
        return wanted
    return [next((old for old in stored if entry.items() <= old.items()), entry) for entry in wanted]
