"""Which sets a request for the newest build passes over."""

from __future__ import annotations

from collections.abc import Iterable

from .. import names
from ..kube.objects import labels_of, name_of
from ..kube.shapes import Fleet, GameServerSet
from .pulls import as_released
from .templates import same_template


def outdated_sets(fleets: Iterable[Fleet], sets: Iterable[GameServerSet]) -> tuple[str, ...]:
    """They are all of one namespace. While a release pulls its images, the running build is the newest."""
    members: dict[str, list[GameServerSet]] = {}
    for each in sets:
        members.setdefault(labels_of(each).get(names.FLEET_LABEL, ""), []).append(each)
    outdated: list[str] = []
    for fleet in fleets:
        released = as_released(fleet, own := members.get(name_of(fleet), []))
        outdated += (name_of(each) for each in own if not same_template(released, each))
    return tuple(sorted(outdated))
