"""Fits the settings to the Fleet that they name, and refuses a scenario that this Fleet cannot play."""

from dataclasses import asdict, dataclass
from typing import TypedDict

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.counters_and_lists import SECTIONS
from muster.loadtest.recording.evidence import Seats
from muster.loadtest.settings import Settings


class PlanMessage(TypedDict):
    """A `Plan` as Locust sends it to the workers."""

    namespace: str
    calls: int
    seats: dict[str, str] | None


@dataclass(frozen=True)
class Plan:
    """The values that the options leave open, filled in from the Fleet."""

    namespace: str
    calls: int = 0
    seats: Seats | None = None

    def as_json(self) -> PlanMessage:
        return PlanMessage(namespace=self.namespace, calls=self.calls, seats=asdict(self.seats) if self.seats else None)

    @classmethod
    def from_json(cls, plan: PlanMessage) -> "Plan":
        return cls(plan["namespace"], plan["calls"], Seats(**plan["seats"]) if plan["seats"] else None)


def plan_for(settings: Settings, fleet: Fleet) -> Plan:
    replicas = fleet["spec"].get("replicas") or 0
    if settings.takes("scale_to") and settings.scale_to >= replicas:
        raise InvalidError("--scale-to", f"must be below the fleet's size, which is {replicas}")
    calls = settings.calls
    if settings.takes("calls") and not (calls := calls or dig(fleet, "status", "readyReplicas")):
        raise InvalidError("--calls", "the fleet has no Ready server to size the burst by; wait, or give a number")
    if settings.is_search and not dig(fleet, "status", "readyReplicas"):
        raise InvalidError("--fleet", "has no Ready server to start the search with; wait, or make it larger")
    seats = _seats(settings.seats, fleet) if settings.takes("seats") else None
    return Plan(fleet["metadata"]["namespace"], calls, seats)


def _seats(name: str, fleet: Fleet) -> Seats:
    template = dig(fleet, "spec", "template", "spec") or {}
    # If a counter and a list have the same name, the list is used, because it shows who has each seat.
    known = {key: Seats(kind, key) for kind, section in SECTIONS.items() for key in template.get(section) or ()}
    if name in known:
        return known[name]
    if not name and len(known) == 1:
        return known.popitem()[1]
    raise InvalidError(
        "--seats", f"name a list or counter of the fleet's template; it has: {', '.join(known) or 'none'}"
    )
