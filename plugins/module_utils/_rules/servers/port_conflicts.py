"""Giving a server other host ports when a Pod that Muster does not manage holds one of them.

One write stores the new ports, takes the server back to Creating and names its Pod. That Pod is then replaced.
"""

from __future__ import annotations

from .. import names
from ..kube.objects import Json, annotations_of, dig
from ..kube.patches import conditional
from ..kube.shapes import GameServer, Pod
from . import states
from .ports import PortPool

# The port that is in the way may be a Static one, and then no change helps.
MAX_CHANGES = 5

_SCHEDULER_SAYS = "didn't have free ports"


def other_ports_patch(server: GameServer, pod: Pod, ports: PortPool) -> Json | None:
    if states.state_of(server) not in (states.CREATING, states.STARTING) or states.is_leaving(server):
        return None
    if not _waits_for_a_port(pod) or has_old_ports(server, pod):
        return None
    count = annotations_of(server).get(names.PORT_CHANGES_ANNOTATION, "0").partition(" ")[0]
    if count not in map(str, range(MAX_CHANGES)) or (spec := ports.reassign(server["spec"])) is None:
        return None
    annotations = {names.PORT_CHANGES_ANNOTATION: f"{int(count) + 1} {pod['metadata']['uid']}"}
    patch = {"metadata": {"annotations": annotations}, "spec": {"ports": spec["ports"]}}
    return conditional(server, patch | {"status": {"state": states.CREATING}})


def has_old_ports(server: GameServer, pod: Pod) -> bool:
    changes = annotations_of(server).get(names.PORT_CHANGES_ANNOTATION, "")
    return changes.partition(" ")[2] == pod["metadata"]["uid"] and states.state_of(server) in states.PENDING


def _waits_for_a_port(pod: Pod) -> bool:
    return not pod["spec"].get("nodeName") and any(
        each.get("reason") == "Unschedulable" and _SCHEDULER_SAYS in each.get("message", "")
        for each in dig(pod, "status", "conditions") or ()
    )
