"""Whether a Fleet's current build can start. The answer holds under Muster's control plane and Agones'.

A trial is one server of the build, outside the Fleet. It shows whether the build starts when the Fleet has no idle
server to show it. And unlike the Fleet's own servers, it keeps its Pod and its log if it crashes.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from .. import names
from ..kube.objects import annotations_of, dig, name_of
from ..kube.shapes import Event, Fleet, GameServer, GameServerSet
from ..servers import states
from .templates import server_spec_of

# Without a trial's word, this many of the Fleet's own servers must fail.
_FAILURES_ENOUGH = 5
_NAME_LENGTH = 50


def trial_of(fleet: Fleet) -> GameServer:
    """It has none of the template's labels, by which matchmakers would send players to an untested build."""
    template = fleet["spec"]["template"]
    build = hashlib.sha256(json.dumps([name_of(fleet), template], sort_keys=True).encode()).hexdigest()[:6]
    return {
        "apiVersion": names.API_VERSION,
        "kind": "GameServer",
        "metadata": {
            "name": f"{name_of(fleet)[:_NAME_LENGTH].rstrip('.')}-trial-{build}",
            "namespace": fleet["metadata"]["namespace"],
            "labels": {names.TRIAL_OF_LABEL: name_of(fleet)},
            "annotations": dig(template, "metadata", "annotations") or {},
        },
        "spec": server_spec_of(fleet) | {"scheduling": fleet["spec"].get("scheduling") or names.PACKED},
    }


def has_started(server: GameServer) -> bool:
    return states.state_of(server) in (states.READY, *states.IN_USE)


def is_known_to_start(server_set: GameServerSet | None) -> bool:
    """Agones keeps no record of that, and neither control plane knows of a trial, so a wait leaves an annotation."""
    status = server_set and server_set.get("status")
    counts = [dig(status, name) for name in ("hasStarted", "readyReplicas", "reservedReplicas", "allocatedReplicas")]
    return bool(server_set and (any(counts) or names.TRIED_ANNOTATION in annotations_of(server_set)))


def is_the_builds_fault(cause: str) -> bool:
    # A drain takes Pods away, and a rollout frees quota as it goes.
    return not any(excuse in cause for excuse in (states.POD_DELETED, states.POD_GONE, "quota"))


@dataclass
class StartFailures:
    """The servers of one set that failed during a wait. They are deleted at once, so only their Events tell."""

    earlier_events: frozenset[str]
    """The uids of the Events from before the wait, whose cause may have been mended since."""
    causes: dict[str, str] = field(default_factory=dict)
    """By the server's name."""
    _first_round: set[str] = field(default_factory=set)

    def take_in(
        self,
        server_set: GameServerSet,
        starting: Iterable[GameServer],
        events: Iterable[Event],
        *,
        trial_failed: bool = False,
    ) -> None:
        for event in events:
            name, cause = dig(event, "involvedObject", "name") or "", event.get("message") or ""
            is_new = event["metadata"]["uid"] not in self.earlier_events and event.get("reason") in states.BROKEN
            if is_new and name.startswith(f"{name_of(server_set)}-"[:58]) and is_the_builds_fault(cause):
                self.causes[name] = cause.replace(name, "<name>")
        still_starting = {name_of(each) for each in starting if states.state_of(each) in states.PENDING}
        self._first_round = self._first_round & still_starting if self.causes or trial_failed else still_starting

    def is_certain(self, *, trial_failed: bool) -> bool:
        """While one of the first servers is still starting, the others may only have met a bad node."""
        return not self._first_round and (trial_failed or len(self.causes) >= _FAILURES_ENOUGH)
