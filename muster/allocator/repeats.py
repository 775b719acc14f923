"""A matchmaker that uses no request ids sends the same few bodies over and over, so each is parsed only once."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

_BODIES_KEPT = 256
_LONGEST_KEPT_BYTES = 2048

_Parsed = TypeVar("_Parsed")


def parsing_once(parse: Callable[[bytes], _Parsed]) -> Callable[[bytes], _Parsed]:
    """Callers share the result, so it must depend on the body alone, and must never be changed."""
    remembered = lru_cache(_BODIES_KEPT)(parse)
    return lambda body: remembered(body) if len(body) <= _LONGEST_KEPT_BYTES else parse(body)
