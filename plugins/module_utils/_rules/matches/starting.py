"""What an allocating write stores about its match, so that the limits need no write of their own."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from .. import names
from ..errors import InvalidError
from ..kube.objects import Json, annotations_of
from ..kube.patches import conditional, merged
from ..kube.shapes import GameServer
from ..servers import states
from ..servers.allocation_count import last_allocated
from .claims import MATCH_KEYS, without_marks
from .deadlines import is_claimed, told_of_deadline
from .limits import FOR_A_MATCH, KEYS, Limits
from .record import has_limits, limits_of, record_of


def with_match(before: GameServer, after: GameServer, asked: Mapping[str, Mapping[str, str]], now: float) -> GameServer:
    """`after` is `before` with an allocation made on it, and `asked` is that request's metadata.

    Raises InvalidError if the request's limits do not fit the server.
    """
    is_join, stored = states.state_of(before) == states.ALLOCATED, annotations_of(before)
    given = asked.get("annotations", {})
    if not is_join and KEYS.isdisjoint(stored) and KEYS.isdisjoint(given) and names.MATCH_ANNOTATION not in stored:
        return after
    # The request's limits go into the record, so that the next match has the template's again.
    own = {key: value for key, value in given.items() if key in FOR_A_MATCH}
    undone = {key: stored.get(key) for key in own} | ({} if is_join else dict.fromkeys(MATCH_KEYS))
    after = merged(after, {"metadata": {"annotations": undone}})
    # One who joins must not be able to end the match of those who are there.
    own = {} if is_join else own
    record = record_of(before if is_join else after, now)
    record = replace(record, allocated=last_allocated(after), empty_since=0, limits=record.limits | own)
    try:
        limits = limits_of(after, record) if own or has_limits(before) else Limits()
    except InvalidError:
        if own and _has_sound_limits(before):
            raise
        limits = None
    if not is_join and limits and not limits.bind_a_match and not own:
        return after
    metadata: Json = {"annotations": {}}
    if not is_join and limits and limits.needs_claims:
        # A request may claim its server in the same breath.
        marks = without_marks(before).items()
        metadata = {part: {key: None for key in keys if key not in asked.get(part, {})} for part, keys in marks}
    if limits:
        record, deadline = told_of_deadline(after, record, limits, now)
        metadata["annotations"] |= deadline
    metadata["annotations"][names.MATCH_ANNOTATION] = record.as_text()
    return merged(after, {"metadata": {part: changes for part, changes in metadata.items() if changes}})


def repeat_patch(server: GameServer, now: float) -> Json | None:
    """A caller who lost the first reply hears of the server only now, and so gets the whole time to claim it."""
    if not has_limits(server):
        return None
    try:
        limits = limits_of(server, record := record_of(server, now))
    except InvalidError:
        return None
    if not limits.claim or is_claimed(server, record, limits):
        return None
    return conditional(
        server, {"metadata": {"annotations": {names.MATCH_ANNOTATION: replace(record, answered=now).as_text()}}}
    )


def _has_sound_limits(server: GameServer) -> bool:
    try:
        limits_of(server)
    except InvalidError:
        return False
    return True
