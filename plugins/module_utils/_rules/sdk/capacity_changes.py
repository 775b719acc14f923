"""The SDK's changes to counters, lists and players. Unlike an allocation's, one that does not fit is refused.

A change that is `promised` has been acknowledged to a game. It is then kept even if another writer has taken the
room since: the players are on the server either way, and a count that left them out would never come right.
It is kept as the difference that it made, so that it does not write over what another writer has done since.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Final, Self

from ..fields import INT64_MAX, shown
from ..kube.objects import dig
from ..kube.patches import merged
from ..kube.shapes import CounterOrList, GameServer, Players
from ..servers.counters_and_lists import COUNTER, LIST, MAX_LIST_CAPACITY, SECTIONS, count_of, entry_of, room_of
from .changes import RefusedError

MAX_VALUE_BYTES: Final = 1024
MAX_PLAYERS: Final = 10_000


def counter_of(server: GameServer, key: str) -> CounterOrList:
    """The counter's `count` and `capacity`. Raises RefusedError if the server has no such counter."""
    entry = _existing(server, COUNTER, key)
    return {"count": count_of(entry, COUNTER), "capacity": entry.get("capacity") or 0}


def list_of(server: GameServer, key: str) -> CounterOrList:
    """The list's `capacity` and `values`. Raises RefusedError if the server has no such list."""
    entry = _existing(server, LIST, key)
    return {"capacity": entry.get("capacity") or 0, "values": entry.get("values") or []}


def players_of(server: GameServer) -> Players:
    """The players' `count`, `capacity` and `ids`."""
    players = dig(server, "status", "players") or {}
    ids = players.get("ids") or []
    return {"count": len(ids), "capacity": players.get("capacity") or 0, "ids": ids}


@dataclass(frozen=True, kw_only=True)
class CapacityChange:
    promised: bool = False

    def apply(self, server: GameServer) -> GameServer:
        raise NotImplementedError

    def room(self, server: GameServer) -> int:
        """What is free in the counter, list or players that this changes."""
        raise NotImplementedError

    def as_promised(self, _server: GameServer, /) -> Self:
        """The form in which to keep this change once the game has been told that it succeeded on this server."""
        return replace(self, promised=True)


@dataclass(frozen=True)
class UpdateCounter(CapacityChange):
    """Sets the capacity, then the count, then adds `diff`. A lower capacity cuts the count."""

    key: str
    count: int | None = None
    capacity: int | None = None
    diff: int = 0

    def apply(self, server: GameServer) -> GameServer:
        before = counter_of(server, self.key)
        count, capacity = before["count"], before["capacity"]
        if self.capacity is not None:
            capacity = _within(self.capacity, INT64_MAX, f"the capacity of counter {shown(self.key)}")
            count = min(count, capacity)
        what = f"the count of counter {shown(self.key)}"
        if self.count is not None:
            count = _within(self.count, capacity, what)
        if self.promised:
            count = max(0, min(count + self.diff, INT64_MAX))
        elif self.diff:
            count = _within(count + self.diff, max(capacity, count), what)
        return _stored(server, (SECTIONS[COUNTER], self.key), before, count=count, capacity=capacity)

    def room(self, server: GameServer) -> int:
        return room_of(entry_of(server, COUNTER, self.key) or {}, COUNTER)

    def as_promised(self, server: GameServer, /) -> Self:
        resized = replace(self, count=None, diff=0, promised=True)
        before, after = (counter_of(change.apply(server), self.key)["count"] for change in (resized, self))
        return replace(resized, diff=after - before)


@dataclass(frozen=True)
class _ListChange(CapacityChange):
    key: str

    def room(self, server: GameServer) -> int:
        return room_of(entry_of(server, LIST, self.key) or {}, LIST)


