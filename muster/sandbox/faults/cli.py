"""The `muster sandbox fault` command."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import Annotated

import typer

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable
from muster.sandbox.errors import shell_code
from muster.sandbox.faults.client import FaultClient
from muster.sandbox.faults.request import LONGEST_DELAY_SECONDS, MOST_REPLIES, Kind, Request
from muster.sandbox.flags import Dir, folder_at, require_program

_NO_EFFECT = 3
_DEFAULT_SECONDS = 10
_LONGEST_SECONDS = 86400
_SERVERS = ("namespace", "fleet")
_OPTIONS = {
    Kind.NODE_DIES: (*_SERVERS, "node"),
    Kind.NODE_DRAINED: (*_SERVERS, "node"),
    Kind.GAME_CRASHES: (*_SERVERS, "server"),
    Kind.ALLOCATOR_KILLED: (),
    Kind.REPLY_LOST: ("replies",),
    Kind.API_SLOW: ("delay",),
}


def fault(
    kind: Annotated[Kind, typer.Argument(metavar="KIND", help=", ".join(Kind))],
    command: Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]")] = None,
    seconds: Annotated[
        float | None, typer.Option(help=f"How long it lasts without a COMMAND [default: {_DEFAULT_SECONDS}]")
    ] = None,
    namespace: Annotated[str | None, typer.Option(help="Choose the node or game by this namespace's servers.")] = None,
    fleet: Annotated[str | None, typer.Option(help="Choose the node or game by this fleet's servers.")] = None,
    node: Annotated[str | None, typer.Option(help="The node [default: the one with the most matches]")] = None,
    server: Annotated[str | None, typer.Option(help="The server whose game crashes [default: one in a match]")] = None,
    replies: Annotated[int | None, typer.Option(min=1, max=MOST_REPLIES, help="How many to lose [default: 1]")] = None,
    delay: Annotated[
        float | None, typer.Option(min=0.001, max=LONGEST_DELAY_SECONDS, help="Seconds added to a call [default: 2]")
    ] = None,
    path: Dir = None,
) -> None:
    """Cause a fault in a running sandbox while COMMAND runs, or for some seconds, and then heal it."""
    options = {"namespace": namespace, "fleet": fleet, "node": node, "server": server}
    given = {
        name: value for name, value in {**options, "replies": replies, "delay": delay}.items() if value is not None
    }
    for name in given.keys() - _OPTIONS[kind]:
        raise typer.BadParameter(f"it has no meaning for {kind}.", param_hint=f"--{name}")
    if seconds is not None and (command or not 0 <= seconds <= _LONGEST_SECONDS):
        raise typer.BadParameter(f"give 0 to {_LONGEST_SECONDS}, or a COMMAND in its place.", param_hint="--seconds")
    if command:
        require_program(command[0])

    folder, code = folder_at(path), 0
    with FaultClient(folder).begin(Request(kind, **given)) as caused:  # type: ignore[arg-type]
        _say("Fault", caused.description)
        if command:
            code = _run(command, folder.environment(folder.require(), os.environ))
        elif kind != Kind.GAME_CRASHES:
            time.sleep(_DEFAULT_SECONDS if seconds is None else seconds)
    outcome = caused.heal()
    if kind != Kind.GAME_CRASHES:
        _say("Healed" if outcome.had_effect else "The fault had no effect", outcome.description)
    raise typer.Exit(shell_code(code) or (0 if outcome.had_effect else _NO_EFFECT))


def _run(command: list[str], environment: dict[str, str]) -> int:
    """The command gets our SIGTERM and SIGHUP, and a terminal sends it SIGINT itself."""
    received: list[int] = []
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _frame: received.append(number))
    with subprocess.Popen(command, env=environment) as child:
        while True:
            with suppress(subprocess.TimeoutExpired):
                return child.wait(0.1)
            if received:
                child.send_signal(received.pop())


def _say(heading: str, text: str) -> None:
    """The standard output is left to the command."""
    print(printable(f"{heading}: {text}"), file=sys.stderr, flush=True)
