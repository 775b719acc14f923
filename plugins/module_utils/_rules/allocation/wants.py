"""What a request that has no server wants: which line it waits in, and which fleets could serve it by growing."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from fractions import Fraction

from .. import names
from ..kube.objects import dig, name_of
from ..kube.shapes import Fleet
from ..servers import states
from ..servers.counters_and_lists import SECTIONS, CounterAction, ListAction
from ..servers.defaults import first_status
from .request import Request


def line_of(request: Request) -> Hashable:
    """It is equal for requests that the same servers would serve, whichever players they bring."""
    room = tuple((each.kind, each.key, _seats(each)) for each in request.actions) if request.strict else ()
    return request.selectors, request.newest_build, room


def servers_wanted(request: Request, fleets: Sequence[Fleet]) -> dict[str, Fraction]:
    """By fleet, how much of a new server the request would use. Only its best choice among these fleets counts."""
    for selector in request.selectors:
        # A new server is Ready, so it is of no use to a request that only joins.
        if selector.state == states.READY and (
            matching := [fleet for fleet in fleets if selector.labels.matches(_labels_of_servers(fleet))]
        ):
            return {name_of(fleet): _share(request, fleet) for fleet in matching}
    return {}


def _labels_of_servers(fleet: Fleet) -> dict[str, str]:
    return {**(dig(fleet, "spec", "template", "metadata", "labels") or {}), names.FLEET_LABEL: name_of(fleet)}


def _seats(action: CounterAction | ListAction) -> int:
    return action.change if isinstance(action, CounterAction) else len(action.add) - len(action.delete)


def _share(request: Request, fleet: Fleet) -> Fraction:
    if not any(selector.state == states.ALLOCATED for selector in request.selectors):
        return Fraction(1)
    fresh = first_status(fleet["spec"]["template"].get("spec") or {})
    shares = [
        Fraction(min(_seats(action), capacity), capacity)
        for action in request.actions
        if _seats(action) > 0 and (capacity := dig(fresh, SECTIONS[action.kind], action.key, "capacity"))
    ]
    return max(shares, default=Fraction(1))
