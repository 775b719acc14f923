"""`muster controller`."""

import asyncio
import re
from typing import Annotated

import typer

from ansible_collections.muster.agones.plugins.module_utils._rules.names import (
    CONTROLLER_LEASE,
    SYSTEM_NAMESPACE,
    VERSION,
    VERSION_ANNOTATION,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.pod import Sidecar
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.ports import DEFAULT_RANGES, check_ranges
from muster.controller.manager import Manager
from muster.controller.settings import Settings
from muster.kube import Election, load_config
from muster.kube.link import replace_silent_connections
from muster.service import flags
from muster.service.http import health_app, serving
from muster.service.measured_client import MeasuredClient
from muster.service.metrics import Metrics
from muster.service.runtime import run_service, running


def _port_ranges(texts: list[str]) -> dict[str, tuple[int, int]]:
    ranges = dict(DEFAULT_RANGES)
    for text in texts:
        if not (match := re.fullmatch(r"([^=]+)=([0-9]{1,5})-([0-9]{1,5})", text)):
            raise typer.BadParameter(f"write {text!r} as NAME=MIN-MAX", param_hint="--port-range")
        ranges[match[1]] = int(match[2]), int(match[3])
    return ranges


def controller(
    sidecar_image: Annotated[str, typer.Option(help="The SDK sidecar's image, for every game Pod.")],
    player_tracking: Annotated[bool, typer.Option(help="Let games use the SDK's alpha player methods.")] = False,
    port_range: Annotated[
        list[str] | None, typer.Option(metavar="NAME=MIN-MAX", help="Repeatable. Range default is 7000-8000.")
    ] = None,
    kubeconfig: flags.Kubeconfig = None,
    address: flags.Address = "127.0.0.1",
    health_port: flags.HealthPort = 8080,
    system_namespace: flags.SystemNamespace = SYSTEM_NAMESPACE,
    lease_seconds: Annotated[int, typer.Option(min=2, help="How long a standby waits for a silent leader.")] = 10,
) -> None:
    """Run the GameServer, GameServerSet, Fleet and FleetAutoscaler controllers. Of several replicas, one acts."""
    settings = Settings(Sidecar(sidecar_image, player_tracking=player_tracking), _port_ranges(port_range or []))

    async def serve(stopping: asyncio.Event) -> None:
        check_ranges(settings.port_ranges)  # Check the ranges now, even on a replica that never leads.
        metrics = Metrics("controller")
        async with MeasuredClient(load_config(kubeconfig), "muster-controller", metrics.registry) as client:
            election = Election(
                client, system_namespace, CONTROLLER_LEASE, seconds=lease_seconds, notice={VERSION_ANNOTATION: VERSION}
            )
            manager = Manager(client, settings, metrics)
            health = metrics.served_by(health_app(lambda: election.contacted.is_set() and not manager.is_starting))
            async with (
                serving(health, address, health_port),
                running(election.run(manager.lead), replace_silent_connections(client)),
            ):
                await stopping.wait()

    run_service("controller", serve)


def main(arguments: list[str]) -> None:
    flags.run_command("controller", controller, arguments)
