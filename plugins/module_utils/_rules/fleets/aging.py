"""Which Ready servers have been idle for too long, and how many of them may go now."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .. import names
from ..errors import InvalidError
from ..kube.objects import annotations_of, name_of
from ..kube.shapes import FleetSpec, GameServer
from ..matches.deadlines import idle_since
from ..matches.record import limits_of
from ..servers import states
from .rollout import ready_floor


@dataclass(frozen=True)
class Aging:
    retire: list[GameServer] = field(default_factory=list)
    held: list[GameServer] = field(default_factory=list)
    """These are overdue too, but the Ready floor needs them."""
    needs_spare: bool = False
    """Whether the floor is the whole target, so that a replacement must be Ready before an old server can go."""
    due_in: float | None = None


def plan_aging(
    spec: FleetSpec,
    replicas: int,
    servers: Sequence[GameServer],
    now: float,
    is_usable: Callable[[GameServer], bool] = lambda _server: True,
    not_before: float = 0,
) -> Aging:
    """The floor is that of a rollout."""
    if not any(names.MAX_IDLE_SECONDS_ANNOTATION in annotations_of(each) for each in servers):
        return Aging()
    ready = [each for each in servers if states.state_of(each) == states.READY and not states.is_leaving(each)]
    due = [(max(at, not_before), each) for each in ready if (at := _due(each)) is not None and is_usable(each)]
    overdue = [each for at, each in sorted(due, key=lambda entry: (entry[0], name_of(entry[1]))) if at <= now]
    target = max(replicas - sum(map(states.is_in_use, servers)), 0)
    floor = ready_floor(spec, target)
    allowed = max(sum(map(is_usable, ready)) - floor, 0)
    held = overdue[allowed:]
    due_in = min((at - now for at, _server in due if at > now), default=None)
    return Aging(overdue[:allowed], held, bool(held) and 0 < target <= floor, due_in)


def _due(server: GameServer) -> float | None:
    if (since := idle_since(server)) is None:
        return None
    try:
        limit = limits_of(server).max_idle
    except InvalidError:
        return None
    return since + limit if limit else None
