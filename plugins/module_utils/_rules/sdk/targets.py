"""Which servers a task may change on their games' behalf."""

from __future__ import annotations

from ..kube.shapes import GameServer
from ..servers import states
from .changes import allocation_mark

_WITHOUT_A_GAME = frozenset({"", states.PORT_ALLOCATION, *states.BROKEN})


def is_live(server: GameServer) -> bool:
    """A task that selects servers by label skips those that have no Pod yet, have failed, or are shutting down."""
    return not states.is_leaving(server) and states.state_of(server) not in _WITHOUT_A_GAME


def is_spared(server: GameServer, first_seen: GameServer, new_state: str | None, *, force: bool) -> bool:
    """Whether the server must stay as it is, because `new_state` would end its match or its reservation."""
    if not states.is_in_use(server) or new_state in (None, states.ALLOCATED, states.state_of(server)):
        return False
    # Force applies to the matches that the task found at its start. A match that began since then is spared.
    return not force or allocation_mark(server) not in (None, allocation_mark(first_seen))
