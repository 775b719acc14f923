"""`muster controller`."""

import asyncio
import json
import re
from typing import Annotated

import typer

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.matches.hearing import DEFAULT_GRACE_SECONDS
from ansible_collections.muster.agones.plugins.module_utils._rules.names import (
    CONTROLLER_LEASE,
    SYSTEM_NAMESPACE,
    VERSION,
    VERSION_ANNOTATION,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.defaults import DEFAULT_LOG_LEVEL
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.pods.sidecar_settings import (
    LOG_LEVELS,
    PULL_POLICIES,
    Sidecar,
    one_of,
    sidecar_resources,
    sidecar_security_context,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.ports import DEFAULT_RANGES, check_ranges
from muster.controller.grace import Grace
from muster.controller.manager import Manager
from muster.controller.settings import Settings
from muster.kube import Election, load_config
from muster.kube.link import replace_silent_connections
from muster.service import flags
from muster.service.http import health_app, serving
from muster.service.logs import Level
from muster.service.measured_client import MeasuredClient
from muster.service.metrics import Metrics
from muster.service.runtime import run_service, running

_RESOURCES = "--sidecar-resources"
_SECURITY_CONTEXT = "--sidecar-security-context"
_PULL_POLICY = "--sidecar-pull-policy"
_MERGED = "Merged over the sidecar's defaults, of which null removes one."


def _port_ranges(texts: list[str]) -> dict[str, tuple[int, int]]:
    ranges = dict(DEFAULT_RANGES)
    for text in texts:
        if not (match := re.fullmatch(r"([^=]+)=([0-9]{1,5})-([0-9]{1,5})", text)):
            raise typer.BadParameter(f"write {text!r} as NAME=MIN-MAX", param_hint="--port-range")
        ranges[match[1]] = int(match[2]), int(match[3])
    return ranges


def _parsed(text: str, flag: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidError(flag, f"is not JSON: {error}") from None


def controller(
    sidecar_image: Annotated[str, typer.Option(help="The SDK sidecar's image, for every game Pod.")],
    resources: Annotated[str, typer.Option(_RESOURCES, metavar="JSON", help=_MERGED)] = "{}",
    security_context: Annotated[str, typer.Option(_SECURITY_CONTEXT, metavar="JSON", help=_MERGED)] = "{}",
    pull_policy: Annotated[
        str | None, typer.Option(_PULL_POLICY, metavar="|".join(PULL_POLICIES), help="By default Kubernetes chooses.")
    ] = None,
    sidecar_log_level: Annotated[
        str, typer.Option(metavar="|".join(LOG_LEVELS), help="For servers that do not choose their own.")
    ] = DEFAULT_LOG_LEVEL,
    assigned_user_ids: Annotated[bool, typer.Option(help="The platform chooses the sidecar's user id.")] = False,
    player_tracking: Annotated[bool, typer.Option(help="Let games use the SDK's alpha player methods.")] = False,
    port_range: Annotated[
        list[str] | None, typer.Option(metavar="NAME=MIN-MAX", help="Repeatable. Range default is 7000-8000.")
    ] = None,
    kubeconfig: flags.Kubeconfig = None,
    address: flags.Address = "127.0.0.1",
    health_port: flags.HealthPort = 8080,
    system_namespace: flags.SystemNamespace = SYSTEM_NAMESPACE,
    lease_seconds: Annotated[int, typer.Option(min=2, help="How long a standby waits for a silent leader.")] = 10,
    deadline_grace_seconds: Annotated[
        int, typer.Option(min=1, max=3600, help="How long games have to be heard after an outage.")
    ] = DEFAULT_GRACE_SECONDS,
    log_level: flags.LogLevel = Level.INFO,
) -> None:
    """Run the GameServer, GameServerSet, Fleet and FleetAutoscaler controllers. Of several replicas, one acts."""
    try:
        sidecar = Sidecar(
            sidecar_image,
            player_tracking,
            sidecar_resources(_parsed(resources, _RESOURCES), _RESOURCES),
            sidecar_security_context(
                _parsed(security_context, _SECURITY_CONTEXT), _SECURITY_CONTEXT, assigned_user_ids=assigned_user_ids
            ),
            one_of(PULL_POLICIES, pull_policy, _PULL_POLICY) if pull_policy else None,
            one_of(LOG_LEVELS, sidecar_log_level, "--sidecar-log-level"),
        )
    except InvalidError as error:
        raise typer.BadParameter(error.problem, param_hint=error.field) from None
    settings = Settings(sidecar, _port_ranges(port_range or []))

    async def serve(stopping: asyncio.Event) -> None:
        check_ranges(settings.port_ranges)  # Check the ranges now, even on a replica that never leads.
        metrics = Metrics("controller")
        async with MeasuredClient(load_config(kubeconfig), "muster-controller", metrics.registry) as client:
            election = Election(
                client, system_namespace, CONTROLLER_LEASE, seconds=lease_seconds, notice={VERSION_ANNOTATION: VERSION}
            )
            manager = Manager(client, settings, metrics, Grace(deadline_grace_seconds, lambda: election.calm_seconds))
            health = metrics.served_by(health_app(lambda: election.contacted.is_set() and not manager.is_starting))
            async with (
                serving(health, address, health_port),
                running(election.run(manager.lead), replace_silent_connections(client)),
            ):
                await stopping.wait()

    run_service("controller", serve, log_level.number)


def main(arguments: list[str]) -> None:
    flags.run_command("controller", controller, arguments)
