"""The annotations that limit a server's life, read and checked."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Final

from .. import names
from ..errors import InvalidError
from ..fields import shown
from ..servers import states

# An allocation sets these for its own match alone.
FOR_A_MATCH: Final = frozenset(
    {
        names.CLAIM_SECONDS_ANNOTATION,
        names.EMPTY_SECONDS_ANNOTATION,
        names.MAX_MATCH_SECONDS_ANNOTATION,
        names.PLAYERS_ANNOTATION,
        names.WHEN_EMPTY_ANNOTATION,
    }
)
KEYS: Final = FOR_A_MATCH | {names.MAX_IDLE_SECONDS_ANNOTATION}
LONGEST_SECONDS: Final = 365 * 24 * 3600


@dataclass(frozen=True)
class Limits:
    """A limit of 0 seconds is off."""

    claim: int = 0
    empty: int = 0
    max_match: int = 0
    max_idle: int = 0
    players: str = ""
    """The counter or list that shows whether anybody is on the server."""
    when_empty: str = states.SHUTDOWN

    @property
    def needs_claims(self) -> bool:
        return bool(self.claim or self.empty)

    @property
    def bind_a_match(self) -> bool:
        return self.needs_claims or bool(self.max_match)


def read_limits(annotations: Mapping[str, object], path: str = "metadata.annotations") -> Limits:
    """Checks each value by itself. Raises InvalidError."""
    when_empty = str(annotations.get(names.WHEN_EMPTY_ANNOTATION, states.SHUTDOWN))
    if when_empty not in (states.SHUTDOWN, states.READY):
        raise InvalidError(f"{path}[{names.WHEN_EMPTY_ANNOTATION}]", f"use Shutdown or Ready, not {shown(when_empty)}")
    return Limits(
        claim=_seconds(annotations, names.CLAIM_SECONDS_ANNOTATION, path),
        empty=_seconds(annotations, names.EMPTY_SECONDS_ANNOTATION, path),
        max_match=_seconds(annotations, names.MAX_MATCH_SECONDS_ANNOTATION, path),
        max_idle=_seconds(annotations, names.MAX_IDLE_SECONDS_ANNOTATION, path),
        players=str(annotations.get(names.PLAYERS_ANNOTATION, "")),
        when_empty=when_empty,
    )


def checked_limits(
    annotations: Mapping[str, object], tallies: Collection[str], path: str = "metadata.annotations"
) -> Limits:
    """Also checks that they fit a server whose counters and lists have the names in `tallies`."""
    limits, field = read_limits(annotations, path), f"{path}[{names.PLAYERS_ANNOTATION}]"
    known = f"it has: {', '.join(sorted(tallies)[:10]) or 'none'}"
    if limits.players and limits.players not in tallies:
        raise InvalidError(field, f"the server has no counter or list named {shown(limits.players)}; {known}")
    if limits.empty and not limits.players:
        raise InvalidError(field, f"{names.EMPTY_SECONDS_ANNOTATION} needs it to name a counter or list; {known}")
    return limits


def _seconds(annotations: Mapping[str, object], key: str, path: str) -> int:
    text = str(annotations.get(key, "0"))
    if not (text.isascii() and text.isdecimal() and len(text) < 10 and int(text) <= LONGEST_SECONDS):
        advice = f'give whole seconds up to {LONGEST_SECONDS}, such as "300", or "0" for no limit'
        raise InvalidError(f"{path}[{key}]", f"{shown(text)} is no time; {advice}")
    return int(text)
