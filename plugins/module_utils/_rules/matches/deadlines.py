"""What a server's limits call for next. The controller and the match_limits module both follow this."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from .. import names
from ..kube.objects import Json, annotations_of
from ..kube.patches import conditional, merged
from ..kube.shapes import GameServer
from ..kube.timestamps import parse_timestamp, timestamp
from ..nodes.match_endings import Ending, is_in_match
from ..servers import states
from ..servers.allocation_count import last_allocated
from .claims import has_players, is_marked, without_match
from .limits import Limits
from .record import Record, limits_of, record_of, stored_record

# A game that hears of its deadline late still gets this long, or its whole limit if that is less.
NOTICE_SECONDS = 30


@dataclass(frozen=True)
class Deadline:
    at: float
    ending: Ending
    seconds: int
    """The limit that it comes from."""


@dataclass(frozen=True)
class Outlook:
    bookkeeping: Json | None = None
    """A write that must be stored first. It ends nothing."""
    deadlines: tuple[Deadline, ...] = ()
    """When the match ends unless something changes, the earliest first."""


def outlook_of(server: GameServer, now: float, *, player_seen_at: float = 0, misses_matches: bool = False) -> Outlook:
    """Raises InvalidError if a limit is faulty, and then none applies.

    `player_seen_at` is for a caller that has watched the match, and so may know of a player who has left again.
    `misses_matches` is for one that only looks now and then, so that a whole match may have passed unrecorded.
    """
    if states.state_of(server) == states.READY and not states.is_leaving(server):
        return Outlook(_between_matches(server, now, misses_matches))
    if not is_in_match(server):
        return Outlook()
    record = record_of(server, now)
    limits = limits_of(server, record)
    record, annotations = told_of_deadline(
        server, _with_players(server, record, limits, now, player_seen_at), limits, now
    )
    if limits.bind_a_match or annotations:
        annotations[names.MATCH_ANNOTATION] = record.as_text()
    changes = {key: value for key, value in annotations.items() if annotations_of(server).get(key) != value}
    updated = merged(server, {"metadata": {"annotations": changes}})
    deadlines = tuple(sorted(_deadlines(updated, record, limits), key=lambda each: each.at))
    return Outlook(conditional(server, {"metadata": {"annotations": changes}}) if changes else None, deadlines)


def is_claimed(server: GameServer, record: Record, limits: Limits) -> bool:
    return record.claimed or is_marked(server) or has_players(server, limits.players)


def ending_patch(server: GameServer, ending: Ending, now: float) -> Json:
    """It is conditional, so a claim, a player or another caller that has come since `server` was read wins."""
    is_reused = ending is Ending.EMPTY and limits_of(server, record_of(server, now)).when_empty == states.READY
    patch = states.ready_patch(server) if is_reused else states.shutdown_patch(server)
    metadata = without_match(server) if is_reused else {"annotations": {}}
    metadata["annotations"] |= states.ended_by(server, ending, "deadline")
    if is_reused:
        metadata["annotations"][names.CLEARED_ANNOTATION] = last_allocated(server)
    for section, changes in metadata.items():
        patch["metadata"][section] = patch["metadata"].get(section, {}) | changes
    return patch


def told_of_deadline(server: GameServer, record: Record, limits: Limits, now: float) -> tuple[Record, Json]:
    """The record, and the changes to the annotations, by which the game knows when its time is up."""
    told = parse_timestamp(annotations_of(server).get(names.MATCH_DEADLINE_ANNOTATION))
    if not limits.max_match:
        return replace(record, told=0), {} if told is None else {names.MATCH_DEADLINE_ANNOTATION: None}
    if told is not None and record.told == limits.max_match:
        return record, {}
    deadline = max(record.started + limits.max_match, now + min(limits.max_match, NOTICE_SECONDS))
    return replace(record, told=limits.max_match), {names.MATCH_DEADLINE_ANNOTATION: timestamp(math.ceil(deadline))}


def idle_since(server: GameServer) -> float | None:
    """None until that is stored for the time since its last match."""
    since = parse_timestamp(annotations_of(server).get(names.IDLE_SINCE_ANNOTATION))
    return since if since and since >= (parse_timestamp(last_allocated(server)) or 0) else None


def _with_players(server: GameServer, record: Record, limits: Limits, now: float, player_seen_at: float) -> Record:
    if not limits.needs_claims:
        return record
    is_occupied = has_players(server, limits.players)
    record = replace(record, claimed=record.claimed or is_occupied or bool(player_seen_at))
    if is_occupied or not limits.empty or not is_claimed(server, record, limits):
        return replace(record, empty_since=0)
    return replace(record, empty_since=max(record.empty_since or now, player_seen_at))


def _deadlines(server: GameServer, record: Record, limits: Limits) -> list[Deadline]:
    found = []
    # Whoever was given the server last is still on the way, and gets the whole time.
    allocated = parse_timestamp(record.allocated) or record.started
    if limits.claim and not is_claimed(server, record, limits):
        found.append(
            Deadline(max(allocated, record.started, record.answered) + limits.claim, Ending.UNCLAIMED, limits.claim)
        )
    if limits.empty and record.empty_since:
        found.append(Deadline(max(allocated, record.empty_since) + limits.empty, Ending.EMPTY, limits.empty))
    if told := parse_timestamp(annotations_of(server).get(names.MATCH_DEADLINE_ANNOTATION)):
        found.append(Deadline(told, Ending.TIME_LIMIT, limits.max_match))
    return found


def _between_matches(server: GameServer, now: float, misses_matches: bool) -> Json | None:
    limits = limits_of(server)
    is_new = last_allocated(server) != annotations_of(server).get(names.CLEARED_ANNOTATION, "")
    may_have_missed = misses_matches and limits.needs_claims and is_new
    metadata = without_match(server) if may_have_missed or _could_mislead(server) else {"annotations": {}}
    if may_have_missed:
        # Only once, since a later claim is that of a game that is about to allocate itself.
        metadata["annotations"][names.CLEARED_ANNOTATION] = last_allocated(server)
    if limits.max_idle and idle_since(server) is None:
        # The allocator's clock may be ahead of ours.
        since = max(now, parse_timestamp(last_allocated(server)) or 0)
        metadata["annotations"][names.IDLE_SINCE_ANNOTATION] = timestamp(math.ceil(since))
    changes = {section: entries for section, entries in metadata.items() if entries}
    return conditional(server, {"metadata": changes}) if changes else None


def _could_mislead(server: GameServer) -> bool:
    """Whether the last match has left anything that could pass for the next one's."""
    record = stored_record(server)
    return record is not None and bool(record.claimed or record.told or is_marked(server))
