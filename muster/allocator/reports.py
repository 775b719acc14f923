"""Tells operators of the servers that need their attention: in the log, in a metric, and in the cluster."""

import asyncio
import logging
import time
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.delivery import undelivered_patch
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.result import AllocationResult
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig, key_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import EVENTS, GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import Event, GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.names import (
    ALLOCATION_REFUSED_EVENT,
    LAST_ALLOCATED_ANNOTATION,
)
from muster.kube import ApiError, Client
from muster.kube.backoff import retry_pause

log = logging.getLogger(__name__)

_MARKING_ATTEMPTS = 8
_EVENT_BACKLOG = 100
_EVENTS_PER_SECOND = 2


class Reports:
    def __init__(self, client: Client, registry: CollectorRegistry) -> None:
        self._client = client
        self._events: asyncio.Queue[Event] = asyncio.Queue(_EVENT_BACKLOG)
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
        """Write the Events, at a pace that cannot burden the API server. Runs until it is cancelled."""
        while True:
            event = await self._events.get()
            with suppress(ApiError):  # The log has the same news.
                await self._client.create(EVENTS, event)
            await asyncio.sleep(1 / _EVENTS_PER_SECOND)

    def passed_over(self, server: GameServer, refusal: ApiError) -> None:
        namespace, name = key_of(server)
        log.warning("passing over %s/%s, because its allocation was refused: %s", namespace, name, refusal)
        self._passed_over.inc()
        now = timestamp(time.time())
        event: Event = {
            "metadata": {"namespace": namespace, "generateName": f"{name}-"},
            "involvedObject": {
                "apiVersion": GAMESERVERS.api_version,
                "kind": GAMESERVERS.kind,
                "namespace": namespace,
                "name": name,
                "uid": server["metadata"]["uid"],
            },
            "type": "Warning",
            "reason": ALLOCATION_REFUSED_EVENT,
            "message": f"The allocator passes this server over: {refusal}"[:1024],
            "source": {"component": "muster-allocator"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        with suppress(asyncio.QueueFull):
            self._events.put_nowait(event)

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
