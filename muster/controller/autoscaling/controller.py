"""Sets each Fleet's replicas as its FleetAutoscaler says, and reports the outcome."""

import asyncio
import time
from dataclasses import dataclass
from functools import partial

from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.autoscalers import (
    ABLE_TO_SCALE,
    fleet_key_of,
    fleet_name_of,
    holder_among,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.autoscaling.sizes import PolicyError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.conditions import Condition, with_conditions
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    Key,
    dig,
    is_deleting,
    key_of,
    name_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import conditional
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import (
    Fleet,
    FleetAutoscaler,
    FleetAutoscalerStatus,
    GameServer,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from muster.controller.autoscaling.activity import Activity
from muster.controller.autoscaling.advisers import PendingError
from muster.controller.autoscaling.policies import Decision, Situation, decide
from muster.controller.autoscaling.run import Run, identity_of
from muster.controller.autoscaling.wasm import MAX_PROCESSES
from muster.controller.cluster import Cluster, fleet_key
from muster.controller.status import StatusWriter
from muster.controller.writes import earliest, settle_seconds
from muster.kube import ApiError, Cache, ConflictError, NotFoundError, UnavailableError, WorkQueue

_WORKERS = 4
_SECONDS_BETWEEN_STATUS_WRITES = 1.0
_SECONDS_BETWEEN_SCALINGS = 0.25
# A rate falls without any server changing.
_RATE_LOOK_SECONDS = 1.0
_MAX_MESSAGE_LENGTH = 1024
_FALLBACK = "Fallback"


@dataclass(frozen=True)
class _Outcome:
    condition: Condition
    fields: FleetAutoscalerStatus
    look_again_in: float | None = None


def _refusal(reason: str, message: str) -> _Outcome:
    fields: FleetAutoscalerStatus = {
        "currentReplicas": 0,
        "desiredReplicas": 0,
        "scalingLimited": False,
        "lastAppliedPolicy": "",
    }
    return _Outcome(Condition(ABLE_TO_SCALE, False, reason, message[:_MAX_MESSAGE_LENGTH]), fields)


def _success(decision: Decision, held_back: bool) -> Condition:
    if decision.failures:
        return Condition(ABLE_TO_SCALE, True, _FALLBACK, "; ".join(decision.failures)[:_MAX_MESSAGE_LENGTH])
    if not decision.policy:
        return Condition(ABLE_TO_SCALE, True, "ScheduleInactive", "no schedule is active, so the Fleet stays as it is")
    if held_back:
        return Condition(ABLE_TO_SCALE, True, "ScaleDownDelayed", "the Fleet shrinks after scaleDownDelaySeconds")
    return Condition(ABLE_TO_SCALE, True, "PolicyApplied")


class AutoscalerController:
    def __init__(self, cluster: Cluster, autoscalers: Cache[FleetAutoscaler], tasks: asyncio.TaskGroup) -> None:
        self.queue = WorkQueue("fleetautoscaler", self._reconcile, _WORKERS)
        self._cluster = cluster
        self._autoscalers = autoscalers
        self._tasks = tasks
        self._status = StatusWriter(autoscalers, _SECONDS_BETWEEN_STATUS_WRITES)
        self._activity = Activity(cluster.fleets, cluster.servers)
        self._wasm_places = asyncio.Semaphore(MAX_PROCESSES)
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
        name, holder = fleet_name_of(autoscaler), holder_among(self._naming(fleet_key_of(autoscaler))) or autoscaler
        fleet = self._cluster.fleets.get(fleet_key_of(autoscaler))
        if key_of(holder) != key:
            message = (
                f"FleetAutoscaler {name_of(holder)} holds Fleet {name}; delete one, or join their policies in a Chain"
            )
            self._end_run(key)
            return await self._report(autoscaler, _refusal("Conflict", message), {"fleetName": None})
        if fleet is None or is_deleting(fleet):
            self._end_run(key)
            message = f"Fleet {name} {'is being deleted' if fleet else 'does not exist in this namespace'}"
            return await self._report(autoscaler, _refusal("FleetNotFound", message), {"fleetName": name})

        run, began = self._run_of(autoscaler, fleet), time.monotonic()
        try:
            outcome = await self._scale(autoscaler, fleet, run)
        except PendingError:
            return run.seconds_to_next_look(began)
        except PolicyError as error:
            outcome = _refusal(error.reason, str(error))
        known: FleetAutoscalerStatus = {"fleetName": name}
        if run.last_scale_time:
            known["lastScaleTime"] = run.last_scale_time
        retry = await self._report(autoscaler, outcome, known)
        return earliest(retry, outcome.look_again_in, run.seconds_to_next_look(began))

    def _run_of(self, autoscaler: FleetAutoscaler, fleet: Fleet) -> Run:
        key = key_of(autoscaler)
        if key not in self._runs or self._runs[key].identity != identity_of(autoscaler, fleet):
            self._end_run(key)
            self._runs[key] = Run(autoscaler, fleet, self._tasks, self._wasm_places, partial(self.queue.add, key))
        return self._runs[key]

    def _end_run(self, key: Key) -> None:
        if run := self._runs.pop(key, None):
            run.close()

    async def _scale(self, autoscaler: FleetAutoscaler, fleet: Fleet, run: Run) -> _Outcome:
        cluster, now = self._cluster, time.monotonic()
        servers = [server for each in cluster.sets_of(fleet) for server in cluster.servers_of(each)]
        situation = Situation(
            fleet=fleet,
            servers=servers,
            load=cluster.load,
            demand=self._activity.demand_of(fleet),
            earlier_rate=run.earlier_rate,
            advice=lambda position, policy: run.adviser(position, policy).advice(fleet),
            now=time.time(),
            steady_now=now,
        )
        decision = decide(autoscaler["spec"]["policy"], situation)
        run.follows_servers = decision.follows_servers
        current = fleet["spec"].get("replicas") or 0
        wanted = decision.size.replicas if decision.size else current
        desired = run.delay.apply(wanted, current, now) if decision.size else current
        look_again_in = _RATE_LOOK_SECONDS if decision.rate else None
        if desired != current:
            if now < run.may_scale_at:
                look_again_in = run.may_scale_at - now
            else:
                await self._set_replicas(fleet, desired)
                run.last_scale_time = timestamp(time.time())
                run.may_scale_at = time.monotonic() + _SECONDS_BETWEEN_SCALINGS
        fields: FleetAutoscalerStatus = {
            "currentReplicas": sum(not states.is_leaving(server) for server in servers),
            "desiredReplicas": desired,
            "scalingLimited": bool(decision.size and decision.size.limited),
            "lastAppliedPolicy": decision.policy,
            "rate": decision.rate,
        }
        return _Outcome(_success(decision, desired > wanted), fields, look_again_in)

    async def _set_replicas(self, fleet: Fleet, replicas: int) -> None:
        try:
            await self._cluster.fleets.patch(fleet, conditional(fleet, {"spec": {"replicas": replicas}}))
        except (ConflictError, NotFoundError, UnavailableError):
            raise
        except ApiError as error:
            raise PolicyError("FleetRefused", f"the API server refused the Fleet's new size: {error}") from None

    async def _report(
        self, autoscaler: FleetAutoscaler, outcome: _Outcome, known: FleetAutoscalerStatus
    ) -> float | None:
        if wait := self._status.wait_for(autoscaler):
            return wait
        condition = outcome.condition
        status = outcome.fields | known
        status |= {
            "observedGeneration": autoscaler["metadata"]["generation"],
            "ableToScale": condition.holds,
            "conditions": with_conditions(autoscaler, [condition], time.time()),
        }
        await self._status.write(autoscaler, status)
        reasons = [each.get("reason") for each in dig(autoscaler, "status", "conditions") or ()]
        if condition.reason not in reasons and (not condition.holds or condition.reason == _FALLBACK):
            self._cluster.events.record(autoscaler, condition.reason, condition.message, warning=True)
        return None
