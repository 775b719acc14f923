"""What the SDK may do to a GameServer, and the one conditional patch that does it.

The sidecar and the `gameserver_patch` module both write through `sdk_patch`. On a conflict, read the server and
call it again with the same changes. Changes to counters, lists and players are in `capacity_changes`.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final, Protocol

from .. import names
from ..errors import InvalidError
from ..fields import shown
from ..kube import syntax
from ..kube.objects import Json, annotations_of, dig, labels_of
from ..kube.patches import conditional, difference, merged
from ..kube.shapes import GameServer
from ..kube.timestamps import parse_timestamp, timestamp
from ..matches.claims import without_match
from ..matches.record import has_limits
from ..servers import states
from ..servers.allocation_count import counted_after_match, last_allocated
from ..servers.pods.pending_pod import awaits_pod

KEY_PREFIX: Final = names.SDK_KEY_PREFIX
MAX_RESERVE_SECONDS: Final = 10 * 365 * 24 * 3600
_SECONDS_BETWEEN_CLAIMS = 2


class RefusedError(InvalidError):
    """The change is well formed, but this server cannot take it. Messages start with the words that Agones uses."""

    def __init__(self, problem: str) -> None:
        super().__init__("", problem)


class StateError(RefusedError):
    """The server is broken or on its way out."""


class Change(Protocol):
    def apply(self, server: GameServer) -> GameServer:
        """The server with the change made. Raises InvalidError, and never alters its argument."""


def changed(server: GameServer, changes: Iterable[Change]) -> GameServer:
    for change in changes:
        server = change.apply(server)
    return server


def sdk_patch(server: GameServer, changes: Iterable[Change]) -> Json | None:
    """A merge patch of only the fields that `changes` alter, conditional on `server`'s version; None if none do."""
    patch = difference(server, changed(server, changes))
    return conditional(server, patch) if patch else None


@dataclass(frozen=True)
class SetLabel:
    """`key` is the whole key, so a game's starts with KEY_PREFIX. None removes the label."""

    key: str
    value: str | None

    def apply(self, server: GameServer) -> GameServer:
        syntax.check_label_key(self.key, "invalid label")
        syntax.check_label_value(self.value, f"invalid label {shown(self.key)}")
        if labels_of(server).get(self.key) == self.value:
            return server
        return merged(server, {"metadata": {"labels": {self.key: self.value}}})


@dataclass(frozen=True)
class SetAnnotation:
    """`key` is the whole key, as in SetLabel. None removes the annotation."""

    key: str
    value: str | None

    def apply(self, server: GameServer) -> GameServer:
        syntax.check_annotations({self.key: ""}, "invalid annotation")
        before = annotations_of(server)
        if before.get(self.key) == self.value:
            return server
        after = merged(server, {"metadata": {"annotations": {self.key: self.value}}})
        # The control plane needs room for its own, or the server could be neither allocated nor marked Unhealthy.
        limit = syntax.MAX_ANNOTATION_BYTES - 4096
        if syntax.annotation_bytes(annotations_of(after)) > max(limit, syntax.annotation_bytes(before)):
            raise InvalidError(
                f"invalid annotation {shown(self.key)}", f"a server's annotations may come to at most {limit} bytes"
            )
        return after


@dataclass(frozen=True)
class Ready:
    """Writes Ready if the server has its address and its Pod runs. Otherwise the controller finishes it."""

    def apply(self, server: GameServer) -> GameServer:
        _require_alive(server, states.READY)
        if states.state_of(server) == states.READY:
            return server
        ready = merged(server, states.ready_patch(server))
        if names.MATCH_ANNOTATION in annotations_of(server):
            ready = merged(ready, {"metadata": {part: keys for part, keys in without_match(server).items() if keys}})
        is_up = dig(server, "status", "address") and not awaits_pod(server)
        return ready if is_up else merged(ready, {"status": {"state": states.REQUEST_READY}})


@dataclass(frozen=True)
class Allocate:
    now: float
    renew: bool = True
    """Whether a server that is already Allocated gets a new time of allocation, as it does from a game."""

    def apply(self, server: GameServer) -> GameServer:
        _require_alive(server, states.ALLOCATED)
        if states.state_of(server) == states.ALLOCATED and not self.renew:
            return server
        return merged(server, states.allocated_patch(server, self.now))


