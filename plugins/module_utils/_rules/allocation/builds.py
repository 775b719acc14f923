"""Requests that prefer the newest build of a fleet, or insist on it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from .. import names
from ..kube.equivalence import equivalent
from ..kube.objects import labels_of, name_of
from ..kube.selectors import Expression, LabelSelector
from ..kube.shapes import Fleet, GameServerSet
from .request import IGNORE, REQUIRE, Request


def outdated_sets(fleets: Iterable[Fleet], sets: Iterable[GameServerSet]) -> tuple[str, ...]:
    """The sets of one namespace that a newer build replaces. A build has no set while its images are being pulled."""
    templates = {name_of(fleet): fleet["spec"]["template"] for fleet in fleets}
    older: dict[str, str] = {}
    released = set()
    for each in sets:
        if (fleet := labels_of(each).get(names.FLEET_LABEL, "")) not in templates:
            continue
        if equivalent(templates[fleet], each["spec"]["template"]):
            released.add(fleet)
        else:
            older[name_of(each)] = fleet
    return tuple(sorted(name for name, fleet in older.items() if fleet in released))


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
