"""Allocates from a new sandbox while its parts fail, checks Muster's promises, and writes a JSON report."""

import json
import shutil
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from chaos.audit import report
from chaos.audit.checks import Verdict
from chaos.audit.evidence import Evidence
from chaos.faults.schedule import Kind, Options
from chaos.faults.wiring import ALLOCATORS
from chaos.scene.fleets import NODES, PORT_RANGES

_EXIT_CODES = {Verdict.PASSED: 0, Verdict.FAILED: 1, Verdict.INCONCLUSIVE: 3}

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command(help=__doc__)
def main(
    seed: Annotated[int, typer.Option(min=0, help="Decides the faults, the fleet's changes and the requests.")] = 1,
    allocations: Annotated[int, typer.Option(min=1, max=1_000_000, help="At least this many are made.")] = 50_000,
    rounds: Annotated[int, typer.Option(min=1, max=100, help="How often each kind of fault comes.")] = 4,
    max_seconds: Annotated[int, typer.Option(min=1, max=86_400, help="A longer load is inconclusive.")] = 1800,
    reports: Annotated[Path, typer.Option(file_okay=False, help="For the report and the logs.")] = Path("reports"),
    only: Annotated[list[Kind] | None, typer.Option(metavar="KIND", help="Cause just this fault. Repeatable.")] = None,
    python: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Test the Muster that this Python has.")
    ] = None,
) -> None:
    options = Options(seed, allocations, rounds, max_seconds, only or (), str(python.absolute()) if python else "")
    path, began = reports / report.REPORT, time.monotonic()
    # An older run's verdict must not pass for this one's.
    path.unlink(missing_ok=True)
    shutil.rmtree(reports / report.LOGS, ignore_errors=True)
    code = _run_in_sandbox(options, reports)
    if not path.exists():
        doubt = f"the run broke off with exit code {code}; see its output above"
        report.write(reports, options, Evidence(doubts=[doubt]), time.monotonic() - began)
    outcome = json.loads(path.read_text())
    print(f"{report.summary(outcome)}\nWritten to {path}")
    raise typer.Exit(_EXIT_CODES[outcome["verdict"]])


def _run_in_sandbox(options: Options, reports: Path) -> int:
    sandbox = [
        *(options.python or sys.executable, "-P", "-m", "muster", "sandbox", "run"),
        *(f"--allocators={ALLOCATORS}", f"--node-count={NODES}", f"--logs={reports / report.LOGS}"),
        f"--extra-vars={json.dumps({'control_plane_port_ranges': PORT_RANGES})}",
    ]
    inside = [sys.executable, "-m", "chaos.run", json.dumps(asdict(options)), str(reports)]
    return subprocess.run([*sandbox, "--", *inside], check=False).returncode


if __name__ == "__main__":
    app(prog_name="python -m chaos")
