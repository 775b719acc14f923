"""The allocator's parts, started in order and stopped in reverse so that a restart fails no request."""

import asyncio
from contextlib import AsyncExitStack, closing
from pathlib import Path

import aiohttp
from aiohttp import web

from ansible_collections.muster.agones.plugins.module_utils._rules.names import ALLOCATOR_LEASE
from muster.allocator.calls import Allocate
from muster.allocator.deciding.leadership import Leadership
from muster.allocator.deciding.view import View
from muster.allocator.doors.front_proxy import FrontProxy
from muster.allocator.doors.grpc import GrpcDoor
from muster.allocator.doors.kubernetes import aggregated_app
from muster.allocator.doors.listener import listening
from muster.allocator.doors.peers import peer_app
from muster.allocator.doors.rest import rest_app
from muster.allocator.expiry import Expiries
from muster.allocator.metrics import AllocationMetrics
from muster.allocator.peer_protocol import new_credentials
from muster.allocator.reports import Reports
from muster.allocator.routing.forwarder import Forwarder
from muster.allocator.routing.leader import Leader
from muster.allocator.routing.multicluster import MultiCluster
from muster.allocator.routing.remotes import Remotes
from muster.allocator.routing.router import Router
from muster.allocator.settings import Certificate, Settings
from muster.allocator.tls import Material, ReloadingTls, read_chain, read_trusted
from muster.kube import Client, Election, load_config
from muster.kube.link import replace_silent_connections
from muster.service.connections import raise_file_limit
from muster.service.http import health_app, serving
from muster.service.measured_client import MeasuredClient
from muster.service.metrics import Metrics
from muster.service.runtime import running

# Followers must hear that we no longer decide. A connection that just closes leaves their requests in doubt.
_FAREWELL_SECONDS = 1


async def serve(settings: Settings, stopping: asyncio.Event) -> None:
    raise_file_limit()
    async with AsyncExitStack() as stack:
        metrics = Metrics("allocator")
        client = MeasuredClient(load_config(settings.kubeconfig), "muster-allocator", metrics.registry)
        await stack.enter_async_context(client)
        view = View(client)
        allocations = AllocationMetrics(view.fleets.cache, metrics.registry)
        await stack.enter_async_context(running(view.run(), replace_silent_connections(client)))
        remotes, expiries = stack.enter_context(closing(Remotes(client, settings.system_namespace))), Expiries()
        expiries.add("remote_client", "remote_issuer", remotes.certificates)
        metrics.add(expiries.families)
        router, leader = await _start_routing(stack, client, view, settings, metrics, allocations, remotes)
        allocate = allocations.measuring(router.allocate)
        for tls in await _open_doors(stack, allocate, settings, stopping):
            expiries.add("server", "client_issuer", tls.certificates)
        if settings.api_port is not None and settings.api_certificate:
            port, certificate = settings.api_port, settings.api_certificate
            tls = await _open_api(stack, client, allocate, settings, port, certificate, stopping)
            expiries.add("api_server", "api_client_issuer", tls.certificates)
        # A rollout must not stop the leader before its successor can take over at once.
        health = metrics.served_by(health_app(lambda: leader.is_known and view.was_filled and not stopping.is_set()))
        await stack.enter_async_context(serving(health, settings.address, settings.health_port))
        await stopping.wait()
        await asyncio.sleep(settings.drain_seconds)
        router.waiting.dismiss()


async def _start_routing(
    stack: AsyncExitStack,
    client: Client,
    view: View,
    settings: Settings,
    metrics: Metrics,
    allocations: AllocationMetrics,
    remotes: Remotes,
) -> tuple[Router, Leader]:
    async def lead() -> None:
        with metrics.leading():
            await leadership.lead()

    async def farewell() -> None:
        await asyncio.sleep(_FAREWELL_SECONDS if router.has_followers else 0)

    connector, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(sock_connect=2)
    http = await stack.enter_async_context(aiohttp.ClientSession(connector=connector, timeout=timeout))
    reports = Reports(client, metrics.registry)
    credentials = new_credentials()
    # The Lease must name the peer port, so that port opens before the router exists. Nobody has its token until then.
    for_peer = allocations.measuring(lambda request, mode: router.allocate_for_peer(request, mode), timed=False)
    peers = peer_app(credentials.token, for_peer, reports.undelivered)
    port = await stack.enter_async_context(serving(peers, settings.address, settings.peer_port, credentials.tls))
    notice = credentials.notice(settings.peer_address, port)
    election = Election(
        client,
        settings.system_namespace,
        ALLOCATOR_LEASE,
        seconds=settings.lease_seconds,
        notice=notice,
        # A replica that is still listing would keep every request waiting, where another could decide at once.
        is_prepared=lambda: view.was_filled,
    )
    leadership = Leadership(client, view, election, settings.max_writes, reports)
    leader = Leader(election, leadership, Forwarder(http, election))
    clusters = MultiCluster(client, leader, remotes)
    router: Router = Router(leader, leadership, clusters, settings.max_waiting, settings.max_queued)
    stack.push_async_callback(farewell)
    await stack.enter_async_context(running(election.run(lead), clusters.policies.run(), reports.run()))
    stack.push_async_callback(leadership.stop_deciding)
    return router, leader


async def _open_doors(
    stack: AsyncExitStack, allocate: Allocate, settings: Settings, stopping: asyncio.Event
) -> list[ReloadingTls]:
    def new_tls() -> ReloadingTls | None:
        if (certificate := settings.certificate) is None:
            return None
        issuers = settings.client_ca
        return ReloadingTls(
            lambda: _material(certificate, read_trusted(issuers) if issuers else None, settings.endorsements)
        )

    tls_by_port = {port: new_tls() for port in settings.ports}
    for port, tls in tls_by_port.items():
        app = _closing_connections(rest_app(allocate, settings.unallocated), stopping)
        grpc_door = GrpcDoor(allocate, settings.unallocated)
        await stack.enter_async_context(listening(app, grpc_door, settings.address, port, tls))
    return [tls for tls in tls_by_port.values() if tls]


async def _open_api(
    stack: AsyncExitStack,
    client: Client,
    allocate: Allocate,
    settings: Settings,
    port: int,
    certificate: Certificate,
    stopping: asyncio.Event,
) -> ReloadingTls:
    proxy = FrontProxy(client)
    await stack.enter_async_context(running(proxy.cache.run()))
    await proxy.wait_until_known()
    app = _closing_connections(aggregated_app(allocate, proxy.accepts), stopping)
    tls = ReloadingTls(lambda: _material(certificate, proxy.issuers()))
    await stack.enter_async_context(listening(app, None, settings.address, port, tls))
    return tls


def _material(certificate: Certificate, trusted: bytes | None, endorsements: Path | None = None) -> Material:
    return Material(read_chain(certificate.chain, endorsements), certificate.key.read_bytes(), trusted)


def _closing_connections(app: web.Application, stopping: asyncio.Event) -> web.Application:
    """While we drain, each reply closes its connection, so that the client reconnects to another replica."""

    async def mark(_request: web.Request, response: web.StreamResponse) -> None:
        if stopping.is_set():
            response.force_close()
            response.headers["Connection"] = "close"

    app.on_response_prepare.append(mark)
    return app
