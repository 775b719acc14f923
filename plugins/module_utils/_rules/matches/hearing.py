"""Whether a game can be heard. Its silence proves nothing while it cannot."""

from __future__ import annotations

from .. import names
from ..kube.nodes import is_healthy
from ..kube.objects import dig
from ..kube.shapes import GameServer, Node, Pod
from ..nodes.match_endings import Ending
from ..servers.defaults import dev_address

# Several times the longest pause between a sidecar's attempts to write.
DEFAULT_GRACE_SECONDS = 30
# A time limit holds whatever the game has to say.
NEED_A_HEARING = (Ending.UNCLAIMED, Ending.EMPTY)


def is_cut_off(server: GameServer, pod: Pod | None, node: Node | None) -> bool:
    if dev_address(server):
        return False
    containers = [
        *(dig(pod, "status", "initContainerStatuses") or ()),
        *(dig(pod, "status", "containerStatuses") or ()),
    ]
    is_down = any(
        each["name"] == names.SIDECAR_CONTAINER and "running" not in each.get("state", {}) for each in containers
    )
    return is_down or node is None or not is_healthy(node)
