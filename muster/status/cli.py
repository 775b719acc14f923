"""`muster status`."""

import json
import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Annotated

from rich.console import Console
from rich.live import Live
from rich.text import Text
from typer import Option

from ansible_collections.muster.agones.plugins.module_utils._kube.client import Client
from ansible_collections.muster.agones.plugins.module_utils._rules.diagnosis.findings import (
    diagnose_rights,
    errors_first,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError, MusterError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.api_errors import TemporaryError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEETS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.syntax import check_name, check_namespace
from ansible_collections.muster.agones.plugins.module_utils._tasks.diagnosis.checkup import check_up
from ansible_collections.muster.agones.plugins.module_utils._tasks.diagnosis.survey import Surveyor
from muster.service.flags import run_command
from muster.status.board import board
from muster.status.reading import Reading, rows_of, totals_of

_RATE_READINGS = 5


def _readings(
    client: Client, namespace: str | None, fleet: str | None, interval: float, *, watch: bool
) -> Iterator[Reading | TemporaryError]:
    surveyor = Surveyor(client, is_frugal=True)
    began = time.monotonic()
    earlier = deque([totals_of(client.list(FLEETS, namespace), began)], _RATE_READINGS)
    while True:
        time.sleep(interval)
        began = time.monotonic()
        surveyor.unread.clear()
        try:
            checkup = check_up(client, surveyor, namespace, fleet)
        except TemporaryError as error:
            if not watch:
                raise
            yield error
        else:
            now = totals_of((each for survey in checkup.surveys for each in survey.fleets), began)
            rows = [row for survey in checkup.surveys for row in rows_of(survey, earlier[0], now)]
            yield Reading(rows, errors_first([*checkup.findings, *diagnose_rights(surveyor.unread)]))
            earlier.append(now)


def _print_json(readings: Iterable[Reading | TemporaryError]) -> None:
    for each in readings:
        if isinstance(each, Reading):
            # The output is ASCII, so it holds nothing that a terminal would obey.
            print(json.dumps(each.as_json(time.time())), flush=True)
        else:
            print(printable(f"muster status: {each}"), file=sys.stderr)


def _print_boards(readings: Iterable[Reading | TemporaryError], *, watch: bool) -> None:
    console = Console()
    boards = (
        board(each, console.width) if isinstance(each, Reading) else Text(printable(str(each)), "red")
        for each in readings
    )
    if watch and console.is_terminal:
        with Live(Text("Reading..."), console=console, auto_refresh=False) as live:
            for each in boards:
                live.update(each, refresh=True)
    for each in boards:
        console.print(each)


def status(
    watch: Annotated[bool, Option("--watch", "-w", help="Keep it current until Ctrl-C.")] = False,
    namespace: Annotated[str | None, Option("--namespace", "-n", help="By default, all.")] = None,
    fleet: Annotated[str | None, Option(help="Only the fleets of this name.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print each reading as one line of JSON.")] = False,
    interval: Annotated[float, Option(min=0.1, max=3600, help="Seconds between readings; a rate takes two.")] = 2,
    kubeconfig: Annotated[str | None, Option(help="By default as for kubectl.")] = None,
    context: Annotated[str | None, Option(help="By default the current one.")] = None,
) -> None:
    """Show each fleet's servers, allocation rate and rollout, and what stops a player from getting a server."""
    try:
        namespace = None if namespace is None else check_namespace(namespace)
        fleet = None if fleet is None else check_name(fleet, "--fleet")
        client = Client({"kubeconfig": kubeconfig, "context": context, "request_retries": 1})
        readings = islice(_readings(client, namespace, fleet, interval, watch=watch), None if watch else 1)
        if as_json:
            _print_json(readings)
        else:
            _print_boards(readings, watch=watch)
    except (InvalidError, MusterError) as error:
        sys.exit(printable(f"muster status: {error}"))
    except KeyboardInterrupt:
        return


def main(arguments: list[str]) -> None:
    run_command("status", status, arguments)
