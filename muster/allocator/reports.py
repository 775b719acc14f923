"""Tells operators of the servers that need their attention: in the log, in a metric, and in the cluster."""

import asyncio
import logging

from prometheus_client import CollectorRegistry, Counter

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.delivery import undelivered_patch
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import AllocationResult
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, key_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.names import (
    ALLOCATION_REFUSED_EVENT,
    LAST_ALLOCATED_ANNOTATION,
)
from muster.kube import ApiError, Client
from muster.kube.backoff import retry_pause
from muster.service.events import Events

log = logging.getLogger(__name__)

_MARKING_ATTEMPTS = 8


class Reports:
    def __init__(self, client: Client, registry: CollectorRegistry) -> None:
        self._client = client
        self._events = Events(client, "muster-allocator")
        self._passed_over = Counter(
            "muster_allocator_servers_passed_over_total",
            "Times that a server was passed over, because the API server refused to let it be allocated.",
            registry=registry,
        )
        self._undelivered = Counter(
            "muster_allocator_undelivered_total",
            "Allocations that were stored, but whose caller never got the reply.",
            registry=registry,
        )

    async def run(self) -> None:
        await self._events.run()

    def passed_over(self, server: GameServer, refusal: ApiError) -> None:
        self._passed_over.inc()
        message = f"The allocator passes this server over: {refusal}"
        subject = server | {"apiVersion": GAMESERVERS.api_version, "kind": GAMESERVERS.kind}
        self._events.record(subject, ALLOCATION_REFUSED_EVENT, message, warning=True)

    def surplus(self, server: GameServer, answer: GameServer) -> None:
        """Count the allocation of `server`, whose request id has been answered with another."""
        log.warning("%s/%s was allocated by a late write, but its caller has %s", *key_of(server), name_of(answer))
        self._undelivered.inc()

    async def undelivered(self, namespace: str, result: AllocationResult) -> None:
        """Count an allocation whose reply reached nobody, and mark its server."""
        name = result["gameServerName"]
        allocated_at = dig(result, "metadata", "annotations", LAST_ALLOCATED_ANNOTATION)
        log.warning("%s/%s was allocated, but its caller is gone", namespace, name)
        self._undelivered.inc()
        for failures in range(1, _MARKING_ATTEMPTS + 1):
            try:
                server = await self._client.find(GAMESERVERS, namespace, name)
                if server and (patch := undelivered_patch(server, allocated_at)):
                    await self._client.patch(GAMESERVERS, server, patch)
            except ApiError as error:
                log.warning("cannot mark %s/%s as undelivered: %s", namespace, name, error)
                await asyncio.sleep(retry_pause(failures, error))
            else:
                return
