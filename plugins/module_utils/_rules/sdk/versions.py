"""Each SDK method's stability by version of Agones, and what follows for a game. `make docs` prints it for people.

A version is the N of 1.N: patch releases change no method.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Final

from .. import names
from ..errors import InvalidError
from ..fields import shown

STABLE: Final = "stable"
BETA: Final = "beta"
ALPHA: Final = "alpha"

GUARANTEED: Final = "guaranteed"
AT_RISK: Final = "at_risk"
BROKEN: Final = "broken"
VERDICTS: Final = (GUARANTEED, AT_RISK, BROKEN)

OLDEST: Final = 40
NEWEST: Final = int(names.AGONES_VERSION.split(".")[1])
# For how many releases after its SDK's a game keeps working.
GUARANTEED_RELEASES: Final = {STABLE: 10, BETA: 5, ALPHA: 0}
# Up to this version a sidecar wrote back the whole GameServer, without the fields that it did not know.
LAST_WHOLE_WRITER: Final = 40

_VERSION = re.compile(r"v?1\.([0-9]{1,4})(?:\.[0-9]+)?(?:[-+].*)?")


@dataclass(frozen=True)
class Method:
    levels: dict[int, str]
    """By the version in which each began. Each level is a gRPC package and a REST prefix of its own."""
    gate: str = ""
    note: str = ""

    def level_in(self, version: int) -> str:
        return self.levels[max(since for since in self.levels if since <= version)]


_CORE = Method({40: STABLE})
_CAPACITY = Method({40: ALPHA, 41: BETA}, "CountsAndLists")
_PLAYERS = Method({40: ALPHA}, "PlayerTracking")

METHODS: Final = {
    **dict.fromkeys(("Ready", "Allocate", "Shutdown", "Health", "Reserve"), _CORE),
    **dict.fromkeys(("GetGameServer", "WatchGameServer", "SetLabel", "SetAnnotation"), _CORE),
    **dict.fromkeys(("GetCounter", "UpdateCounter", "GetList", "AddListValue", "RemoveListValue"), _CAPACITY),
    "UpdateList": Method(_CAPACITY.levels, _CAPACITY.gate, "Sets `values` since 1.44"),
    **dict.fromkeys(("PlayerConnect", "PlayerDisconnect", "SetPlayerCapacity", "GetPlayerCapacity"), _PLAYERS),
    **dict.fromkeys(("GetPlayerCount", "IsPlayerConnected", "GetConnectedPlayers"), _PLAYERS),
}


def version_in(text: str) -> int | None:
    """The N of version 1.N. None if `text` is no version, or is older than the table."""
    found = _VERSION.fullmatch(text.strip())
    return int(found[1]) if found and int(found[1]) >= OLDEST else None


def parse_version(text: str, field: str) -> int:
    if (version := version_in(text)) is None:
        advice = "in quotes, since YAML reads 1.50 as 1.5"
        raise InvalidError(field, f'{shown(text)} is not a version from 1.{OLDEST}; write it as "1.50", {advice}')
    return version


def sidecar_version(image: str | None, annotated: str | None) -> int | None:
    """Goes by the tag of Agones' own image where there is one, since the annotation gives the controller's version."""
    repository, _colon, tag = (image or "").partition("@")[0].rpartition("/")[2].partition(":")
    return version_in(tag if repository == "agones-sdk" and _VERSION.fullmatch(tag) else annotated or "")


def judge(name: str, built_with: int, served_by: int) -> tuple[str, str]:
    """The verdict on one method, for a game's SDK version and a sidecar's, and the reason."""
    before, after = (METHODS[name].level_in(version) for version in (built_with, served_by))
    if before != after:
        return BROKEN, f"it is {before} in 1.{built_with} and {after} in 1.{served_by}, at another path"
    if before == ALPHA:
        return AT_RISK, f"alpha methods have no guarantee, and it needs the gate {METHODS[name].gate}"
    if served_by < built_with:
        return AT_RISK, f"nothing is promised for an SDK newer than its sidecar (1.{served_by})"
    last = built_with + GUARANTEED_RELEASES[before]
    if served_by <= last:
        return GUARANTEED, f"it is {before}, so guaranteed up to 1.{last}"
    known = "it has not changed since" if served_by <= NEWEST else f"this release knows no version after 1.{NEWEST}"
    return AT_RISK, f"its guarantee ended with 1.{last}; {known}"
