"""What a request that has no server wants: which line it waits in, and which fleets could serve it by growing."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from fractions import Fraction

from .. import names
from ..kube.objects import dig, name_of
from ..kube.selectors import LabelSelector
from ..kube.shapes import Fleet
from ..servers import states
from ..servers.counters_and_lists import SECTIONS, CounterAction, ListAction
from ..servers.defaults import first_status
from .request import Request, Selector
from .write import fits

# Only a game that changes its counters or lists can serve such requests, so all of them together get one server to try.
_HOPELESS = Fraction(1, 100_000)


def line_of(request: Request) -> Hashable:
    """It is equal for requests that the same servers would serve, whichever players they bring."""
    room = tuple((each.kind, each.key, _seats(each)) for each in request.actions) if request.strict else ()
    return request.selectors, request.newest_build, room


def servers_wanted(request: Request, fleets: Sequence[Fleet]) -> dict[str, Fraction]:
    """By fleet, how much of a new server the request would use. Any of them may be the only one that can grow."""
    wanted: dict[str, Fraction] = {}
    # A new server is Ready, so it is of no use to a request that only joins.
    for selector in (each for each in request.selectors if each.state == states.READY):
        labels = _without_sdk_labels(selector.labels)
        for fleet in (each for each in fleets if labels.matches(_labels_of_servers(each))):
            wanted[name_of(fleet)] = max(wanted.get(name_of(fleet), _HOPELESS), _share(request, selector, fleet))
    return wanted


def _without_sdk_labels(selector: LabelSelector) -> LabelSelector:
    """No template shows the labels that a game will set."""
    return LabelSelector(
        tuple(pair for pair in selector.labels if not pair[0].startswith(names.SDK_KEY_PREFIX)),
        tuple(each for each in selector.expressions if not each.key.startswith(names.SDK_KEY_PREFIX)),
    )


def _labels_of_servers(fleet: Fleet) -> dict[str, str]:
    return {**(dig(fleet, "spec", "template", "metadata", "labels") or {}), names.FLEET_LABEL: name_of(fleet)}


def _seats(action: CounterAction | ListAction) -> int:
    return action.change if isinstance(action, CounterAction) else len(action.add) - len(action.delete)


def _share(request: Request, selector: Selector, fleet: Fleet) -> Fraction:
    fresh = first_status(fleet["spec"]["template"].get("spec") or {})
    has_room = not request.strict or fits({"status": fresh}, request.actions)
    if not has_room or not all(condition.matches({"status": fresh}) for condition in selector.filters):
        return _HOPELESS
    if not any(each.state == states.ALLOCATED for each in request.selectors):
        return Fraction(1)
    shares = [
        Fraction(min(_seats(action), capacity), capacity)
        for action in request.actions
        if _seats(action) > 0 and (capacity := dig(fresh, SECTIONS[action.kind], action.key, "capacity"))
    ]
    return max(shares, default=Fraction(1))
