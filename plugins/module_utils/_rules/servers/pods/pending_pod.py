"""Kubernetes lets a drain evict a Pending Pod despite its disruption budget, so its server must not get a match.

A kubelet reports a Pod as running a moment after its containers start, and a quick game calls Ready before that.
"""

from __future__ import annotations

from ... import names
from ...kube.objects import annotations_of, dig
from ...kube.shapes import GameServer, Pod
from .. import states


def must_wait_for(server: GameServer, pod: Pod) -> bool:
    if states.state_of(server) not in states.PENDING or dig(pod, "status", "phase") != "Pending":
        return False
    # An init container may call Ready and wait for a match. Its Pod stays Pending until it has one.
    inits = dig(server, "spec", "template", "spec", "initContainers") or ()
    return all(each.get("restartPolicy") == "Always" for each in inits)


def awaits_pod(server: GameServer) -> bool:
    """The controller's verdict, for those who cannot read the Pod."""
    return names.POD_PENDING_ANNOTATION in annotations_of(server)
