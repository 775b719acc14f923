"""A decider in the test's own process, whose client of the real API server loses chosen messages."""

import asyncio
from contextlib import asynccontextmanager

from prometheus_client import CollectorRegistry

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import parse_request
from muster.allocator.calls import Mode
from muster.allocator.deciding.decider import Decider
from muster.allocator.deciding.view import View
from muster.allocator.reports import Reports
from muster.kube import Client, UnavailableError, load_config
from muster.service.runtime import running

LOST = UnavailableError(0, "lost")


class Unreliable(Client):
    """Its watches are held back until `hearing` is set, and `faults` take over its next patches."""

    faults = ()
    is_cut_off = False

    def __init__(self, config):
        super().__init__(config)
        self.registry = CollectorRegistry()
        self.hearing = asyncio.Event()
        self.server_lists = self.server_patches = 0

    async def watch(self, *arguments, **options):
        await self.hearing.wait()
        async for event in super().watch(*arguments, **options):
            await self.hearing.wait()
            yield event

    async def pages(self, resource, *arguments, **options):
        self.server_lists += resource.kind == "GameServer"
        async for page in super().pages(resource, *arguments, **options):
            yield page

    async def request(self, method, *arguments, **options):
        if self.is_cut_off:
            raise LOST
        send = super().request
        self.server_patches += method == "PATCH" and "/gameservers/" in arguments[0]
        if method == "PATCH" and self.faults:
            fault, *self.faults = self.faults
            return await fault(lambda: send(method, *arguments, **options))
        return await send(method, *arguments, **options)


@asynccontextmanager
async def following(sandbox, *, hears):
    """Yields the client and the view of a replica that does not lead yet."""
    async with Unreliable(load_config(sandbox.kubeconfig)) as client:
        if hears:
            client.hearing.set()
        view = View(client)
        async with running(view.run()):
            await view.servers.synced.wait()
            yield client, view


@asynccontextmanager
async def leading(client, view, namespace, max_writes=16):
    """Yields a function that allocates, and returns the server's name."""
    started = asyncio.Future()

    async def term():
        async with asyncio.TaskGroup() as tasks:
            decider = Decider(client, view, tasks, lambda: True, max_writes, Reports(client, client.registry))
            await decider.start()
            started.set_result(decider)

    async def allocate(**fields):
        return (await (await started).allocate(parse_request(fields, namespace), Mode.ALLOCATE))["gameServerName"]

    async with running(term()):
        await started
        yield allocate


@asynccontextmanager
async def deciding(sandbox, namespace, max_writes=16, *, hears=False):
    async with (
        following(sandbox, hears=hears) as (client, view),
        leading(client, view, namespace, max_writes) as allocate,
    ):
        yield client, allocate