@dataclass(frozen=True)
class UpdateList(_ListChange):
    """Values that stay keep their order, and new ones follow. A lower capacity cuts the tail."""

    capacity: int | None = None
    values: tuple[str, ...] | None = None
    replaces: tuple[str, ...] = ()
    """Once promised: the values that the list had then."""

    def apply(self, server: GameServer) -> GameServer:
        before = list_of(server, self.key)
        capacity, values = before["capacity"], before["values"]
        if self.capacity is not None:
            capacity = _within(self.capacity, MAX_LIST_CAPACITY, f"the capacity of list {shown(self.key)}")
            values = values[:capacity]
        if self.values is not None and self.promised:
            old, new = set(self.replaces), set(self.values)
            kept = [value for value in before["values"] if value in new or value not in old]
            values = list(dict.fromkeys([*kept, *(value for value in self.values if value not in old)]))
            _within(len(values), MAX_LIST_CAPACITY, f"the number of values in list {shown(self.key)}")
        elif self.values is not None:
            wanted = dict.fromkeys(map(_short, self.values))
            _within(len(wanted), capacity, f"the number of values in list {shown(self.key)}")
            values = list(dict.fromkeys([*(value for value in before["values"] if value in wanted), *wanted]))
        return _stored(server, (SECTIONS[LIST], self.key), before, capacity=capacity, values=values)

    def as_promised(self, server: GameServer, /) -> Self:
        return (
            self if self.promised else replace(self, promised=True, replaces=tuple(list_of(server, self.key)["values"]))
        )


@dataclass(frozen=True)
class AddListValue(_ListChange):
    value: str
    exist_ok: bool = False

    def apply(self, server: GameServer) -> GameServer:
        before = list_of(server, self.key)
        values = before["values"]
        if self.value in values and (self.exist_ok or self.promised):
            return server
        if len(values) >= (MAX_LIST_CAPACITY if self.promised else before["capacity"]):
            raise RefusedError(f"out of range: list {shown(self.key)} is full, at {len(values)} values")
        if self.value in values:
            raise RefusedError(f"already exists: list {shown(self.key)} has the value {shown(self.value)}")
        return _stored(server, (SECTIONS[LIST], self.key), before, values=[*values, _short(self.value)])


@dataclass(frozen=True)
class RemoveListValue(_ListChange):
    value: str
    missing_ok: bool = False

    def apply(self, server: GameServer) -> GameServer:
        before = list_of(server, self.key)
        if self.value not in before["values"] and not (self.missing_ok or self.promised):
            raise RefusedError(f"not found: list {shown(self.key)} has no value {shown(self.value)}")
        values = [value for value in before["values"] if value != self.value]
        return _stored(server, (SECTIONS[LIST], self.key), before, values=values)


@dataclass(frozen=True)
class _PlayersChange(CapacityChange):
    def room(self, server: GameServer) -> int:
        players = players_of(server)
        return players["capacity"] - players["count"]


@dataclass(frozen=True)
class SetPlayerCapacity(_PlayersChange):
    capacity: int

    def apply(self, server: GameServer) -> GameServer:
        capacity = _within(self.capacity, INT64_MAX, "the player capacity")
        return _stored(server, ("players",), players_of(server), capacity=capacity)


@dataclass(frozen=True)
class ConnectPlayer(_PlayersChange):
    player: str

    def apply(self, server: GameServer) -> GameServer:
        before = players_of(server)
        if self.player in before["ids"]:
            return server
        if before["count"] >= min(before["capacity"], MAX_PLAYERS) and not self.promised:
            raise RefusedError(f"players are already at capacity ({before['count']})")
        ids = [*before["ids"], _short(self.player)]
        return _stored(server, ("players",), before, ids=ids, count=len(ids))


@dataclass(frozen=True)
class DisconnectPlayer(_PlayersChange):
    player: str

    def apply(self, server: GameServer) -> GameServer:
        before = players_of(server)
        ids = [each for each in before["ids"] if each != self.player]
        return _stored(server, ("players",), before, ids=ids, count=len(ids))


def _existing(server: GameServer, kind: str, key: str) -> CounterOrList:
    entry = entry_of(server, kind, key)
    if entry is None:
        raise RefusedError(f"{kind.lower()} not found: {shown(key)}; declare it in the server's spec.{SECTIONS[kind]}")
    return entry


def _within(number: int, maximum: int, what: str) -> int:
    if not 0 <= number <= maximum:
        raise RefusedError(f"out of range: {what} must be from 0 to {maximum}, not {number}")
    return number


def _short(value: str) -> str:
    if len(value.encode(errors="replace")) > MAX_VALUE_BYTES:
        raise RefusedError(f"out of range: the value {shown(value)} is longer than {MAX_VALUE_BYTES} bytes")
    return value


def _stored(server: GameServer, path: tuple[str, ...], before: Mapping[str, object], **fields: object) -> GameServer:
    patch = {name: value for name, value in fields.items() if value != before[name]}
    if not patch:
        return server
    for step in reversed(("status", *path)):
        patch = {step: patch}
    return merged(server, patch)
