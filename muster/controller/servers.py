"""The GameServer controller: the only writer that creates Pods and deletes servers."""

import time

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.allocation_totals import (
    counted_uids,
    may_disappear,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.ownership import (
    fleet_key,
    is_restored_pod,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.nodes import addresses_of, taints_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    Json,
    Key,
    annotations_of,
    controller_of,
    dig,
    is_controlled_by,
    is_deleting,
    key_of,
    name_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import conditional, difference
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import NODES, PODS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import (
    Fleet,
    GameServer,
    Node,
    Object,
    Pod,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.defaults import with_defaults
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.lifecycle import (
    Action,
    Step,
    next_step,
    prepared,
    without_field_tracking,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.health import sidecar_deadline
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.pod import build_pod
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.pod_failures import (
    is_final_refusal,
    keeps_its_name,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.port_conflicts import other_ports_patch
from muster.controller.cluster import Cluster
from muster.controller.writes import adopt, earliest
from muster.kube import ApiError, ConflictError, WorkQueue

_WORKERS = 16
# The state Starting is written only after this long. Most Pods have a node sooner, which saves that write.
_SCHEDULING_SECONDS = 2.0


class GameServerController:
    def __init__(self, cluster: Cluster) -> None:
        self.queue = WorkQueue("gameserver", self._reconcile, _WORKERS, self._fleet_of)
        self._cluster = cluster
        self._starting_at: dict[Key, float] = {}
        cluster.servers.listen(self._on_change)
        cluster.pods.listen(self._on_change)
        cluster.nodes.listen(self._on_node)
        cluster.fleets.listen(self._on_fleet)

    def _fleet_of(self, key: Key) -> Key:
        server = self._cluster.servers.get(key)
        return fleet_key(server) if server else (key[0], "")

    def _on_fleet(self, old: Fleet | None, new: Fleet | None) -> None:
        if old and (not new or is_deleting(new) or counted_uids(old) != counted_uids(new)):
            for server in filter(is_deleting, self._cluster.servers_labelled(key_of(old))):
                self.queue.add(key_of(server))

    def _on_change(self, old: Object | None, new: Object | None) -> None:
        # A Pod has its server's name.
        if obj := new or old:
            self.queue.add(key_of(obj))

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if new and (not old or addresses_of(old) != addresses_of(new) or taints_of(old) != taints_of(new)):
            for pod in self._cluster.pods_on(name_of(new)):
                self.queue.add(key_of(pod))

    async def _reconcile(self, key: Key) -> float | None:
        cluster = self._cluster
        starting_at = self._starting_at.pop(key, time.monotonic() + _SCHEDULING_SECONDS)
        if (server := cluster.servers.get(key)) is None:
            return None
        if (found := cluster.pods.get(key)) and not controller_of(found) and not is_deleting(found):
            await self._adopt_pod(server)
        pod = cluster.pod_of(server)
        if pod and (patch := other_ports_patch(server, pod, cluster.ports)):
            with cluster.holding_ports(patch["spec"]):
                await self._update(server, patch)
            return None
        now, doubt = time.time(), self._seconds_of_doubt(server)
        step = next_step(server, pod, cluster.node_of(pod), now, doubt_move=doubt > 0)
        if step and step.action is Action.END:
            pod, node = await self._read_pod_and_node(server)
            doubt = self._seconds_of_doubt(server)
            step = next_step(server, pod, node, now, doubt_move=doubt > 0)
        if not step:
            deadline = sidecar_deadline(server, pod)
            return earliest(deadline - now if deadline and deadline > now else None, doubt or None)
        if dig(step.patch, "status", "state") == states.STARTING and (wait := starting_at - time.monotonic()) > 0:
            self._starting_at[key] = starting_at
            return wait
        await self._take(step, server, pod)
        return None

    def _seconds_of_doubt(self, server: GameServer) -> float:
        return self._cluster.node_moves.seconds_of_doubt(states.node_of(server), time.monotonic())

    async def _adopt_pod(self, server: GameServer) -> None:
        pod = await self._cluster.client.find(PODS, *key_of(server))
        if pod and is_restored_pod(pod, server):
            await adopt(self._cluster.servers, server, self._cluster.pods, [pod])

    async def _read_pod_and_node(self, server: GameServer) -> tuple[Pod | None, Node | None]:
        pod = await self._cluster.client.find(PODS, *key_of(server))
        # A Pod that waits to be adopted is still there, and so is its game.
        if pod is None or not (is_controlled_by(pod, server) or is_restored_pod(pod, server)):
            return None, None
        node_name = dig(pod, "spec", "nodeName")
        return pod, await self._cluster.client.find(NODES, None, node_name) if node_name else None

    async def _take(self, step: Step, server: GameServer, pod: Pod | None) -> None:
        cluster = self._cluster
        match step.action:
            case Action.PREPARE:
                await self._prepare(server)
            case Action.CREATE_POD:
                await self._create_pod(server)
            case Action.DELETE:
                await cluster.servers.delete(server, unchanged=True)
            case Action.DELETE_POD if pod:
                await cluster.pods.delete(pod)
            case Action.UPDATE_POD if pod:
                await cluster.pods.patch(pod, step.patch)
            case Action.RELEASE if not may_disappear(server, cluster.fleets.get(fleet_key(server))):
                pass  # The server stays until its Fleet's total has taken over its count of allocations.
            case _:
                await self._update(server, step.patch)

    async def _update(self, server: GameServer, patch: Json) -> None:
        stored = await self._cluster.servers.patch(server, without_field_tracking(server, patch))
        if (state := states.state_of(stored)) in states.BROKEN and state != states.state_of(server):
            self._cluster.events.record(stored, state, annotations_of(stored)[names.REASON_ANNOTATION], warning=True)

    async def _prepare(self, server: GameServer) -> None:
        try:
            wanted = prepared(server, self._cluster.ports, self._cluster.settings.sidecar.log_level)
        except InvalidError as error:
            await self._fail(server, str(error))
            return
        with self._cluster.holding_ports(wanted["spec"]):
            await self._update(server, conditional(server, difference(server, wanted)))

    async def _create_pod(self, server: GameServer) -> None:
        try:
            sidecar = self._cluster.settings.sidecar
            complete = server | {"spec": with_defaults(server["spec"], sidecar.log_level)}
            await self._cluster.pods.create(build_pod(complete, sidecar))
        except InvalidError as error:
            await self._fail(server, f"its Pod cannot be built: {error}")
        except (TypeError, AttributeError) as error:
            await self._fail(server, f"its Pod cannot be built: spec.template has a field of the wrong type ({error})")
        except ConflictError:
            if not keeps_its_name(await self._cluster.client.find(PODS, *key_of(server))):
                raise
            await self._fail(server, "another Pod has its name; rename the server")
        except ApiError as error:
            if not is_final_refusal(error):
                raise
            await self._fail(server, f"its Pod was refused: {error}")

    async def _fail(self, server: GameServer, reason: str) -> None:
        await self._update(server, states.error_patch(server, reason, time.time()))