@dataclass(frozen=True)
class Reserve:
    now: float
    seconds: int = 0
    """With 0 or less, the reservation never ends."""
    renew: bool = True
    """Whether a server that is already Reserved gets the new expiry, as it does from a game."""

    def apply(self, server: GameServer) -> GameServer:
        _require_alive(server, states.RESERVED)
        if states.state_of(server) == states.RESERVED and not self.renew:
            return server
        until = timestamp(self.now + min(self.seconds, MAX_RESERVE_SECONDS), precise=True) if self.seconds > 0 else None
        metadata = {"annotations": counted} if (counted := counted_after_match(server)) else {}
        return merged(server, {"metadata": metadata, "status": {"state": states.RESERVED, "reservedUntil": until}})


@dataclass(frozen=True)
class EndReservation:
    """Makes a server Ready if its reservation has run out by `now`."""

    now: float

    def apply(self, server: GameServer) -> GameServer:
        until = reserved_until(server)
        return Ready().apply(server) if until is not None and until <= self.now else server


@dataclass(frozen=True)
class Shutdown:
    keep_broken: bool = False
    """Whether an Unhealthy server stays for people to look at, as it does when its game asks."""
    by_operator: bool = False
    """Whether a match that this ends counts as forced."""

    def apply(self, server: GameServer) -> GameServer:
        if states.is_leaving(server) or (self.keep_broken and states.state_of(server) in states.BROKEN):
            return server
        patch = states.retire_patch(server) if self.by_operator else states.shutdown_patch(server)
        return _unreserved(merged(server, patch))


@dataclass(frozen=True)
class ByOperator:
    """Makes a change of state in the game's place. If that ends a match, the same write says so."""

    change: Change

    def apply(self, server: GameServer) -> GameServer:
        after = self.change.apply(server)
        if states.state_of(server) != states.ALLOCATED or states.state_of(after) == states.ALLOCATED:
            return after
        return merged(after, {"metadata": {"annotations": states.ended_by(server, "forced", "playbook")}})


@dataclass(frozen=True)
class MarkUnhealthy:
    reason: str

    def apply(self, server: GameServer) -> GameServer:
        if states.is_leaving(server) or states.state_of(server) in states.BROKEN:
            return server
        return _unreserved(merged(server, states.unhealthy_patch(server, self.reason)))


def with_lasting_claim(server: GameServer, change: SetLabel | SetAnnotation, now: float) -> list[Change]:
    """A claim like the last match's changes nothing on `server`, but an allocation may be removing that mark."""
    state = states.state_of(server)
    may_be_stale = state != states.ALLOCATED or has_limits(server)
    if change.key != names.GAME_CLAIM_KEY or not may_be_stale or change.apply(server) is not server:
        return [change]
    # A game that claims whenever its server changes would otherwise write for ever.
    last_state, _space, last_time = annotations_of(server).get(names.GAME_CLAIM_TIME_ANNOTATION, "").partition(" ")
    if last_state == state and abs(now - (parse_timestamp(last_time) or 0)) < _SECONDS_BETWEEN_CLAIMS:
        return [change]
    return [change, SetAnnotation(names.GAME_CLAIM_TIME_ANNOTATION, f"{state} {timestamp(now, precise=True)}")]


def reserved_until(server: GameServer) -> float | None:
    if states.state_of(server) != states.RESERVED or states.is_leaving(server):
        return None
    return parse_timestamp(dig(server, "status", "reservedUntil"))


def allocation_mark(server: GameServer) -> str | None:
    """A value that changes with each allocation, also of a shared server. It is None unless the server is Allocated.

    If it changes while a game's Ready or Reserve call is waiting, that call must be dropped, or it would end the match.
    """
    if states.state_of(server) != states.ALLOCATED:
        return None
    return last_allocated(server)


def _require_alive(server: GameServer, wanted: str) -> None:
    state = states.state_of(server)
    if states.is_leaving(server) or state in states.BROKEN:
        condition = state if state == states.SHUTDOWN or state in states.BROKEN else "being deleted"
        raise StateError(f"a server that is {condition} cannot become {wanted}")
    if state in ("", states.PORT_ALLOCATION):
        raise StateError(f"a server that has no Pod yet cannot become {wanted}; wait until it is Scheduled")


def _unreserved(server: GameServer) -> GameServer:
    return merged(server, {"status": {"reservedUntil": None}}) if dig(server, "status", "reservedUntil") else server
