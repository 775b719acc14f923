"""`muster status`."""

import sys
import time
from collections import deque
from collections.abc import Iterator
from typing import Annotated

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text
from typer import Option

from ansible_collections.muster.agones.plugins.module_utils._kube.client import Client
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError, MusterError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import TemporaryError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEETS,
    GAMESERVER_SETS,
    GAMESERVERS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.syntax import check_namespace
from muster.service.flags import run_command
from muster.status.board import board, totals_of

_RATE_READINGS = 5


def _boards(client: Client, namespace: str | None, interval: float, *, watch: bool) -> Iterator[RenderableType]:
    earlier = deque([totals_of(client.list(FLEETS, namespace), time.monotonic())], _RATE_READINGS)
    while True:
        time.sleep(interval)
        try:
            fleets = client.list(FLEETS, namespace)
            now = totals_of(fleets, time.monotonic())
            sets, servers = client.list(GAMESERVER_SETS, namespace), client.list(GAMESERVERS, namespace)
        except TemporaryError as error:
            if not watch:
                raise
            yield Text(printable(str(error)), "red")
        else:
            yield board(fleets, sets, servers, earlier[0], now)
            earlier.append(now)


def status(
    watch: Annotated[bool, Option("--watch", "-w", help="Keep it current until Ctrl-C.")] = False,
    namespace: Annotated[str | None, Option("--namespace", "-n", help="By default, all.")] = None,
    interval: Annotated[float, Option(min=0.1, max=3600, help="Seconds between readings; a rate takes two.")] = 2,
    kubeconfig: Annotated[str | None, Option(help="By default as for kubectl.")] = None,
    context: Annotated[str | None, Option(help="By default the current one.")] = None,
) -> None:
    """Show each fleet's servers by state, its allocation rate and its rollout."""
    console = Console()
    try:
        client = Client({"kubeconfig": kubeconfig, "context": context, "request_retries": 1})
        boards = _boards(client, None if namespace is None else check_namespace(namespace), interval, watch=watch)
        if watch and console.is_terminal:
            with Live(Group("Reading..."), console=console, auto_refresh=False) as live:
                for each in boards:
                    live.update(each, refresh=True)
        for each in boards:
            console.print(each)
            if not watch:
                return
    except (InvalidError, MusterError) as error:
        sys.exit(printable(f"muster status: {error}"))
    except KeyboardInterrupt:
        return


def main(arguments: list[str]) -> None:
    run_command("status", status, arguments)
