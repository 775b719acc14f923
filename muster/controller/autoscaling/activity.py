"""Measures every Fleet's demand from its servers and status, so that a new Rate policy starts with a history."""

import time

from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.demand import Demand
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.ownership import (
    fleet_key,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key, dig, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet, GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from muster.kube import Cache


class Activity:
    def __init__(self, fleets: Cache[Fleet], servers: Cache[GameServer]) -> None:
        self._demands: dict[Key, Demand] = {}
        self._created_at: dict[Key, float] = {}
        fleets.listen(self._on_fleet)
        servers.listen(self._on_server)
        # Listening replays the existing servers, and we do not know when those began to start.
        self._created_at.clear()

    def demand_of(self, fleet: Fleet) -> Demand:
        return self._demands[key_of(fleet)]

    def _on_fleet(self, old: Fleet | None, new: Fleet | None) -> None:
        if new and (not old or old["metadata"]["uid"] != new["metadata"]["uid"]):
            self._demands[key_of(new)] = Demand(time.monotonic())
        elif old and not new:
            del self._demands[key_of(old)]
        if new and (report := dig(new, "status", "demand")) and report != (before := dig(old, "status", "demand")):
            demand, now = self._demands[key_of(new)], time.monotonic()
            demand.waiting(report.get("waitingServers", 0), now)
            if old and (refused := report.get("refusedServers", 0) - (dig(before, "refusedServers") or 0)) > 0:
                demand.requested(refused, now)

    def _on_server(self, old: GameServer | None, new: GameServer | None) -> None:
        if new is None:
            if old:
                self._created_at.pop(key_of(old), None)
            return
        state, now = states.state_of(new), time.monotonic()
        if old is None:
            if state in states.PENDING:
                self._created_at[key_of(new)] = now
            return
        if state in states.PENDING:
            return
        created_at = self._created_at.pop(key_of(new), None)
        if (demand := self._demands.get(fleet_key(new))) is None:
            return
        if created_at is not None and (state == states.READY or state in states.IN_USE):
            demand.started(now - created_at)
        if state == states.ALLOCATED != states.state_of(old):
            demand.allocated(1, now)
