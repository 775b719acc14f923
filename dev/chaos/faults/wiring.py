"""Puts a relay in front of each allocator, and between the services and the API server."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace

from muster.kube import load_config
from muster.sandbox.faults.processes import ProcessFaults
from muster.sandbox.faults.relay import Relay
from muster.sandbox.faults.wiring import through
from muster.sandbox.flag_values import with_value
from muster.sandbox.ports import claim_port
from muster.sandbox.state import Folder

ALLOCATORS = 3
LEASE_SECONDS = 3
# The faults follow each other so closely that the usual grace would never end.
_GRACE = "--deadline-grace-seconds=5"
SERVICES = ("controller", "allocator")

_STANDBY = "controller-2"


@dataclass(frozen=True)
class Wiring:
    processes: ProcessFaults
    to_api: dict[str, Relay]
    """The relay between each replica and the API server, keyed by the replica's name."""
    doors: list[Relay]

    def links_of(self, service: str) -> list[Relay]:
        return [relay for name, relay in self.to_api.items() if name.startswith(service)]


@asynccontextmanager
async def wired(sandbox: Folder, *, is_own_release: bool) -> AsyncIterator[Wiring]:
    state, config = sandbox.load(), load_config(sandbox.kubeconfig)
    assert state
    to_api = {name: Relay(config.server, config.tls) for name in (*sandbox.services.names(), _STANDBY)}
    doors = [Relay(url) for url in state.allocator_urls]
    async with AsyncExitStack() as stack:
        for relay in (*to_api.values(), *doors):
            await stack.enter_async_context(relay.listening())
        yield Wiring(await asyncio.to_thread(_restart_services, sandbox, to_api, is_own_release), to_api, doors)


def _restart_services(sandbox: Folder, to_api: dict[str, Relay], is_own_release: bool) -> ProcessFaults:
    """Restart the services behind their relays, under their own accounts, and add a second controller."""
    services = sandbox.services
    programs = {name: program for name in services.names() if (program := services.program(name))}
    if is_own_release:
        programs["controller-1"] = replace(programs["controller-1"], argv=[*programs["controller-1"].argv, _GRACE])
    programs[_STANDBY] = with_value(programs["controller-1"], "--health-port", str(claim_port()))
    for name in services.names():
        services.stop(name)
    for name, program in programs.items():
        relayed = through(to_api[name], sandbox, name, program)
        services.start(name, replace(relayed, argv=[*relayed.argv, f"--lease-seconds={LEASE_SECONDS}"]))
    processes = ProcessFaults(sandbox)
    for service in SERVICES:
        processes.wait_until_serving(service)
    return processes
