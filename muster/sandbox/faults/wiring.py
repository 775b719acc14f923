"""Puts relays in front of the allocators, and between the services and the API server."""

import asyncio
import json
from contextlib import AsyncExitStack
from pathlib import Path
from urllib.parse import urlsplit

from ansible_collections.muster.agones.plugins.module_utils._host.processes import Program, write_private
from ansible_collections.muster.agones.plugins.module_utils._rules.addresses import host_and_port
from muster.kube import load_config
from muster.sandbox.faults.processes import ProcessFaults
from muster.sandbox.faults.relay import Relay
from muster.sandbox.faults.request import FaultError
from muster.sandbox.flag_values import value_of, with_value
from muster.sandbox.ports import LOOPBACK, claim_port
from muster.sandbox.state import Folder


def through(relay: Relay, sandbox: Folder, name: str, program: Program) -> Program:
    """The same service under the same account, but with `relay` as its API server."""
    kubeconfig = json.loads(Path(value_of(program, "--kubeconfig")).read_text())
    kubeconfig["clusters"][0]["cluster"]["server"] = relay.url
    path = sandbox.credentials / f"{name}-through-{urlsplit(relay.url).port}.kubeconfig"
    write_private(path, json.dumps(kubeconfig))
    return with_value(program, "--kubeconfig", str(path))


class Relays:
    """They are put in place when a fault first needs them, since they make every call a little slower."""

    def __init__(self, sandbox: Folder, listeners: AsyncExitStack) -> None:
        self.doors: dict[str, Relay] = {}
        self.to_api: dict[str, Relay] = {}
        self._sandbox = sandbox
        self._listeners = listeners

    async def install(self, *, doors: bool, to_api: bool) -> None:
        """Restart each service that does not yet go through the relays that are asked for."""
        services = self._sandbox.services
        programs = {name: program for name in services.names() if (program := services.program(name))}
        if to_api and not programs:
            raise FaultError("the sandbox has no control plane whose calls could be slowed.")
        addresses = self._door_addresses(programs) if doors else {}
        for name, program in programs.items():
            wanted = await self._through_relay(name, program) if to_api else program
            needs_door = name in addresses and name not in self.doors
            if wanted == program and not needs_door:
                continue
            await asyncio.to_thread(services.stop, name)
            if needs_door:
                wanted = await self._behind_door(name, wanted, addresses[name])
            services.start(name, wanted)
            await asyncio.to_thread(ProcessFaults(self._sandbox).wait_until_serving, name)

    async def _through_relay(self, name: str, program: Program) -> Program:
        if name not in self.to_api:
            config = load_config(self._sandbox.kubeconfig)
            self.to_api[name] = Relay(config.server, config.tls)
            await self._listeners.enter_async_context(self.to_api[name].listening())
        return through(self.to_api[name], self._sandbox, name, program)

    def _door_addresses(self, programs: dict[str, Program]) -> dict[str, str]:
        state = self._sandbox.load()
        urls = {f"allocator-{number}": url for number, url in enumerate(state.allocator_urls if state else (), 1)}
        if not urls or not urls.keys() <= programs.keys():
            raise FaultError("replies can be lost only in a sandbox that runs the allocators that it was started with.")
        if any("--disable-tls" not in programs[name].argv for name in urls):
            raise FaultError("replies can be lost only in plain text, and the sandbox's allocators serve TLS.")
        return urls

    async def _behind_door(self, name: str, program: Program, url: str) -> Program:
        """The relay takes the allocator's port, so that callers keep their address."""
        port = claim_port()
        door = Relay(f"http://{host_and_port(LOOPBACK, port)}")
        await self._listeners.enter_async_context(door.listening(value_of(program, "--address"), urlsplit(url).port))
        self.doors[name] = door
        # Otherwise the role's next run would put the allocator back on the relay's port.
        variables = json.loads(self._sandbox.role_variables.read_text())
        variables["control_plane_host_allocators"][int(name.rpartition("-")[2]) - 1]["http_port"] = port
        write_private(self._sandbox.role_variables, json.dumps(variables, indent=2) + "\n")
        return with_value(program, "--http-port", str(port))
