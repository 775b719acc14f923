"""The size that a Buffer, Counter, List or Rate policy wants for a Fleet."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..fleets.scale_down_order import removal_order
from ..fleets.templates import server_spec_of
from ..kube.objects import dig, name_of
from ..kube.shapes import BufferPolicy, CapacityPolicy, CounterOrList, Fleet, GameServer, RatePolicy, ReplicaBounds
from ..servers import states
from ..servers.counters_and_lists import SECTIONS, count_of, entry_of
from ..servers.defaults import first_status
from ..servers.node_load import NodeLoad

# The time from an allocation until the controller has created a replacement.
REACTION_SECONDS = 0.5


class PolicyError(Exception):
    """The policy has no answer, so the Fleet stays as it is. `reason` is one word, for a condition."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class Size:
    replicas: int
    limited: bool = False
    """A bound of the policy changed the answer."""


def allocated_among(servers: Iterable[GameServer]) -> int:
    return sum(states.state_of(server) == states.ALLOCATED and not states.is_leaving(server) for server in servers)


def buffer_size(policy: BufferPolicy, allocated: int) -> Size:
    """Reserved servers count as buffer."""
    return _clamped(allocated + _spare(policy["bufferSize"], allocated), policy)


def rate_buffer(policy: RatePolicy, allocations_per_second: float, startup_seconds: float) -> Size:
    """The idle servers that last until one that is ordered now turns Ready, with headroom."""
    expected = allocations_per_second * (startup_seconds + REACTION_SECONDS)
    wanted = math.ceil(round(expected * (100 + policy["headroomPercent"]) / 100, 6))
    most = policy.get("maxBufferSize") or math.inf
    return Size(int(min(max(wanted, policy["minBufferSize"]), most)), wanted > most)


def rate_size(policy: RatePolicy, allocated: int, buffer: Size) -> Size:
    size = _clamped(allocated + buffer.replicas, policy)
    return Size(size.replicas, size.limited or buffer.limited)


def capacity_size(
    policy: CapacityPolicy, kind: str, fleet: Fleet, servers: Sequence[GameServer], load: NodeLoad
) -> Size:
    """For a Counter or List policy. Servers that are still starting count, so asking again never overshoots."""
    key, least, most = policy["key"], policy.get("minCapacity") or 0, policy["maxCapacity"]
    template = first_status(server_spec_of(fleet))
    if (fresh := dig(template, SECTIONS[kind], key)) is None:
        field = f"spec.template.spec.{SECTIONS[kind]}"
        raise PolicyError("UnknownKey", f"Fleet {name_of(fleet)} has no {key!r} in {field}; add it, or mend the key")
    present = [server for server in servers if not states.is_leaving(server)]
    amounts = {name_of(server): _amounts(entry_of(server, kind, key), kind) for server in present}
    each, room_each = _amounts(fresh, kind)
    capacity, free = (sum(pair[at] for pair in amounts.values()) for at in (0, 1))
    allocated = [amounts[name_of(server)] for server in present if states.state_of(server) == states.ALLOCATED]
    used = sum(total - room for total, room in allocated)
    buffer = _spare(policy["bufferSize"], used)

    if not buffer and each >= least:
        return Size(1, limited=True)
    if capacity < least:
        _require_room(each, kind, key)
        return Size(len(present) + _divide_up(least - capacity, each), limited=True)
    if free < buffer and capacity <= most:
        _require_room(room_each, kind, key)
        wanted, allowed = _divide_up(buffer - free, room_each), (most - capacity) // each
        return Size(len(present) + min(wanted, allowed), wanted > allowed)

    replicas, limited = len(present), capacity > most
    for server in removal_order(fleet, (each for each in present if not states.is_in_use(each)), load):
        total, room = amounts[name_of(server)]
        if capacity <= most and (free <= buffer or free - room < buffer):
            break
        # The minimum wins over the maximum: where no size fits both, the fleet must not swing between them.
        if capacity - total < least or replicas == 1:
            return Size(replicas, limited=True)
        replicas, capacity, free = replicas - 1, capacity - total, free - room
    return Size(replicas, (limited and free < buffer) or capacity > most)


def lacks_capacity(policy: CapacityPolicy, kind: str, servers: Sequence[GameServer]) -> bool:
    """Whether these servers have the policy's minimum capacity, and yet less of it free than its buffer."""
    amounts = [(server, *_amounts(entry_of(server, kind, policy["key"]), kind)) for server in servers]
    used = sum(total - room for server, total, room in amounts if states.state_of(server) == states.ALLOCATED)
    capacity, free = sum(total for _server, total, _room in amounts), sum(room for _server, _total, room in amounts)
    return capacity >= (policy.get("minCapacity") or 0) and free < _spare(policy["bufferSize"], used)


def _amounts(entry: CounterOrList | None, kind: str) -> tuple[int, int]:
    """Capacity, and how much of it is free."""
    capacity = (entry or {}).get("capacity") or 0
    return capacity, capacity - count_of(entry or {}, kind)


def _require_room(room: int, kind: str, key: str) -> None:
    if room <= 0:
        advice = "raise its capacity in the Fleet's template"
        raise PolicyError(
            "NoRoom", f"a new server has no room in {kind.lower()} {key!r}, so more cannot help; {advice}"
        )


def _spare(size: int | str, used: int) -> int:
    """A percentage is of the whole, the spare part included."""
    if isinstance(size, int):
        return size
    return _divide_up(100 * used, 100 - int(size.removesuffix("%"))) - used


def _divide_up(amount: int, by: int) -> int:
    return -(-amount // by)


def _clamped(wanted: int, policy: ReplicaBounds) -> Size:
    replicas = min(max(wanted, policy.get("minReplicas") or 0), policy["maxReplicas"])
    return Size(replicas, replicas != wanted)
