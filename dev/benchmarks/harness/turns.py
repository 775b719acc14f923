"""Contestants that take turns, each turn in a new sandbox."""

import asyncio
import json
import sys
import tempfile
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any, TypeAlias

import uvloop

from benchmarks.harness.model import BenchmarkError
from benchmarks.harness.upstream import ISOLATED

Result: TypeAlias = dict[str, float]
Turn: TypeAlias = Callable[[int], Awaitable[Result]]
"""It is called with the number of the round."""

MUSTER = "Muster"


async def take_turns(turns: Mapping[str, Turn], rounds: int) -> dict[str, list[Result]]:
    """Each round begins with another contestant."""
    results: dict[str, list[Result]] = {name: [] for name in turns}
    names = list(turns)
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            print(f"Round {number + 1}: {name}", flush=True)
            results[name].append(await turns[name](number))
    return results


def middle(results: Sequence[Result], key: str) -> float:
    return median(result.get(key, 0) for result in results)


def total(results: Sequence[Result], *keys: str) -> int:
    return int(sum(result[key] for result in results for key in keys))


async def in_new_sandbox(
    module: str, settings: Mapping[str, object], options: Sequence[str] = (), *, isolated: bool = False
) -> Result:
    """Run a module that calls `play_turn`. `options` are those of `muster sandbox run`."""
    with tempfile.NamedTemporaryFile() as output:
        sandbox = [*(ISOLATED if isolated else ()), sys.executable, "-m", "muster", "sandbox", "run", *options]
        inside = [sys.executable, "-m", module, json.dumps(settings), output.name]
        if await (await asyncio.create_subprocess_exec(*sandbox, "--", *inside)).wait():
            raise BenchmarkError("a turn did not finish; set MUSTER_SANDBOX_LOGS to keep its logs")
        figures: Result = json.load(output)
        return figures


def play_turn(play: Callable[[dict[str, Any]], Coroutine[Any, Any, Result]]) -> None:
    settings, output = sys.argv[1:]
    try:
        Path(output).write_text(json.dumps(uvloop.run(play(json.loads(settings)))))
    except BenchmarkError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
