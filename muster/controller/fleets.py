"""The Fleet controller."""

import time

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.allocation_totals import totals
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.ownership import (
    end_matches_patch,
    fleet_key,
    may_finish_deleting,
    unowned_under,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.pull_pods import pulls_for
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.pulls import as_released
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.sets import (
    FleetView,
    adoption_patch,
    plan_sets,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.status import fleet_status
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import RefusedError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    Key,
    dig,
    is_deleting,
    key_of,
    name_of,
    owner_key,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import (
    Fleet,
    GameServer,
    GameServerSet,
    Node,
    Pod,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.fitness import fitness_of
from muster.controller.cluster import Cluster
from muster.controller.pulls import ImagePulls
from muster.controller.status import StatusWriter
from muster.controller.writes import adopt, earliest, finish_deleting, settle_seconds
from muster.kube import ApiError, ConflictError, NotFoundError, WorkQueue

_WORKERS = 8
_SECONDS_BETWEEN_STATUS_WRITES = 1.0
_RETRY_SECONDS = 2.0
_CACHE_LAG_SECONDS = 0.2


class FleetController:
    def __init__(self, cluster: Cluster) -> None:
        self.queue = WorkQueue("fleet", self._reconcile, _WORKERS)
        self._cluster = cluster
        self._status = StatusWriter(cluster.fleets, _SECONDS_BETWEEN_STATUS_WRITES)
        self._pulls = ImagePulls(cluster)
        cluster.fleets.listen(lambda _old, new: self.queue.add(key_of(new)) if new else None)
        cluster.sets.listen(self._on_set)
        cluster.servers.listen(lambda old, new: self._on_server(new or old))
        cluster.pods.listen(self._on_pod)
        cluster.pull_pods.listen(lambda old, new: self._wake(pulls_for(pod) if (pod := new or old) else None))
        cluster.nodes.listen(self._on_node)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if (node := new or old) and fitness_of(old) != fitness_of(new):
            for pod in self._cluster.pods_on(name_of(node)):
                self._on_server(self._cluster.servers.get(key_of(pod)))

    def _on_set(self, old: GameServerSet | None, new: GameServerSet | None) -> None:
        self._wake(owner_key(new or old, "Fleet") or (unowned_under(new, names.FLEET_LABEL) if new else None))

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        # A Pod's end, or a problem that it reports, may change nothing on its server.
        if (pod := new or old) and (not new or new["status"].get("conditions")):
            self._on_server(self._cluster.servers.get(key_of(pod)))

    def _on_server(self, server: GameServer | None) -> None:
        if server:
            self._wake(fleet_key(server))

    def _wake(self, key: Key | None) -> None:
        if key and (fleet := self._cluster.fleets.get(key)):
            self.queue.add_after(key, 2 * settle_seconds(dig(fleet, "status", "replicas") or 0))

    def _view(self, fleet: Fleet) -> FleetView:
        cluster = self._cluster
        # Servers that wait to be adopted count too. Otherwise a restored set looks empty, and would be deleted.
        sets = [
            (each, [*cluster.servers_of(each), *cluster.unowned_servers(key_of(each))])
            for each in cluster.sets_of(fleet)
        ]
        return FleetView(fleet, sets, cluster.pod_of, cluster.node_failures.is_usable)

    async def _reconcile(self, key: Key) -> float | None:
        cluster = self._cluster
        if (fleet := cluster.fleets.get(key)) is None:
            return None
        if wait := cluster.wait_before_sizing():
            return wait
        if may_finish_deleting(fleet, has_members=bool(cluster.sets_of(fleet))):
            await finish_deleting(cluster.fleets, fleet)
            return None
        if not is_deleting(fleet) and (patch := adoption_patch(fleet)):
            fleet = await cluster.fleets.patch(fleet, patch)
        retry_in, refusal = None, ""
        try:
            await (self._delete_sets if is_deleting(fleet) else self._size_sets)(fleet)
            retry_in = await self._pulls.advance(fleet)
        except (ConflictError, NotFoundError):
            retry_in = _CACHE_LAG_SECONDS
        except RefusedError as error:
            # The status is still written: deleted servers wait for it.
            cluster.events.record(fleet, "SetRefused", f"Cannot write a GameServerSet: {error}", warning=True)
            retry_in, refusal = _RETRY_SECONDS, str(error)
        except ApiError:
            await self._write_status(fleet)
            raise
        return earliest(retry_in, await self._write_status(fleet, refusal))

    async def _write_status(self, fleet: Fleet, set_refusal: str = "") -> float | None:
        if wait := self._status.wait_for(fleet):
            return wait
        cluster = self._cluster
        pull = self._pulls.plan(fleet)
        status, changes_in = fleet_status(self._view(fleet), time.time(), set_refusal, pull)
        servers = cluster.servers_labelled(key_of(fleet))
        counts = totals(fleet, servers, cluster.servers.position, lambda server: cluster.pod_of(server) is not None)
        await self._status.write(fleet, status | (counts or {}))
        self._pulls.announce(fleet, pull)
        return earliest(changes_in, _CACHE_LAG_SECONDS if counts is None else None)

    async def _size_sets(self, fleet: Fleet) -> None:
        cluster = self._cluster
        await adopt(cluster.fleets, fleet, cluster.sets, cluster.unowned_sets(key_of(fleet)))
        plan = plan_sets(self._view(as_released(fleet, cluster.sets_of(fleet))))
        for server_set, patch in plan.update:
            await cluster.sets.patch(server_set, patch)
        if plan.create:
            created = await cluster.sets.create(plan.create)
            cluster.events.record(fleet, "CreatingGameServerSet", f"Created GameServerSet {name_of(created)}")
        for server_set in plan.delete:
            await cluster.sets.delete(server_set, unchanged=True)
            cluster.events.record(fleet, "DeletingGameServerSet", f"Deleted empty GameServerSet {name_of(server_set)}")

    async def _delete_sets(self, fleet: Fleet) -> None:
        """Each set then retires its idle servers, and stays until its matches have ended."""
        for server_set in self._cluster.sets_of(fleet):
            if patch := end_matches_patch(fleet, server_set):
                await self._cluster.sets.patch(server_set, patch)
            if not is_deleting(server_set):
                await self._cluster.sets.delete(server_set)
