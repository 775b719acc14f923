"""The API server's JSON, which may be nested more deeply than a parser allows."""

import re
from typing import Any

import orjson

MAX_DEPTH = 128

_STRING_OR_BRACKET = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}]')


def decode(raw: bytes) -> Any:
    """One absurd object must not hide all others of its list or watch, so what lies too deep is read as null."""
    try:
        return orjson.loads(raw)
    except orjson.JSONDecodeError:
        return orjson.loads(_without_depths(raw))


def _without_depths(raw: bytes) -> bytes:
    kept, depth, start = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(raw):
        if token[0] in (b"[", b"{"):
            depth += 1
            if depth == MAX_DEPTH + 1:
                kept += [raw[start : token.start()], b"null"]
        elif token[0] in (b"]", b"}"):
            if depth == MAX_DEPTH + 1:
                start = token.end()
            depth -= 1
    return b"".join([*kept, raw[start:]])
