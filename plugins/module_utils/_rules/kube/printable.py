"""Text from a cluster, made safe for a terminal. Whoever may write a label or a reason chooses that text."""

from __future__ import annotations

import json


def printable(text: str) -> str:
    """Spells out what a terminal would obey or hide: escape codes, other controls, line ends and bidi overrides.

    The spelling is JSON's, so a line of JSON keeps its meaning.
    """
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)


def printable_lines(text: str) -> str:
    """The same as `printable`, for a message that has several lines of its own."""
    return "\n".join(map(printable, text.split("\n")))
