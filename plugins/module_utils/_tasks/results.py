"""Private. What every task returns to Ansible."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NotRequired, TypedDict


class Diff(TypedDict):
    before: Mapping[str, object] | str
    after: Mapping[str, object] | str
    before_header: NotRequired[str]
    after_header: NotRequired[str]


class Result(TypedDict):
    """Each task adds the return values that its module documents."""

    changed: bool
    diff: NotRequired[list[Diff] | Diff]


def titled_diff(title: str, before: Mapping[str, object] | str, after: Mapping[str, object] | str) -> Diff:
    return {"before": before, "after": after, "before_header": title, "after_header": title}
