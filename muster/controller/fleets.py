"""The Fleet controller."""

import time

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.fleet import (
    FleetView,
    adoption_patch,
    fleet_status,
    plan_sets,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.objects import (
    Json,
    Key,
    annotations_of,
    dig,
    is_deleting,
    key_of,
    name_of,
)
from muster.controller.cluster import Cluster, owner_key
from muster.controller.status import StatusWriter
from muster.controller.writes import drop_drain_finalizer, is_being_orphaned, settle_seconds
from muster.kube import WorkQueue

_WORKERS = 8
_SECONDS_BETWEEN_STATUS_WRITES = 1.0


class FleetController:
    def __init__(self, cluster: Cluster) -> None:
        self.queue = WorkQueue("fleet", self._reconcile, _WORKERS)
        self._cluster = cluster
        self._status = StatusWriter(cluster.fleets, _SECONDS_BETWEEN_STATUS_WRITES)
        cluster.fleets.listen(lambda _old, new: self.queue.add(key_of(new)) if new else None)
        cluster.sets.listen(lambda old, new: self._wake_owner(new or old))
        cluster.servers.listen(lambda old, new: self._on_server(new or old))
        cluster.pods.listen(self._on_pod)

    def _on_pod(self, _old: Json | None, new: Json | None) -> None:
        # Only a Pod that finds no node matters to a rollout without also changing its server.
        if new and not dig(new, "spec", "nodeName") and dig(new, "status", "conditions"):
            self._on_server(self._cluster.servers.get(key_of(new)))

    def _on_server(self, server: Json | None) -> None:
        if key := owner_key(server, "GameServerSet"):
            self._wake_owner(self._cluster.sets.get(key))

    def _wake_owner(self, server_set: Json | None) -> None:
        if (key := owner_key(server_set, "Fleet")) and (fleet := self._cluster.fleets.get(key)):
            self.queue.add_after(key, 2 * settle_seconds(dig(fleet, "status", "replicas") or 0))

    def _view(self, fleet: Json) -> FleetView:
        sets = self._cluster.sets_of(fleet)
        return FleetView(fleet, [(each, self._cluster.servers_of(each)) for each in sets], self._cluster.pod_of)

    async def _reconcile(self, key: Key) -> float | None:
        cluster = self._cluster
        if (fleet := cluster.fleets.get(key)) is None:
            return None
        if is_deleting(fleet):
            if is_being_orphaned(fleet) or not cluster.sets_of(fleet):
                await drop_drain_finalizer(cluster.fleets, fleet)
                return None
            await self._delete_sets(fleet)
        else:
            if patch := adoption_patch(fleet):
                fleet = await cluster.fleets.patch(fleet, patch)
            await self._size_sets(fleet)
        return await self._status.write(fleet, fleet_status(self._view(fleet), time.time()))

    async def _size_sets(self, fleet: Json) -> None:
        cluster = self._cluster
        plan = plan_sets(self._view(fleet))
        for server_set, patch in plan.update:
            await cluster.sets.patch(server_set, patch)
        if plan.create:
            created = await cluster.sets.create(plan.create)
            cluster.events.record(fleet, "CreatingGameServerSet", f"Created GameServerSet {name_of(created)}")
        for server_set in plan.delete:
            await cluster.sets.delete(server_set, unchanged=True)
            cluster.events.record(fleet, "DeletingGameServerSet", f"Deleted empty GameServerSet {name_of(server_set)}")

    async def _delete_sets(self, fleet: Json) -> None:
        """Each set then retires its idle servers, and stays until its matches have ended."""
        end_matches = annotations_of(fleet).get(names.END_MATCHES_ANNOTATION)
        for server_set in self._cluster.sets_of(fleet):
            if end_matches and annotations_of(server_set).get(names.END_MATCHES_ANNOTATION) != end_matches:
                patch = {"metadata": {"annotations": {names.END_MATCHES_ANNOTATION: end_matches}}}
                await self._cluster.sets.patch(server_set, patch)
            if not is_deleting(server_set):
                await self._cluster.sets.delete(server_set)
