"""Counters and lists: how much room a server has, and what an action makes of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..kube.objects import dig
from ..kube.shapes import CounterOrList, GameServer

COUNTER = "Counter"
LIST = "List"
MAX_LIST_CAPACITY = 1000
SECTIONS: dict[str, Literal["counters", "lists"]] = {COUNTER: "counters", LIST: "lists"}


def entry_of(server: GameServer, kind: str, key: str) -> CounterOrList | None:
    entry: CounterOrList | None = dig(server, "status", SECTIONS[kind], key)
    return entry


def count_of(entry: CounterOrList, kind: str) -> int:
    return (entry.get("count") or 0) if kind == COUNTER else len(entry.get("values") or ())


def room_of(entry: CounterOrList, kind: str) -> int:
    return (entry.get("capacity") or 0) - count_of(entry, kind)


@dataclass(frozen=True)
class Priority:
    kind: str
    key: str
    descending: bool = False


def priority_rank(server: GameServer, priorities: tuple[Priority, ...]) -> tuple[tuple[bool, int], ...]:
    """Sorts by free room, in each priority's direction. A server without the key comes last either way."""
    rank = []
    for priority in priorities:
        entry = entry_of(server, priority.kind, priority.key)
        room = 0 if entry is None else room_of(entry, priority.kind)
        rank.append((entry is None, -room if priority.descending else room))
    return tuple(rank)


@dataclass(frozen=True)
class Filter:
    """A condition on one counter or list. Bounds are inclusive, and a maximum of 0 is no bound."""

    kind: str
    key: str
    min_count: int = 0
    max_count: int = 0
    min_available: int = 0
    max_available: int = 0
    contains: str = ""

    def matches(self, server: GameServer) -> bool:
        entry = entry_of(server, self.kind, self.key)
        if entry is None:
            return False
        count, room = count_of(entry, self.kind), max(room_of(entry, self.kind), 0)
        return (
            self.min_count <= count <= (self.max_count or count)
            and self.min_available <= room <= (self.max_available or room)
            and (not self.contains or self.contains in (entry.get("values") or ()))
        )


@dataclass(frozen=True)
class CounterAction:
    key: str
    change: int = 0
    capacity: int | None = None

    kind = COUNTER

    def apply(self, counter: CounterOrList) -> tuple[CounterOrList, bool]:
        """The counter's new fields, clamped, and whether the action fitted without clamping."""
        capacity = (counter.get("capacity") or 0) if self.capacity is None else self.capacity
        before = count_of(counter, COUNTER)
        count = max(0, min(min(before, capacity) + self.change, capacity))
        return {"count": count, "capacity": capacity}, count == before + self.change


@dataclass(frozen=True)
class ListAction:
    key: str
    add: tuple[str, ...] = ()
    delete: tuple[str, ...] = ()
    capacity: int | None = None

    kind = LIST

    def apply(self, entry: CounterOrList) -> tuple[CounterOrList, bool]:
        """The list's new fields, and whether it fitted. The tail is cut last, so a full list can swap a value."""
        capacity = (entry.get("capacity") or 0) if self.capacity is None else self.capacity
        deleted = set(self.delete)
        values = [value for value in dict.fromkeys((*(entry.get("values") or ()), *self.add)) if value not in deleted]
        return {"values": values[:capacity], "capacity": capacity}, len(values) <= capacity
