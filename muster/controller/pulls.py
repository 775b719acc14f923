"""The Fleet controller's Pods that pull a new build's images before its rollout."""

import time
from contextlib import suppress
from typing import NamedTuple

from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.pull_pods import pull_pods
from ansible_collections.muster.agones.plugins.module_utils._rules.fleets.pulls import Pull, awaits_pull, plan_pull
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import RefusedError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Key, dig, key_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Fleet
from muster.controller.cluster import Cluster
from muster.controller.writes import write_all
from muster.kube import ConflictError

_LOOK_AGAIN_SECONDS = 2.0


class _Refusal(NamedTuple):
    generation: int
    message: str
    retry_at: float


class ImagePulls:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._refusals: dict[Key, _Refusal] = {}
        cluster.fleets.listen(self._on_fleet)

    def plan(self, fleet: Fleet) -> Pull | None:
        """None unless the Fleet's rollout waits for a pull."""
        cluster = self._cluster
        if not awaits_pull(fleet, cluster.sets_of(fleet)):
            return None
        refusal = self._refusal_of(fleet)
        return plan_pull(
            fleet,
            dig(fleet, "status", "prePull"),
            cluster.servers_labelled(key_of(fleet)),
            {name_of(node): node for node in cluster.nodes},
            cluster.pull_pods_of(key_of(fleet)),
            time.time(),
            refusal.message if refusal else "",
        )

    async def advance(self, fleet: Fleet) -> float | None:
        """Creates and deletes Pods, and returns when to look again."""
        cluster, pull = self._cluster, self.plan(fleet)
        await write_all(map(cluster.pull_pods.delete, pull.delete if pull else cluster.pull_pods_of(key_of(fleet))))
        refusal = self._refusal_of(fleet)
        if pull and refusal and time.monotonic() < refusal.retry_at:
            return _LOOK_AGAIN_SECONDS
        try:
            for node in pull.start if pull else ():
                await self._start(fleet, node)
            self._refusals.pop(key_of(fleet), None)
        except RefusedError as error:
            retry_at = time.monotonic() + _LOOK_AGAIN_SECONDS
            self._refusals[key_of(fleet)] = _Refusal(fleet["metadata"]["generation"], str(error), retry_at)
        return _LOOK_AGAIN_SECONDS if pull else None

    def announce(self, fleet: Fleet, pull: Pull | None) -> None:
        """Call this once the record is stored, with the Fleet from before."""
        if pull and pull.record["done"] and pull.record != dig(fleet, "status", "prePull"):
            self._cluster.events.record(fleet, "PullEnded", f"The rollout begins: {pull.progress}")

    async def _start(self, fleet: Fleet, node: str) -> None:
        small, like_the_game = pull_pods(fleet, node)
        with suppress(ConflictError):  # An earlier leader made it, and the cache will show it.
            try:
                await self._cluster.pull_pods.create(small)
            except RefusedError:
                await self._cluster.pull_pods.create(like_the_game)

    def _refusal_of(self, fleet: Fleet) -> _Refusal | None:
        refusal = self._refusals.get(key_of(fleet))
        return refusal if refusal and refusal.generation == fleet["metadata"]["generation"] else None

    def _on_fleet(self, old: Fleet | None, new: Fleet | None) -> None:
        if old and not new:
            self._refusals.pop(key_of(old), None)
