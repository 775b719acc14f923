"""Requests that prefer the newest build of a fleet, or insist on it."""

from __future__ import annotations

from dataclasses import replace

from .. import names
from ..kube.selectors import Expression, LabelSelector
from .request import IGNORE, REQUIRE, Request


def for_builds(request: Request, outdated: tuple[str, ...]) -> Request:
    """The same wish, said with selectors alone. Every selector is tried on the newest build before any on an older."""
    if request.newest_build == IGNORE or not outdated:
        return request
    is_newest = Expression(names.SET_LABEL, "NotIn", outdated)
    newest = tuple(
        replace(each, labels=LabelSelector(each.labels.labels, (*each.labels.expressions, is_newest)))
        for each in request.selectors
    )
    older = () if request.newest_build == REQUIRE else request.selectors
    return replace(request, selectors=(*newest, *older), newest_build=IGNORE)
