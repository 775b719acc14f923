"""Which Fleet and set an object belongs to, and how a deleted Fleet or set lets go of what it owns."""

from __future__ import annotations

from .. import names
from ..kube.objects import (
    Json,
    Key,
    annotations_of,
    controller_of,
    finalizers_of,
    is_deleting,
    key_of,
    labels_of,
    owner_reference,
)
from ..kube.patches import conditional
from ..kube.shapes import Fleet, GameServer, GameServerSet, Object, Pod
from ..nodes.placement import host_ports_of
from ..servers import states
from ..servers.ports import host_ports


def fleet_key(member: GameServer | GameServerSet) -> Key:
    """The Fleet that its label names. That Fleet's total counts a server."""
    return member["metadata"]["namespace"], labels_of(member).get(names.FLEET_LABEL, "")


def membership(obj: Object, label: str) -> tuple[str, str | None] | None:
    """The owner's uid and the name in `label`. Both must match, so changing the label takes a server out of its set."""
    owner = controller_of(obj)
    return (owner["uid"], labels_of(obj).get(label)) if owner else None


def unowned_under(obj: Object, label: str) -> Key | None:
    """The Fleet, set or server that `label` names, if the object has no owner. A backup tool restores objects so."""
    name = labels_of(obj).get(label)
    return (obj["metadata"]["namespace"], name) if name and not controller_of(obj) and not is_deleting(obj) else None


def is_restored_pod(pod: Pod, server: GameServer) -> bool:
    """Whether this is the server's Pod without its owner, and not that of an earlier server of the same name."""
    if unowned_under(pod, names.GAMESERVER_LABEL) != key_of(server):
        return False
    if states.state_of(server) not in ("", states.PORT_ALLOCATION, states.CREATING):
        return True
    # A backup tool may drop the status. The server then looks new, but already has its Pod's host ports.
    ports = host_ports(server["spec"])
    return names.GAMESERVER_FINALIZER in finalizers_of(server) and ports <= host_ports_of(pod["spec"])


def ownership_patch(obj: Object, owner: Object) -> Json:
    references = [*(obj["metadata"].get("ownerReferences") or ()), owner_reference(owner)]
    return conditional(obj, {"metadata": {"ownerReferences": references}})


def may_finish_deleting(owner: Fleet | GameServerSet, *, has_members: bool) -> bool:
    """A deleted Fleet or set waits for what it owns, unless it was deleted with `--cascade=orphan`."""
    return is_deleting(owner) and (not has_members or "orphan" in finalizers_of(owner))


def finish_deleting_patch(owner: Fleet | GameServerSet) -> Json | None:
    if names.DRAIN_FINALIZER not in finalizers_of(owner):
        return None
    others = [finalizer for finalizer in finalizers_of(owner) if finalizer != names.DRAIN_FINALIZER]
    return conditional(owner, {"metadata": {"finalizers": others}})


def end_matches_patch(fleet: Fleet, server_set: GameServerSet) -> Json | None:
    """Passes on to a set the operator's word on whether a deleted Fleet's matches may be ended."""
    wanted = annotations_of(fleet).get(names.END_MATCHES_ANNOTATION)
    if not wanted or annotations_of(server_set).get(names.END_MATCHES_ANNOTATION) == wanted:
        return None
    return {"metadata": {"annotations": {names.END_MATCHES_ANNOTATION: wanted}}}
