"""The signs that somebody uses a match."""

from __future__ import annotations

from typing import Final

from .. import names
from ..kube.objects import Json, annotations_of, labels_of
from ..kube.shapes import GameServer
from ..servers.counters_and_lists import SECTIONS, count_of, entry_of

MATCH_KEYS: Final = (names.MATCH_ANNOTATION, names.MATCH_DEADLINE_ANNOTATION)
_MARKS: Final = (names.GAME_CLAIM_KEY, names.GAME_CLAIM_TIME_ANNOTATION, names.CLAIMED_ANNOTATION)


def is_marked(server: GameServer) -> bool:
    """Any value counts, because a claim that is misread would end a match."""
    return any(key in annotations_of(server) or key in labels_of(server) for key in _MARKS)


def has_players(server: GameServer, name: str) -> bool:
    return any(count_of(entry_of(server, kind, name) or {}, kind) > 0 for kind in SECTIONS)


def without_marks(server: GameServer) -> Json:
    """The metadata patch that takes an earlier match's claim away."""
    present = {"labels": labels_of(server), "annotations": annotations_of(server)}
    return {section: {key: None for key in _MARKS if key in present[section]} for section in present}


def without_match(server: GameServer) -> Json:
    """A claim holds for one match, also if the next is started by a program that knows nothing of claims."""
    metadata = without_marks(server)
    metadata["annotations"] |= {key: None for key in MATCH_KEYS if key in annotations_of(server)}
    return metadata
