"""Fits the settings to the Fleet that they name, and refuses a scenario that this Fleet cannot play."""

from dataclasses import asdict, dataclass

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, dig
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.counters_and_lists import SECTIONS
from muster.loadtest.recording.evidence import Seats
from muster.loadtest.settings import Settings


@dataclass(frozen=True)
class Plan:
    """What the settings leave to the cluster."""

    namespace: str
    calls: int = 0
    seats: Seats | None = None

    def as_json(self) -> Json:
        return asdict(self)

    @classmethod
    def from_json(cls, plan: Json) -> "Plan":
        return cls(plan["namespace"], plan["calls"], plan["seats"] and Seats(**plan["seats"]))


def plan_for(settings: Settings, fleet: Fleet) -> Plan:
    replicas = fleet["spec"].get("replicas") or 0
    if settings.takes("scale_to") and settings.scale_to >= replicas:
        raise InvalidError("--scale-to", f"must be below the fleet's size, which is {replicas}")
    calls = settings.calls
    if settings.takes("calls") and not (calls := calls or dig(fleet, "status", "readyReplicas")):
        raise InvalidError("--calls", "the fleet has no Ready server to size the burst by; wait, or give a number")
    seats = _seats(settings.seats, fleet) if settings.takes("seats") else None
    return Plan(fleet["metadata"]["namespace"], calls, seats)


def _seats(name: str, fleet: Fleet) -> Seats:
    template = dig(fleet, "spec", "template", "spec") or {}
    # A list comes last, and so wins a name: it shows who has each seat.
    known = {key: Seats(kind, key) for kind, section in SECTIONS.items() for key in template.get(section) or ()}
    if name in known:
        return known[name]
    if not name and len(known) == 1:
        return known.popitem()[1]
    raise InvalidError(
        "--seats", f"name a list or counter of the fleet's template; it has: {', '.join(known) or 'none'}"
    )
