"""Runs benchmarks, each in a new sandbox, prints their figures and writes them as JSON."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer
import uvloop
from rich.console import Console

from benchmarks.harness import model, results
from benchmarks.harness.model import Agones, Benchmark, BenchmarkError, Figure
from benchmarks.harness.upstream import AGONES_FILES

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command(help=__doc__)
def main(
    names: Annotated[list[str] | None, typer.Argument(help=f"Default: all of {', '.join(model.names())}.")] = None,
    size: Annotated[list[str] | None, typer.Option(metavar="NAME=N", help="Change a size, such as servers.")] = None,
    reports: Annotated[Path, typer.Option(file_okay=False, help="The folder for the JSON files.")] = Path("reports"),
    agones_programs: Annotated[
        Path | None, typer.Option(exists=True, file_okay=False, help="A folder with Agones' programs and install.yaml.")
    ] = None,
    agones_kubeconfig: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Or a cluster that already runs Agones.")
    ] = None,
    agones_url: Annotated[str | None, typer.Option(help="That cluster's allocator, over plain HTTP.")] = None,
) -> None:
    agones = _agones(agones_programs, agones_kubeconfig, agones_url)
    chosen = _choose(names or [name for name in model.names() if agones or not model.load(name).needs_agones])
    if not agones and any(benchmark.needs_agones for benchmark in chosen.values()):
        raise typer.BadParameter("to compare with Agones, give --agones-programs, or --agones-kubeconfig and its URL")
    overrides = _sizes(size or [], {key for benchmark in chosen.values() for key in benchmark.sizes})
    reports.mkdir(parents=True, exist_ok=True)
    console, faulty = Console(highlight=False), False
    for name, benchmark in chosen.items():
        sizes = {key: overrides.get(key, default) for key, default in benchmark.sizes.items()}
        console.print(f"[bold]{name}[/]: {benchmark.summary}")
        path = reports / f"bench-{name}.json"
        # An older run's figures must not pass for this one's.
        path.unlink(missing_ok=True)
        if (figures := _measure(name, benchmark, sizes, agones)) is None:
            console.print(f"[bold red]{name} did not finish.")
            faulty = True
            continue
        title = f"\n{name}: " + ", ".join(f"{key}={value}" for key, value in sizes.items())
        console.print(results.table(title, benchmark, figures))
        path.write_text(json.dumps(results.document(name, benchmark, sizes, figures), indent=2) + "\n")
        console.print(f"Written to {path}\n", markup=False)
        faulty |= any(figure.required and not figure.met for figure in figures)
    raise typer.Exit(int(faulty))


def _agones(programs: Path | None, kubeconfig: Path | None, url: str | None) -> Agones | None:
    if programs and (kubeconfig or url):
        raise typer.BadParameter("give either --agones-programs or a running cluster, not both")
    if bool(kubeconfig) != bool(url):
        raise typer.BadParameter("a running cluster needs both --agones-kubeconfig and --agones-url")
    if programs and (missing := [name for name in AGONES_FILES if not (programs / name).is_file()]):
        raise typer.BadParameter(f"{programs} lacks {', '.join(missing)}", param_hint="--agones-programs")
    if programs and os.geteuid():
        raise typer.BadParameter("it needs root, to give Agones a network of its own", param_hint="--agones-programs")
    return Agones(programs and programs.resolve(), kubeconfig, url) if programs or kubeconfig else None


def _choose(names: list[str]) -> dict[str, Benchmark]:
    if unknown := set(names) - set(model.names()):
        raise typer.BadParameter(f"no benchmark is named {min(unknown)!r}; choose from {', '.join(model.names())}")
    return {name: model.load(name) for name in names}


def _sizes(texts: list[str], known: set[str]) -> dict[str, int]:
    sizes = {}
    for text in texts:
        key, _, number = text.partition("=")
        if key not in known or not number.isdecimal() or int(number) < 1:
            advice = f"write NAME=N, with N above 0 and NAME one of {', '.join(sorted(known))}"
            raise typer.BadParameter(f"{text!r}: {advice}", param_hint="--size")
        sizes[key] = int(number)
    return sizes


def _measure(name: str, benchmark: Benchmark, sizes: dict[str, int], agones: Agones | None) -> list[Figure] | None:
    if benchmark.sandbox is None:
        try:
            return uvloop.run(benchmark.measure(agones=agones, **sizes))
        except BenchmarkError as error:
            print(f"{name}: {error}", file=sys.stderr)
            return None
    with tempfile.NamedTemporaryFile() as output:
        inside = [sys.executable, "-m", "benchmarks.harness.inside", name, json.dumps(sizes), output.name]
        sandbox = [sys.executable, "-m", "muster", "sandbox", "run", *benchmark.sandbox]
        if subprocess.run([*sandbox, "--", *inside], check=False).returncode:
            return None
        return [Figure(**figure) for figure in json.load(output)]


if __name__ == "__main__":
    app(prog_name="python -m benchmarks")
