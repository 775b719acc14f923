"""`muster check-game`."""

import math
import os
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated, BinaryIO, NoReturn

import typer
from typer import Argument, Option

from ansible_collections.muster.agones.plugins.module_utils._rules import fields
from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError, MusterError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube import syntax
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable
from muster.check_game.manifest import default_server, read_server
from muster.check_game.output import Output
from muster.check_game.plan import Check, Plan
from muster.check_game.pod import game_of
from muster.check_game.processes import StoppedError, StopSignals
from muster.check_game.report import Report, as_junit, as_text
from muster.check_game.rig import CannotStartError, Rig
from muster.check_game.trials import run_trials
from muster.sandbox.errors import SandboxError

_FAILED = 1
_BAD_INPUT = 2
_NOT_FOUND = 127
_PLAYED_MATCH_SECONDS = 120
_EMPTY_MATCH_SECONDS = 5

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _positive(seconds: float | None) -> float | None:
    if seconds is not None and not 0 < seconds < math.inf:
        raise typer.BadParameter("must be a number of seconds above 0")
    return seconds


def _seconds(description: str) -> object:
    return Option(metavar="SECONDS", callback=_positive, help=description)


@app.command(context_settings={"allow_interspersed_args": False})
def check_game(
    command: Annotated[list[str] | None, Argument(metavar="-- COMMAND", help="The game, with its arguments.")] = None,
    manifest: Annotated[Path | None, Option(metavar="FILE", help="The game's Fleet or GameServer.")] = None,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Which one, if the file holds several.")] = None,
    play: Annotated[
        str | None,
        Option(
            metavar="SCRIPT",
            help="A shell command that plays a match to its end, at MUSTER_GAME_ADDRESS and MUSTER_GAME_PORT.",
        ),
    ] = None,
    label: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="A label that the allocation sets.")] = None,
    annotation: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="An annotation that it sets.")] = None,
    self_allocating: Annotated[bool, Option("--self-allocating", help="Leave it to the game to allocate.")] = False,
    fixed_ports: Annotated[
        bool, Option("--fixed-ports", help="Serve the SDK on 9357 and 9358, or the manifest's ports, not on free ones.")
    ] = False,
    player_tracking: Annotated[bool, Option("--player-tracking", help="Serve the alpha player methods.")] = False,
    skip: Annotated[
        list[Check] | None, Option(metavar="CHECK", help=f"A check to leave out: {', '.join(Check)}.")
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Also fail if a check could not be observed.")] = False,
    ready_timeout: Annotated[float, _seconds("How long the game may take to call Ready.")] = 120,
    timeout: Annotated[float, _seconds("How long to wait for its reaction to each step.")] = 30,
    match_timeout: Annotated[
        float | None,
        _seconds(
            f"How long a match may take. [default: {_PLAYED_MATCH_SECONDS}; without --play, {_EMPTY_MATCH_SECONDS}]"
        ),
    ] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write a JUnit report.")] = None,
    log: Annotated[Path | None, Option(metavar="FILE", help="Write all of the game's output.")] = None,
) -> None:
    """Run COMMAND, a game server, beside the real sidecar, and report how it uses the SDK. It needs no cluster.

    Without COMMAND, the manifest's command and args are run.
    """
    signals = StopSignals()
    try:
        if name is not None and manifest is None:
            raise InvalidError("--name", "needs --manifest")
        if play is not None and not play.strip():
            raise InvalidError("--play", "is empty; give a shell command")
        server = read_server(manifest, name, _say) if manifest else default_server()
        game = game_of(server, command or [], os.environ, _say, fixed_ports=fixed_ports)
        plan = Plan(
            replace(game, pings=None) if Check.HEALTH in (skip or ()) else game,
            ready_timeout,
            timeout,
            match_timeout or (_PLAYED_MATCH_SECONDS if play else _EMPTY_MATCH_SECONDS),
            {
                "labels": _pairs(label, "--label", syntax.check_labels),
                "annotations": _pairs(annotation, "--annotation", syntax.check_annotations),
            },
            play,
            frozenset(skip or ()),
            self_allocating,
            player_tracking,
        )
        report = _run(plan, signals, junit, log, strict=strict)
    except CannotStartError as error:
        _stop(error, _NOT_FOUND)
    except (InvalidError, MusterError, SandboxError, OSError) as error:
        _stop(error, _BAD_INPUT)
    except StoppedError as error:
        _stop(error, 128 + error.number)
    raise typer.Exit(_FAILED if report.has_failed else 0)


def _run(plan: Plan, signals: StopSignals, junit: Path | None, log: Path | None, *, strict: bool) -> Report:
    if not shutil.which(plan.game.argv[0], path=plan.game.environment.get("PATH")):
        raise CannotStartError(f"COMMAND: {plan.game.argv[0]!r} is not an executable file or on PATH.")
    began = time.monotonic()
    # Both are opened first, so that a bad path costs no run, and an earlier report cannot pass for this one.
    with (
        _created(junit, "--junit") if junit else nullcontext() as junit_file,
        _created(log, "--log") if log else nullcontext() as log_file,
    ):
        output = Output(log_file)
        findings, journals = run_trials(plan, lambda: Rig(plan, output, signals))
        report = Report(findings, journals, output.lines(), time.monotonic() - began, strict)
        if junit_file:
            junit_file.write(as_junit(report))
    encoding = sys.stdout.encoding
    print(f"\n{as_text(report)}".encode(encoding, "backslashreplace").decode(encoding))
    return report


def _created(path: Path, option: str) -> BinaryIO:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("wb", buffering=0)
    except OSError as error:
        raise InvalidError(option, f"cannot write {path}: {error.strerror}") from None


def _pairs(given: list[str] | None, option: str, check: Callable[[dict[str, str], str], object]) -> dict[str, str]:
    pairs = {}
    for pair in given or ():
        key, equals, value = pair.partition("=")
        if not equals:
            raise InvalidError(option, f"write {fields.shown(pair)} as KEY=VALUE")
        pairs[key] = fields.as_text(value, option)
    check(pairs, option)
    return pairs


def _say(message: object) -> None:
    print(printable(f"muster check-game: {message}"), file=sys.stderr, flush=True)


def _stop(cause: Exception, code: int) -> NoReturn:
    _say(cause)
    raise typer.Exit(code)


def main(arguments: list[str]) -> None:
    app(arguments, prog_name="muster check-game")
