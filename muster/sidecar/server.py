"""The sidecar's life: find the GameServer, serve it, and store what was acknowledged before leaving."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, suppress

from muster.kube import load_config
from muster.kube.link import RepeatingClient
from muster.service.http import serving
from muster.service.runtime import running
from muster.sidecar.doors.grpc import GrpcService, serving_grpc
from muster.sidecar.doors.methods import Method, unary_methods
from muster.sidecar.doors.rest import rest_app
from muster.sidecar.health import Health
from muster.sidecar.settings import Settings
from muster.sidecar.stores.cluster import ANSWER_SECONDS, cluster_store
from muster.sidecar.stores.local import LocalStore
from muster.sidecar.stores.store import Store

log = logging.getLogger(__name__)

FLUSH_SECONDS = 20
_REQUEST_SECONDS = 10


async def serve(settings: Settings, stopping: asyncio.Event) -> None:
    health = Health()
    async with AsyncExitStack() as stack:
        # First, so that the kubelet does not restart a sidecar that only waits for the API server.
        if settings.health_port is not None:
            await stack.enter_async_context(serving(health.app(), settings.health_address, settings.health_port))
        store = await _open_store(settings, stack, stopping)
        if store is None:
            return
        checks = [] if settings.local else [health.check(store)]
        await stack.enter_async_context(running(store.run(), store.end_reservations(), *checks))
        await serve_sdk(settings, unary_methods(store, settings.feature_gates), store, health, stopping)


async def serve_sdk(
    settings: Settings,
    methods: Mapping[str, Method],
    store: Store,
    health: Health,
    stopping: asyncio.Event,
    on_listening: Callable[[], None] = lambda: None,
) -> None:
    async with (
        serving_grpc(GrpcService(methods, store, health), settings.address, settings.grpc_port),
        # A game may send all its health pings in one endless request. Cutting that would end its match.
        serving(rest_app(methods, store, health), settings.address, settings.http_port, limited=False),
    ):
        log.info("serving gRPC on port %d and REST on port %d", settings.grpc_port, settings.http_port)
        on_listening()
        await stopping.wait()
        stopped_at = asyncio.get_running_loop().time()
        # While the ports are open, so that waiting calls get their answers.
        await _flush(store, stopped_at + ANSWER_SECONDS)
        store.close()
    if not await _flush(store, stopped_at + FLUSH_SECONDS):
        log.error("stopping with changes that the API server did not take within %d s", FLUSH_SECONDS)


async def _open_store(settings: Settings, stack: AsyncExitStack, stopping: asyncio.Event) -> Store | None:
    """None if the sidecar is told to stop before it has seen its server."""
    if settings.local:
        return LocalStore(settings.file)
    client = RepeatingClient(load_config(settings.kubeconfig), "muster-sidecar", timeout=_REQUEST_SECONDS)
    await stack.enter_async_context(client)
    key = settings.pod_namespace, settings.gameserver_name
    return await stack.enter_async_context(cluster_store(client, key, stopping))


async def _flush(store: Store, deadline: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout_at(deadline):
            await store.flush()
            return True
    return False
