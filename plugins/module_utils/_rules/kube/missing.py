"""What to say about a name that selects nothing: that it does not exist, and which name may have been meant."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from difflib import SequenceMatcher, get_close_matches

_NAMES_SHOWN = 5
# One wrong letter, two swapped ones, or two that are missing or extra.
_SLIP_LETTERS = 2
_NUMBER = re.compile("[0-9]+")
_NOUNS = {"Fleet": "fleet", "Namespace": "namespace", "Node": "node"}


@dataclass(frozen=True)
class Missing:
    subject: str
    problem: str
    hint: str
    """A sentence, or empty."""
    is_suspect: bool
    """Whether it looks like a mistake even in a task that may well find nothing."""

    def __str__(self) -> str:
        return f"{self.problem} {self.hint}".rstrip()


def missing_namespace(name: str, others: Collection[str]) -> Missing:
    return Missing(f"Namespace {name}", f"There is no namespace named {name}.", hint_for(name, others), True)


def unused_namespace(name: str, with_fleets: Collection[str]) -> Missing | None:
    """For credentials that may not read namespaces. It may exist, so only a slip of the pen is reported."""
    if name in with_fleets or not _is_slip(name, with_fleets):
        return None
    return Missing(f"Namespace {name}", f"Namespace {name} has no fleets.", hint_for(name, with_fleets), True)


def missing_object(
    kind: str, namespace: str | None, name: str, others: Collection[str], elsewhere: Collection[str] = ()
) -> Missing:
    """`others` are the names beside it, and `elsewhere` the namespaces that do have this name."""
    noun, is_slip = _NOUNS.get(kind, kind), _is_slip(name, others)
    hint = hint_for(name, others)
    if elsewhere and not is_slip:
        hint = f"There is one in namespace {_some(elsewhere)}."
    if namespace is None:
        return Missing(f"{kind} {name}", f"There is no {noun} named {name}.", hint, is_slip)
    return Missing(f"{kind} {namespace}/{name}", f"Namespace {namespace} has no {noun} named {name}.", hint, is_slip)


def hint_for(name: str, others: Collection[str]) -> str:
    if nearest := _nearest(name, others):
        return f"Did you mean {nearest}?"
    return f"These exist: {_some(others)}." if others else ""


def _nearest(name: str, others: Collection[str]) -> str | None:
    return next(iter(get_close_matches(name, others, n=1)), None)


def _is_slip(name: str, others: Collection[str]) -> bool:
    if (nearest := _nearest(name, others)) is None:
        return False
    # Such as arena-1 beside arena-2, which are siblings.
    if _NUMBER.sub("0", name) == _NUMBER.sub("0", nearest):
        return False
    shared = sum(block.size for block in SequenceMatcher(None, name, nearest).get_matching_blocks())
    return len(name) + len(nearest) - 2 * shared <= _SLIP_LETTERS


def _some(names: Collection[str]) -> str:
    shown = ", ".join(sorted(names)[:_NAMES_SHOWN])
    return f"{shown} and others" if len(names) > _NAMES_SHOWN else shown
