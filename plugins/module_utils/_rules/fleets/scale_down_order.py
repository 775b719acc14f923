"""Which server goes first when a Fleet or set shrinks."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from .. import names
from ..kube.objects import annotations_of, dig, name_of
from ..kube.shapes import GameServer, Object
from ..servers import states
from ..servers.counters_and_lists import Priority, priority_rank
from ..servers.node_load import NodeLoad


def removal_order(owner: Object, servers: Iterable[GameServer], load: NodeLoad) -> list[GameServer]:
    """The order in which to remove servers.

    Packed starts on the emptiest node. Distributed takes the servers that are still starting, and then the oldest.
    """
    rank = _removal_rank(owner, load)
    # A broken server always goes first. A rollout must keep enough servers Ready, so it takes the Ready ones last.
    spare_ready = names.ROLLOUT_ANNOTATION in annotations_of(owner)

    def key(server: GameServer) -> tuple[object, ...]:
        state = states.state_of(server)
        return state not in states.BROKEN, spare_ready and state == states.READY, rank(server)

    return sorted(servers, key=key)


def _removal_rank(owner: Object, load: NodeLoad) -> Callable[[GameServer], tuple[object, ...]]:
    priorities = tuple(
        Priority(each["type"], each["key"], each.get("order") == "Descending")
        for each in dig(owner, "spec", "priorities") or ()
    )

    def packed(server: GameServer) -> tuple[object, ...]:
        node = states.node_of(server)
        ready = states.state_of(server) not in states.PENDING
        crowd = load.ready(node) + load.allocated(node)
        return bool(node), crowd, node, ready, priority_rank(server, priorities), name_of(server)

    def distributed(server: GameServer) -> tuple[object, ...]:
        started = states.state_of(server) not in states.PENDING
        return started, priority_rank(server, priorities), server["metadata"]["creationTimestamp"], name_of(server)

    return distributed if dig(owner, "spec", "scheduling") == names.DISTRIBUTED else packed
