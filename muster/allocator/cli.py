"""`muster allocator`."""

import asyncio
from contextlib import AsyncExitStack
from typing import Annotated

import aiohttp
import typer

from ansible_collections.muster.agones.plugins.module_utils._rules.names import SYSTEM_NAMESPACE
from muster.allocator.peers import Forwarder, new_credentials, peer_app
from muster.allocator.replica import MAX_WAITING, Replica
from muster.allocator.rest import rest_app
from muster.kube import Client, Election, load_config
from muster.service import flags
from muster.service.http import health_app, serving
from muster.service.runtime import StartError, run_service, running

_LEASE = "muster-allocator"


def allocator(
    kubeconfig: flags.Kubeconfig = None,
    address: flags.Address = "127.0.0.1",
    http_port: Annotated[int, typer.Option(min=0, max=65535)] = 8443,
    health_port: flags.HealthPort = 8080,
    system_namespace: flags.SystemNamespace = SYSTEM_NAMESPACE,
    disable_tls: Annotated[bool, typer.Option("--disable-tls")] = False,
) -> None:
    """Serve the allocation API."""

    async def serve(stopping: asyncio.Event) -> None:
        if not disable_tls:
            raise StartError("pass --disable-tls")
        async with AsyncExitStack() as stack:
            enter = stack.enter_async_context
            client = await enter(Client(load_config(kubeconfig), "muster-allocator"))
            http = await enter(
                aiohttp.ClientSession(
                    connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(sock_connect=1)
                )
            )
            credentials = new_credentials()
            peers = peer_app(
                credentials.token, lambda request, dry_run: replica.allocate(request, dry_run=dry_run, forwarded=True)
            )
            peer_port = await enter(serving(peers, address, 0, credentials.tls))
            election = Election(
                client, system_namespace, _LEASE, seconds=3, notice=credentials.notice(address, peer_port)
            )
            replica: Replica = Replica(client, election, Forwarder(http), MAX_WAITING)
            await enter(serving(health_app(lambda: replica.is_ready and not stopping.is_set()), address, health_port))
            await enter(running(election.run(replica.lead)))
            stack.push_async_callback(replica.stop_deciding)
            await enter(serving(rest_app(replica.allocate), address, http_port))
            await stopping.wait()

    run_service("allocator", serve)


def main(arguments: list[str]) -> None:
    flags.run_command("allocator", allocator, arguments)
