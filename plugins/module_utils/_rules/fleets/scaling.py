"""How a GameServerSet reaches its size: which servers to create and which to retire."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .. import names
from ..kube.objects import Json, annotations_of, dig, is_deleting, labels_of, name_of
from ..kube.patches import conditional
from ..kube.shapes import GameServer, GameServerSet, Object
from ..kube.timestamps import parse_timestamp
from ..nodes.failures import NodeFailures
from ..servers import states
from ..servers.node_load import NodeLoad
from .aging import Aging
from .rollout import RETIRING
from .scale_down_order import removal_order
from .start_failures import Backoff

MAX_CHANGES_PER_PASS = 64
MAX_PENDING = 5000
# An Error server is replaced only after this long, so that its reason can be read and its Pod is not retried in a loop.
ERROR_SECONDS = 30


@dataclass(frozen=True)
class ScalePlan:
    create: int
    retire: list[GameServer]
    look_again_in: float | None


def plan_scale(
    server_set: GameServerSet,
    servers: Sequence[GameServer],
    load: NodeLoad,
    nodes: NodeFailures,
    backoff: Backoff,
    now: float,
    aging: Aging | None = None,
) -> ScalePlan:
    """Allocated and Reserved servers count toward the size first, and are never retired to reach it."""
    present = [server for server in servers if not states.is_leaving(server)]
    if is_deleting(server_set) and annotations_of(server_set).get(names.END_MATCHES_ANNOTATION) == "true":
        return ScalePlan(0, present[:MAX_CHANGES_PER_PASS], None)

    aging = aging or Aging()
    too_old = set(map(name_of, aging.retire))
    unusable: list[GameServer] = []
    idle, waits, matches = [], list(filter(None, [aging.due_in])), 0
    for server in present:
        state = states.state_of(server)
        if state in states.IN_USE:
            matches += 1
        elif state == states.ERROR and (wait := _error_wait(server, now)) > 0:
            idle.append(server)
            waits.append(wait)
        elif (
            state in states.BROKEN
            or name_of(server) in too_old
            or (left := nodes.seconds_until_replacement(server, now)) == 0
        ):
            unusable.append(server)
        else:
            idle.append(server)
            if left is not None:
                waits.append(left)

    missing = max(desired_replicas(server_set) - matches, 0) + aging.needs_spare - len(idle)
    surplus = []
    if missing < 0:
        # A server that nobody can be given goes first. A rollout's floor relies on that.
        surplus = sorted(removal_order(server_set, idle, load), key=nodes.is_usable)[:-missing]
    create = 0
    if missing > 0 and annotations_of(server_set).get(names.ROLLOUT_ANNOTATION) != RETIRING:
        pending = sum(states.state_of(server) != states.READY for server in idle)
        create = max(min(missing, MAX_CHANGES_PER_PASS, MAX_PENDING - pending, backoff.allowance(pending, now)), 0)
        if backoff.retry_at > now:
            waits.append(backoff.retry_at - now)
    return ScalePlan(create, (unusable + surplus)[:MAX_CHANGES_PER_PASS], min(waits, default=None))


def desired_replicas(owner: Object) -> int:
    return 0 if is_deleting(owner) else dig(owner, "spec", "replicas") or 0


def overflow_patches(
    server_set: GameServerSet, servers: Iterable[GameServer], load: NodeLoad
) -> list[tuple[GameServer, Json]]:
    """Mark the Allocated servers beyond the set's size, so that their games and matchmakers can wind them down."""
    overflow = dig(server_set, "spec", "allocationOverflow") or {}
    labels, annotations = overflow.get("labels") or {}, overflow.get("annotations") or {}
    if not labels and not annotations:
        return []
    allocated = [each for each in servers if states.state_of(each) == states.ALLOCATED and not is_deleting(each)]
    unmarked = [
        server
        for server in allocated
        if not (labels.items() <= labels_of(server).items() and annotations.items() <= annotations_of(server).items())
    ]
    to_mark = min(len(unmarked) - desired_replicas(server_set), MAX_CHANGES_PER_PASS)
    if to_mark <= 0:
        return []
    patch = {"metadata": {"labels": labels, "annotations": annotations}}
    return [(server, conditional(server, patch)) for server in removal_order(server_set, unmarked, load)[:to_mark]]


def _error_wait(server: GameServer, now: float) -> float:
    errored_at = parse_timestamp(annotations_of(server).get(names.ERRORED_AT_ANNOTATION))
    return 0 if errored_at is None else errored_at + ERROR_SECONDS - now
