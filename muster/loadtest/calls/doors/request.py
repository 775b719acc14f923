"""What every door sends, and what it gives back."""

from dataclasses import dataclass
from typing import Protocol

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import protobuf_json
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from ansible_collections.muster.agones.plugins.module_utils._rules.names import FLEET_LABEL
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.counters_and_lists import LIST, SECTIONS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ALLOCATED, READY
from muster.loadtest.recording.evidence import MATCH_LABEL, TICKET_ANNOTATION, Outcome, Seats

_ERROR_LENGTH = 300


@dataclass(frozen=True)
class Reply:
    outcome: Outcome
    server: str = ""
    error: str = ""

    @classmethod
    def failure(cls, cause: str) -> "Reply":
        return cls(Outcome.FAILED, error=" ".join(cause.split())[:_ERROR_LENGTH])


class Door(Protocol):
    """One connection, for one call at a time."""

    def allocate(self, ticket: str) -> Reply: ...


@dataclass(frozen=True)
class Request:
    """Every selector names the fleet, so no call can take a server of another."""

    namespace: str
    fleet: str
    seats: Seats | None = None

    def for_allocator(self, ticket: str) -> Json:
        return protobuf_json(self.for_kubernetes(ticket), self.namespace)

    def for_kubernetes(self, ticket: str) -> Json:
        members = {"matchLabels": {FLEET_LABEL: self.fleet}}
        metadata = {"labels": {MATCH_LABEL: "true"}, "annotations": {TICKET_ANNOTATION: ticket}}
        if not self.seats:
            return {"selectors": [members], "metadata": metadata}
        section, key = SECTIONS[self.seats.kind], self.seats.key
        with_room = {**members, section: {key: {"minAvailable": 1}}}
        action = {"addValues": [ticket]} if self.seats.kind == LIST else {"action": "Increment", "amount": 1}
        selectors = [{**with_room, "gameServerState": state} for state in (ALLOCATED, READY)]
        return {"selectors": selectors, "metadata": metadata, section: {key: action}}
