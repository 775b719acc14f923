"""The GameServerSet controller."""

import time

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.aging import Aging, plan_aging
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.ownership import (
    fleet_key,
    may_finish_deleting,
    unowned_under,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.scaling import (
    desired_replicas,
    overflow_patches,
    plan_scale,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.start_failures import (
    Backoff,
    failure_reason,
    has_failed_to_start,
    has_started,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.status import set_status
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.templates import new_server
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import RefusedError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    Key,
    annotations_of,
    dig,
    is_deleting,
    key_of,
    owner_key,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer, GameServerSet, Node
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.fitness import fitness_of
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from muster.controller.cluster import Cluster
from muster.controller.grace import Grace
from muster.controller.status import StatusWriter
from muster.controller.writes import PutOffRefusals, adopt, earliest, finish_deleting, settle_seconds, write_all
from muster.kube import ConflictError, WorkQueue

_WORKERS = 8
_SECONDS_BETWEEN_STATUS_WRITES = 0.5


class SetController:
    def __init__(self, cluster: Cluster, grace: Grace) -> None:
        self.queue = WorkQueue("gameserverset", self._reconcile, _WORKERS)
        self._cluster = cluster
        self._grace = grace
        self._status = StatusWriter(cluster.sets, _SECONDS_BETWEEN_STATUS_WRITES)
        self._backoffs: dict[Key, Backoff] = {}
        self._retiring: set[Key] = set()
        cluster.sets.listen(self._on_set)
        cluster.servers.listen(self._on_server)
        cluster.nodes.listen(self._on_node)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if fitness_of(old) != fitness_of(new):
            for server_set in self._cluster.sets:
                self.queue.add(key_of(server_set))

    def _on_set(self, old: GameServerSet | None, new: GameServerSet | None) -> None:
        if new and (not old or old["spec"] != new["spec"] or old.get("status") == new.get("status")):
            self.queue.add(key_of(new))
        elif old and not new:
            self._backoffs.pop(key_of(old), None)

    def _on_server(self, old: GameServer | None, new: GameServer | None) -> None:
        key = owner_key(new, "GameServerSet") or owner_key(old, "GameServerSet")
        key = key or (unowned_under(new, names.SET_LABEL) if new else None)
        if not key or not (server_set := self._cluster.sets.get(key)):
            return
        self.queue.add_after(key, settle_seconds(dig(server_set, "status", "replicas") or 0))
        if old and new and has_started(old, new):
            self._backoffs.pop(key, None)
        elif old and new and has_failed_to_start(old, new) and not self._was_taken_away(new):
            self._back_off(key, failure_reason(new))

    def _was_taken_away(self, server: GameServer) -> bool:
        """By us, by a drain or by its node's failure. None of these is the fault of its build."""
        return key_of(server) in self._retiring or self._cluster.node_failures.is_being_emptied(server)

    def _back_off(self, key: Key, reason: str) -> None:
        self._backoffs[key] = self._backoffs.get(key, Backoff()).after_failure(reason, time.time())

    async def _reconcile(self, key: Key) -> float | None:
        cluster = self._cluster
        if (server_set := cluster.sets.get(key)) is None:
            return None
        if wait := cluster.wait_before_sizing():
            return wait
        refusals = PutOffRefusals()
        if not is_deleting(server_set):
            with refusals.put_off():
                await adopt(cluster.sets, server_set, cluster.servers, cluster.unowned_servers(key))
        servers = cluster.servers_of(server_set)
        if may_finish_deleting(server_set, has_members=bool(servers)):
            await finish_deleting(cluster.sets, server_set)
            return None
        backoff, now = self._backoffs.get(key, Backoff()), time.time()
        aging = self._aging(server_set, servers, now)
        plan = plan_scale(server_set, servers, cluster.load, cluster.node_failures, backoff, now, aging)
        marks = overflow_patches(server_set, servers, cluster.load)
        with refusals.put_off():
            await write_all(self._retire(server) for server in plan.retire)
        await self._grow(server_set, plan.create)
        with refusals.put_off():
            await write_all(cluster.servers.patch(server, patch) for server, patch in marks)
        if (look_again_in := earliest(plan.look_again_in, await self._write_status(key))) is not None:
            self.queue.add_after(key, look_again_in)
        refusals.raise_first()
        return None

    def _aging(self, server_set: GameServerSet, servers: list[GameServer], now: float) -> Aging:
        # A rollout keeps the floor across all sets, and is replacing the old servers anyway.
        if names.ROLLOUT_ANNOTATION in annotations_of(server_set):
            return Aging()
        fleet = self._cluster.fleets.get(fleet_key(server_set))
        spec, is_usable = fleet["spec"] if fleet else {}, self._cluster.node_failures.is_usable
        return plan_aging(spec, desired_replicas(server_set), servers, now, is_usable, now + self._grace.seconds_left())

    async def _grow(self, server_set: GameServerSet, count: int) -> None:
        try:
            await write_all(self._create(server_set) for _ in range(count))
        except (RefusedError, InvalidError) as error:  # Anything else is an outage, and no fault of the build.
            self._back_off(key_of(server_set), f"a server could not be created: {error}")
            self.queue.add(key_of(server_set))

    async def _retire(self, server: GameServer) -> None:
        self._retiring.add(key_of(server))
        try:
            await self._cluster.servers.patch(server, states.retire_patch(server, "operator"))
        finally:
            self._retiring.discard(key_of(server))

    async def _create(self, server_set: GameServerSet) -> None:
        server = new_server(server_set, self._cluster.settings.sidecar.log_level)
        server["spec"] = self._cluster.ports.assign(server["spec"])
        with self._cluster.holding_ports(server["spec"]):
            try:
                await self._cluster.servers.create(server)
            except ConflictError:  # It may be over a quota's usage, and then no change of a server wakes us.
                self.queue.add_after(key_of(server_set), 0.1)

    async def _write_status(self, key: Key) -> float | None:
        if (server_set := self._cluster.sets.get(key)) is None:
            return None
        if wait := self._status.wait_for(server_set):
            return wait
        servers = self._cluster.servers_of(server_set)
        status = set_status(server_set, servers, self._backoffs.get(key, Backoff()), time.time())
        await self._status.write(server_set, status)
        return None
