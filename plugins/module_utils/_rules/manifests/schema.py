"""Fits a manifest to a cluster's OpenAPI schema: corrects wrong types, and refuses unknown fields."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from difflib import get_close_matches
from typing import Any

from ..errors import InvalidError
from ..fields import shown
from ..kube.objects import Json
from ..kube.quantities import quantity

_WHOLE_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,18})")
# kubectl reads these as numbers too, though PyYAML does not. Helm prints a million as 1e+06.
_PREFIXED_NUMBER = re.compile(r"[-+]?0(o[0-7_]{1,30}|x[0-9a-f_]{1,30}|b[01_]{1,70})", re.IGNORECASE)
_DECIMAL_NUMBER = re.compile(r"[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)e[-+]?[0-9]+|0[0-7]*[89][0-9]*)", re.IGNORECASE)
_LONGEST_NUMBER = 80
_BOOLEANS = {"true": True, "yes": True, "y": True, "false": False, "no": False, "n": False}
# Agones' schema calls them plain strings.
_UNMARKED_TIMES = (".schedule.between.start", ".schedule.between.end")


class Unquoted(str):
    """A YAML number or boolean that remembers its spelling, so that `version: 1.10` is not stored as "1.1"."""

    value: bool | int | float


def plain(value: object) -> Any:
    """`value` as YAML reads it without a schema."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.value if isinstance(value, Unquoted) else value


def conform(value: object, schema: Json, definitions: Json, path: str = "") -> Any:
    """`value` with the types that `schema` asks for. Null is kept: in a manifest it means "not set"."""
    while reference := schema.get("$ref") or (schema.get("allOf") or [{}])[0].get("$ref"):
        if reference.endswith(".Quantity"):
            return None if value is None else _quantity(value, path)
        schema = definitions.get(reference.rpartition("/")[2], {})
    kind = schema.get("type")
    if value is None:
        return None
    if schema.get("x-kubernetes-int-or-string") or schema.get("format") == "int-or-string":
        number = _number(value)
        return number if isinstance(number, str) else _integer(value, path)
    if kind == "object":
        return _object(value, schema, definitions, path)
    if kind == "array":
        return _array(value, schema, definitions, path)
    if kind == "string" and (schema.get("format") == "date-time" or path.endswith(_UNMARKED_TIMES)):
        return _instant(value, path)
    if kind == "string":
        return _choice(text(value, path), schema.get("enum"), path)
    if kind == "integer":
        return _integer(value, path)
    return _boolean(value, path) if kind == "boolean" else plain(value)


def text(value: object, path: str) -> str:
    if isinstance(value, str) or (isinstance(value, int) and not isinstance(value, bool)):
        return str(value)
    advice = "; put it in quotes" if isinstance(value, bool | float) else ""
    raise InvalidError(path, f"must be text, not {shown(value)}{advice}")


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    by_folded = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word[:100].lower().replace("_", ""), by_folded, n=1)
    if nearest:
        return f"did you mean {by_folded[nearest[0]]!r}?"
    return f"choose from: {', '.join(sorted(by_folded.values()))}"


def _object(value: object, schema: Json, definitions: Json, path: str) -> dict[str, object]:
    if not isinstance(value, dict):
        raise InvalidError(path, f"must be a mapping, not {shown(value)}")
    fields, others = schema.get("properties") or {}, schema.get("additionalProperties")
    result = {}
    for key, item in value.items():
        where = f"{path}.{key}" if path else key
        if fields and not others and key not in fields:
            raise InvalidError(where, f"unknown field; {did_you_mean(key, fields)}")
        result[key] = conform(item, fields.get(key, others if isinstance(others, dict) else {}), definitions, where)
    return result


def _array(value: object, schema: Json, definitions: Json, path: str) -> list[object]:
    if not isinstance(value, list):
        raise InvalidError(path, f"must be a list, not {shown(value)}; start each entry with '- '")
    if None in value:
        raise InvalidError(f"{path}[{value.index(None)}]", "is empty; fill in the entry or remove it")
    return [conform(item, schema.get("items", {}), definitions, f"{path}[{at}]") for at, item in enumerate(value)]


def _choice(word: str, choices: list[str] | None, path: str) -> str:
    if word and choices and word not in choices:
        raise InvalidError(path, f"{shown(word)} is not allowed; {did_you_mean(word, filter(None, choices))}")
    return word


def _number(value: object) -> object:
    """The number that `value` spells, or else its plain value."""
    word = plain(value)
    if isinstance(word, str) and len(word) <= _LONGEST_NUMBER:
        with suppress(ValueError):
            if _WHOLE_NUMBER.fullmatch(word) or _PREFIXED_NUMBER.fullmatch(word):
                return int(word, 0)
            if _DECIMAL_NUMBER.fullmatch(word):
                return float(word)
    return word


def _integer(value: object, path: str) -> int:
    number = _number(value.strip() if type(value) is str else value)
    if isinstance(number, int | float) and not isinstance(number, bool) and abs(number) < 2**63 and number % 1 == 0:
        return int(number)
    raise InvalidError(path, f"must be a whole number, not {shown(value)}")


def _boolean(value: object, path: str) -> bool:
    word = str(plain(value)).strip().lower()
    if word not in _BOOLEANS:
        raise InvalidError(path, f"must be true or false, not {shown(value)}")
    return _BOOLEANS[word]


def _instant(value: object, path: str) -> str:
    """In UTC and whole seconds, as Kubernetes' own types store it."""
    with suppress(ValueError, OverflowError):
        if (moment := datetime.fromisoformat(text(value, path).strip())).tzinfo:
            return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
    raise InvalidError(path, f"must be a time with its offset, such as 2030-01-31T18:00:00+01:00, not {shown(value)}")


def _quantity(value: object, path: str) -> str:
    # Such as 0x10 or 1_000, which Kubernetes understands only after YAML has made a number of it.
    if type(number := _number(value)) is int and abs(number) < 2**63 and quantity(value) != number:
        return str(number)
    if isinstance(plain(value), bool) or quantity(value) is None:
        raise InvalidError(path, f"must be a quantity such as 250m, 2 or 64Mi, not {shown(value)}")
    return str(value).strip()
