"""Reading untrusted JSON one field at a time. Null stands for absent, and every error names its field."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from .errors import InvalidError

INT64_MAX = 2**63 - 1

_SURROGATE = re.compile(r"[\ud800-\udfff]")
_INTEGER = re.compile(r"-?[0-9]{1,19}")


def shown(value: object) -> str:
    """A value for an error message, cut short."""
    if isinstance(value, (dict, list)):
        return "a mapping" if isinstance(value, dict) else "a list"
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def join(parent: str, name: str) -> str:
    return f"{parent}.{name}" if parent else name


def as_mapping(value: object, field: str, limit: int | None = None) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise InvalidError(field, f"must be a mapping, not {shown(value)}")
    _check_length(len(value), field, limit)
    return value


def as_list(value: object, field: str, limit: int | None = None) -> list[Any]:
    if value is None:
        return []
    if not isinstance(value, list):
        raise InvalidError(field, f"must be a list, not {shown(value)}")
    _check_length(len(value), field, limit)
    return value


def as_text(value: object, field: str) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise InvalidError(field, f"must be text, not {shown(value)}; put it in quotes")
    if not value.isascii() and _SURROGATE.search(value):
        raise InvalidError(field, "has half of a UTF-16 pair; write the character itself, in UTF-8")
    return value


def as_flag(value: object, field: str) -> bool:
    if value is not None and not isinstance(value, bool):
        raise InvalidError(field, f"must be true or false, not {shown(value)}")
    return bool(value)


def as_count(value: object, field: str, maximum: int = INT64_MAX) -> int | None:
    """A whole number from 0. Protobuf's JSON spells 64-bit numbers as text."""
    if value is None:
        return None
    if (isinstance(value, str) and _INTEGER.fullmatch(value)) or (isinstance(value, float) and value.is_integer()):
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, int) or not 0 <= value <= maximum:
        raise InvalidError(field, f"must be a whole number from 0 to {maximum}, not {shown(value)}")
    return value


def as_choice(value: object, field: str, choices: Sequence[str]) -> str:
    """One of `choices`, in any case or by its protobuf number. Absent means the first."""
    if value is None or value == "":
        return choices[0]
    for number, choice in enumerate(choices):
        if (isinstance(value, str) and _fold(value) == _fold(choice)) or (type(value) is int and value == number):
            return choice
    raise InvalidError(field, f"must be one of {', '.join(choices)}, not {shown(value)}")


class Shape:
    """The fields of one kind of mapping, known by their camelCase or snake_case names or by an alias."""

    def __init__(self, *names: str, aliases: Mapping[str, str] | None = None) -> None:
        self._spellings = {_fold(name): name for name in (*names, *(aliases or ()))}
        self._aliases = aliases or {}

    def read(self, value: object, field: str) -> dict[str, tuple[Any, str]]:
        """Every field as its value and its path.

        Unknown fields are dropped, as a newer client may send some. One that is nearly a known name is refused:
        dropping a misspelt selector would widen the request to any server.
        """
        found = {
            self._aliases.get(name, name): (None, join(field, name)) for name in reversed(self._spellings.values())
        }
        for key, item in as_mapping(value, field or "request", limit=64).items():
            spelling = self._spellings.get(_fold(str(key)))
            if spelling is None:
                self._refuse_near_miss(str(key), field)
            elif item is not None:
                name = self._aliases.get(spelling, spelling)
                if found[name][0] is not None:
                    raise InvalidError(join(field, key), f"means the same as {found[name][1]}; give only one")
                found[name] = (item, join(field, key))
        return found

    def _refuse_near_miss(self, key: str, field: str) -> None:
        import difflib  # Imported here because this path is rare.

        if nearest := difflib.get_close_matches(_fold(key[:64]), self._spellings, n=1, cutoff=0.8):
            raise InvalidError(join(field, key[:64]), f"unknown field; did you mean {self._spellings[nearest[0]]}?")


def _fold(name: str) -> str:
    return name.replace("_", "").lower()


def _check_length(length: int, field: str, limit: int | None) -> None:
    if limit is not None and length > limit:
        raise InvalidError(field, f"has {length} entries; the limit is {limit}")
