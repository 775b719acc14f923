"""Sets each Fleet's replicas as its FleetAutoscaler says, and reports the outcome."""

import asyncio
import time
from functools import partial

from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling import status
from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.autoscalers import (
    fleet_key_of,
    holder_among,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.policies import (
    Situation,
    decide,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.sizes import PolicyError
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.ownership import (
    fleet_key,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import RefusedError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    Key,
    dig,
    is_deleting,
    key_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import conditional
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import (
    Fleet,
    FleetAutoscaler,
    GameServer,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from muster.controller.autoscaling.activity import Activity
from muster.controller.autoscaling.advisers import PendingError
from muster.controller.autoscaling.run import Run, identity_of
from muster.controller.autoscaling.schedule import is_active
from muster.controller.autoscaling.wasm import MAX_PROCESSES, Places
from muster.controller.cluster import Cluster
from muster.controller.status import StatusWriter
from muster.controller.writes import earliest, settle_seconds
from muster.kube import Cache, WorkQueue
from muster.service.shares import Shares

_WORKERS = 4
_SECONDS_BETWEEN_STATUS_WRITES = 1.0
_SECONDS_BETWEEN_SCALINGS = 0.25
# A rate falls without any server changing.
_RATE_LOOK_SECONDS = 1.0


class AutoscalerController:
    def __init__(self, cluster: Cluster, autoscalers: Cache[FleetAutoscaler], tasks: asyncio.TaskGroup) -> None:
        self.queue = WorkQueue("fleetautoscaler", self._reconcile, _WORKERS)
        self._cluster = cluster
        self._autoscalers = autoscalers
        self._tasks = tasks
        self._status = StatusWriter(autoscalers, _SECONDS_BETWEEN_STATUS_WRITES)
        self._activity = Activity(cluster.fleets, cluster.servers)
        self._wasm_places = Shares(MAX_PROCESSES)
        self._runs: dict[Key, Run] = {}
        self._naming = autoscalers.index(fleet_key_of)
        autoscalers.listen(self._on_autoscaler)
        cluster.fleets.listen(lambda old, new: self._wake_all_naming(key_of(new or old or {})))
        cluster.servers.listen(self._on_server)

    def _on_autoscaler(self, old: FleetAutoscaler | None, new: FleetAutoscaler | None) -> None:
        for autoscaler in filter(None, (old, new)):
            self.queue.add(key_of(autoscaler))
            self._wake_all_naming(fleet_key_of(autoscaler))

    def _wake_all_naming(self, fleet: Key) -> None:
        for autoscaler in self._naming(fleet):
            self.queue.add(key_of(autoscaler))

    def _on_server(self, old: GameServer | None, new: GameServer | None) -> None:
        fleet = fleet_key(new or old or {})
        for key in map(key_of, self._naming(fleet)):
            if (run := self._runs.get(key)) and run.follows_servers:
                size = dig(self._cluster.fleets.get(fleet), "status", "replicas") or 0
                self.queue.add_after(key, max(2 * settle_seconds(size), run.may_scale_at - time.monotonic()))

    async def _reconcile(self, key: Key) -> float | None:
        autoscaler = self._autoscalers.get(key)
        if autoscaler is None or is_deleting(autoscaler):
            self._end_run(key)
            return None
        if wait := self._cluster.wait_before_sizing():
            return wait
        holder = holder_among(self._naming(fleet_key_of(autoscaler))) or autoscaler
        fleet = self._cluster.fleets.get(fleet_key_of(autoscaler))
        if key_of(holder) != key:
            self._end_run(key)
            return await self._report(autoscaler, status.held_by_another(holder))
        if fleet is None or is_deleting(fleet):
            self._end_run(key)
            return await self._report(autoscaler, status.without_fleet(autoscaler, fleet))

        run, began = self._run_of(autoscaler, fleet), time.monotonic()
        try:
            outcome, look_again_in = await self._scale(autoscaler, fleet, run)
        except PendingError:
            return run.seconds_to_next_look(began)
        except PolicyError as error:
            outcome, look_again_in = status.cannot_scale(error.reason, str(error)), None
        retry = await self._report(autoscaler, outcome, run.last_scale_time)
        return earliest(retry, look_again_in, run.seconds_to_next_look(began))

    def _run_of(self, autoscaler: FleetAutoscaler, fleet: Fleet) -> Run:
        key = key_of(autoscaler)
        if key not in self._runs or self._runs[key].identity != identity_of(autoscaler, fleet):
            self._end_run(key)
            places = Places(self._wasm_places, key[0])
            self._runs[key] = Run(autoscaler, fleet, self._tasks, places, partial(self.queue.add, key))
        return self._runs[key]

    def _end_run(self, key: Key) -> None:
        if run := self._runs.pop(key, None):
            run.close()

    async def _scale(self, autoscaler: FleetAutoscaler, fleet: Fleet, run: Run) -> tuple[status.Outcome, float | None]:
        """Also returns the seconds after which to look again."""
        cluster, now = self._cluster, time.monotonic()
        servers = [server for each in cluster.sets_of(fleet) for server in cluster.servers_of(each)]
        situation = Situation(
            fleet=fleet,
            servers=servers,
            load=cluster.load,
            demand=self._activity.demand_of(fleet),
            earlier_rate=run.earlier_rate,
            advice=lambda position, policy: run.adviser(position, policy).advice(fleet),
            is_active=partial(is_active, now=time.time()),
            now=now,
        )
        decision = decide(autoscaler["spec"]["policy"], situation)
        run.follows_servers = decision.follows_servers
        current = fleet["spec"].get("replicas") or 0
        wanted = decision.size.replicas if decision.size else current
        desired = run.delay.apply(wanted, current, now) if decision.size else current
        look_again_in = _RATE_LOOK_SECONDS if decision.rate or dig(fleet, "status", "demand", "waiting") else None
        if desired != current:
            if now < run.may_scale_at:
                look_again_in = run.may_scale_at - now
            else:
                await self._confirm(autoscaler, fleet)
                await self._set_replicas(fleet, desired)
                run.last_scale_time = timestamp(time.time())
                run.may_scale_at = time.monotonic() + _SECONDS_BETWEEN_SCALINGS
        return status.scaled(decision, servers, desired), look_again_in

    async def _confirm(self, autoscaler: FleetAutoscaler, fleet: Fleet) -> None:
        """The cache may still hold an autoscaler that was removed so that the Fleet could be sized by hand."""
        current = await self._autoscalers.refresh(autoscaler)
        if current is None or identity_of(current, fleet) != identity_of(autoscaler, fleet):
            raise PendingError

    async def _set_replicas(self, fleet: Fleet, replicas: int) -> None:
        try:
            await self._cluster.fleets.patch(fleet, conditional(fleet, {"spec": {"replicas": replicas}}))
        except RefusedError as error:
            raise PolicyError("FleetRefused", f"the API server refused the Fleet's new size: {error}") from None

    async def _report(
        self, autoscaler: FleetAutoscaler, outcome: status.Outcome, last_scale_time: str | None = None
    ) -> float | None:
        if wait := self._status.wait_for(autoscaler):
            return wait
        await self._status.write(
            autoscaler, status.autoscaler_status(autoscaler, outcome, last_scale_time, time.time())
        )
        if status.is_new_problem(autoscaler, outcome):
            self._cluster.events.record(autoscaler, outcome.condition.reason, outcome.condition.message, warning=True)
        return None
