"""Private. The API server's JSON, which may be nested more deeply than Python or Ansible can handle."""

from __future__ import annotations

import json
import re
from typing import Any

from .._rules.kube.objects import Json

# This is more than any manifest may have, and less than Ansible's recursive code can take.
MAX_DEPTH = 100

_STRING_OR_BRACKET = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|[][{}]')


def decode(content: bytes) -> Json | None:
    """Reads an object or a list of them. Returns None if `content` is not a JSON object.

    One absurd object must not hide the others, so what lies too deep is read as null, and its object is marked as
    unreadable.
    """
    try:
        try:
            document = json.loads(content)
        except RecursionError:
            document = json.loads(_shortened(content, 2 * MAX_DEPTH))
    except (ValueError, RecursionError):
        return None
    if not isinstance(document, dict):
        return None
    for obj in items if isinstance(items := document.get("items"), list) else [document]:
        if _cut(obj) and isinstance(obj, dict) and isinstance(obj.get("metadata"), dict):
            obj["metadata"]["musterUnreadable"] = f"one of its fields is nested more than {MAX_DEPTH} levels deep"
    return document


def reaches_a_cut(value: object) -> bool:
    """Whether an object, or a patch of one, goes as deep as `decode` reads. Writing it could store a cut value."""
    return bool(_deepest(value))


def _deepest(value: object) -> list[Any]:
    """The lists and dictionaries on the last level that is kept."""
    level: list[Any] = [value] if isinstance(value, dict | list) else []
    for _level in range(MAX_DEPTH - 1):
        if not level:
            break
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inner for item in items if isinstance(item, (dict, list))]
    return level


def _cut(obj: object) -> bool:
    """Puts null in place of all that lies too deep, and says whether anything did."""
    found = False
    for holder in _deepest(obj):
        for key, item in holder.items() if isinstance(holder, dict) else enumerate(holder):
            if isinstance(item, dict | list):
                holder[key], found = None, True
    return found


def _shortened(content: bytes, levels: int) -> bytes:
    """The same JSON with null for what lies below `levels`. The json module has no such limit of its own."""
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(content):
        if token[0] in b"[{":
            depth += 1
            if depth == levels + 1:
                kept += [content[start : token.start()], b"null"]
        elif token[0] in b"]}":
            depth -= 1
            if depth == levels:
                start = token.end()
    return b"".join([*kept, content[start:]])
