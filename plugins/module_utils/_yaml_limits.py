"""Private. Refuses YAML that would take very long to load. Each of our YAML readers asks here first.

A few lines of anchors can stand for billions of values, and PyYAML's composer recurses without a limit. So the text is
measured on its flat stream of events, before anything is built.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ._rules.errors import InvalidError

MAX_DEPTH = 64
MAX_VALUES = 200_000

_MAX_ALIASED_CHARACTERS = 3 * 1024 * 1024
# Each tag that uses a %TAG prefix gets its own copy of it.
_MAX_TAG_PREFIX = 256
# The time for each of these grows with the square of its length.
_MAX_TAG_DIRECTIVES = 100
_LONG_BASE_60_NUMBER = re.compile(r"[-+]?[0-9_]+(?::[0-9_]+){1000}")


@dataclass
class _Size:
    """What a node comes to, with its aliases expanded."""

    values: int = 1
    characters: int = 0
    levels: int = 0


def too_deep(field: str) -> InvalidError:
    return InvalidError(field, f"is nested more than {MAX_DEPTH} levels deep, or has an anchor that contains itself")


def too_many_values(field: str) -> InvalidError:
    return InvalidError(field, f"has more than {MAX_VALUES:,} values, anchors expanded; split it")


def check_yaml(text: str | bytes, field: str, *, only_first: bool = False) -> None:
    """Raises InvalidError past a limit, and PyYAML's own errors for bad syntax. `only_first` reads one document."""
    import yaml

    if (text.count("%TAG") if isinstance(text, str) else text.count(b"%TAG")) > _MAX_TAG_DIRECTIVES:
        raise InvalidError(field, f"has more than {_MAX_TAG_DIRECTIVES} %TAG directives; remove them")
    anchors: dict[str | None, _Size] = {}
    parents: list[tuple[str | None, _Size]] = []
    values = aliased = 0
    for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        if isinstance(event, yaml.CollectionStartEvent):
            size = _Size(levels=1)
            # Until the collection ends, an alias of it would contain itself.
            anchors[event.anchor] = _Size(levels=MAX_DEPTH + 1)
            parents.append((event.anchor, size))
            values += 1
            if len(parents) > MAX_DEPTH:
                raise too_deep(field)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, size = parents.pop()
            anchors[anchor] = size
        elif isinstance(event, yaml.ScalarEvent):
            if _LONG_BASE_60_NUMBER.match(event.value):
                raise InvalidError(field, "has a number with more than 1,000 colons; remove it")
            size = anchors[event.anchor] = _Size(characters=len(event.value))
            values += 1
        elif isinstance(event, yaml.AliasEvent):
            size = anchors.get(event.anchor, _Size())
            values += size.values
            aliased += size.characters
        elif isinstance(event, yaml.DocumentStartEvent):
            _require_short_prefixes(field, event.tags or {})
            continue
        elif only_first and isinstance(event, yaml.DocumentEndEvent):
            return
        else:
            continue
        _require_within_limits(field, len(parents) + size.levels, values, aliased)
        if parents:
            parent = parents[-1][1]
            parent.values += size.values
            parent.characters += size.characters
            parent.levels = max(parent.levels, size.levels + 1)


def _require_short_prefixes(field: str, prefixes: Mapping[str, str]) -> None:
    if any(len(prefix) > _MAX_TAG_PREFIX for prefix in prefixes.values()):
        raise InvalidError(field, f"has a %TAG prefix of more than {_MAX_TAG_PREFIX} characters; remove it")


def _require_within_limits(field: str, levels: int, values: int, aliased: int) -> None:
    if levels > MAX_DEPTH:
        raise too_deep(field)
    if values > MAX_VALUES:
        raise too_many_values(field)
    if aliased > _MAX_ALIASED_CHARACTERS:
        raise InvalidError(field, f"is larger than {_MAX_ALIASED_CHARACTERS // 2**20} MiB, anchors expanded; split it")
