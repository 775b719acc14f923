"""The controller that ends a match when one of its limits has run out."""

import time

from ansible_collections.muster.agones.plugins.module_utils._rules import names
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.ownership import fleet_key
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key, annotations_of, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer, Node, Pod
from ansible_collections.muster.agones.plugins.module_utils._rules.matches.claims import has_players
from ansible_collections.muster.agones.plugins.module_utils._rules.matches.deadlines import (
    Deadline,
    ending_patch,
    outlook_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.matches.hearing import NEED_A_HEARING, is_cut_off
from ansible_collections.muster.agones.plugins.module_utils._rules.matches.record import (
    has_limits,
    players_name,
    record_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.nodes.match_endings import Ending, is_in_match
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.allocation_count import (
    allocation_count,
    last_allocated,
)
from muster.controller.cluster import Cluster
from muster.controller.grace import Grace
from muster.kube import WorkQueue

_WORKERS = 8
_COMPLAINT_SECONDS = 600


class LimitController:
    def __init__(self, cluster: Cluster, grace: Grace) -> None:
        self.queue = WorkQueue("match", self._reconcile, _WORKERS)
        self._cluster = cluster
        self._grace = grace
        self._player_seen_at: dict[Key, float] = {}
        """A player may come and go between two passes."""
        self._cut_off_at: dict[Key, float] = {}
        self._seen_at: dict[Key, dict[Ending, float]] = {}
        """When each limit last began to count, on our own clock. An allocation's time is from its writer's."""
        self._complained_at: dict[Key, float] = {}
        cluster.servers.listen(self._on_server)
        cluster.pods.listen(self._on_pod)
        cluster.nodes.listen(self._on_node)

    def _on_server(self, old: GameServer | None, new: GameServer | None) -> None:
        if new and (has_limits(new) or names.MATCH_ANNOTATION in annotations_of(new)):
            self.queue.add(key_of(new))
        if old:
            self._note_allocation(old, new)
        if not old or not has_limits(old):
            return
        if not (new and is_in_match(old) and is_in_match(new) and allocation_count(old) == allocation_count(new)):
            self._player_seen_at.pop(key_of(old), None)
            self._cut_off_at.pop(key_of(old), None)
        elif has_players(old, players_name(old)):
            self._player_seen_at[key_of(old)] = time.time()

    def _note_allocation(self, old: GameServer, new: GameServer | None) -> None:
        if not (new and is_in_match(new) and has_limits(new)):
            self._seen_at.pop(key_of(old), None)
        elif not is_in_match(old) or allocation_count(old) != allocation_count(new):
            self._seen_at[key_of(old)] = dict.fromkeys((*NEED_A_HEARING, Ending.TIME_LIMIT), time.time())
        elif last_allocated(old) != last_allocated(new) or record_of(old, 0).answered != record_of(new, 0).answered:
            self._seen_at.setdefault(key_of(old), {}).update(dict.fromkeys(NEED_A_HEARING, time.time()))

    def _on_pod(self, old: Pod | None, _new: Pod | None) -> None:
        if old:
            self._note_silence(old, self._cluster.node_of(old))

    def _on_node(self, old: Node | None, _new: Node | None) -> None:
        for pod in self._cluster.pods_on(key_of(old)[1]) if old else ():
            self._note_silence(pod, old)

    def _note_silence(self, pod: Pod, node: Node | None) -> None:
        """`pod` and `node` are as they were until now."""
        server = self._cluster.servers.get(key_of(pod))
        if server and is_in_match(server) and has_limits(server) and is_cut_off(server, pod, node):
            self._cut_off_at[key_of(server)] = time.time()

    async def _reconcile(self, key: Key) -> float | None:
        if (server := self._cluster.servers.get(key)) is None:
            return None
        now = time.time()
        try:
            outlook = outlook_of(server, now, player_seen_at=self._player_seen_at.get(key, 0))
        except InvalidError as error:
            self._complain(server, error, now)
            return None
        if outlook.bookkeeping:
            await self._cluster.servers.patch(server, outlook.bookkeeping)
            return None
        waits = {each.ending: self._wait_for(server, each, now) for each in outlook.deadlines}
        if not waits:
            return None
        ending = min(waits, key=waits.__getitem__)
        if waits[ending] > 0:
            return waits[ending]
        await self._cluster.servers.patch(server, ending_patch(server, ending, now))
        return None

    def _wait_for(self, server: GameServer, deadline: Deadline, now: float) -> float:
        cluster, seen_at = self._cluster, self._seen_at.get(key_of(server), {}).get(deadline.ending, 0)
        wait = max(deadline.at - now, seen_at + deadline.seconds - now, self._grace.seconds_left())
        if deadline.ending not in NEED_A_HEARING:
            return wait
        if is_cut_off(server, cluster.pod_of(server), cluster.nodes.get(("", states.node_of(server)))):
            return max(wait, self._grace.seconds)
        return max(wait, self._cut_off_at.get(key_of(server), 0) + self._grace.seconds - now)

    def _complain(self, server: GameServer, error: InvalidError, now: float) -> None:
        """Once for a Fleet, since all of its servers have the same fault."""
        subject = self._cluster.fleets.get(fleet_key(server)) or server
        self._complained_at = {key: at for key, at in self._complained_at.items() if now - at < _COMPLAINT_SECONDS}
        if key_of(subject) not in self._complained_at:
            self._complained_at[key_of(subject)] = now
            message = f"No limit applies to {key_of(server)[1]}: {error}"
            self._cluster.events.record(subject, "InvalidLimits", message, warning=True)
