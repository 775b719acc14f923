"""Compares Muster with Agones. They take turns, each time in a new sandbox of the same kind."""

import asyncio
import json
import sys
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import asdict, replace
from statistics import median
from typing import TypeAlias

from benchmarks.harness.model import Agones, Benchmark, BenchmarkError, Figure, never
from benchmarks.harness.trial import Trial
from benchmarks.harness.upstream import ISOLATED
from muster.kube import ApiError, ConfigError

_Results: TypeAlias = list[dict[str, float]]
_Turn: TypeAlias = Callable[[Trial], Awaitable[dict[str, float]]]

_MUSTER = "Muster"


async def _in_new_sandbox(trial: Trial) -> dict[str, float]:
    with tempfile.NamedTemporaryFile() as output:
        sandbox = [sys.executable, "-m", "muster", "sandbox", "run"]
        if trial.programs:
            sandbox = [*ISOLATED, *sandbox, "--no-install"]
        inside = [sys.executable, "-m", "benchmarks.harness.trial", json.dumps(asdict(trial)), output.name]
        if await (await asyncio.create_subprocess_exec(*sandbox, "--", *inside)).wait():
            raise BenchmarkError("a turn did not finish; set MUSTER_SANDBOX_LOGS to keep its logs")
        figures: dict[str, float] = json.load(output)
        return figures


def _contestants(agones: Agones) -> dict[str, _Turn]:
    if (kubeconfig := agones.kubeconfig) and (url := agones.url):
        return {_MUSTER: _in_new_sandbox, "running": lambda trial: trial.on_cluster(kubeconfig, url)}
    programs = str(agones.programs)
    return {
        _MUSTER: _in_new_sandbox,
        "default": lambda trial: _in_new_sandbox(replace(trial, programs=programs)),
        "tuned": lambda trial: _in_new_sandbox(replace(trial, programs=programs, tuned=True)),
    }


async def measure(agones: Agones, servers: int, clients: int, rounds: int) -> list[Figure]:
    turns = _contestants(agones)
    results: dict[str, _Results] = {name: [] for name in turns}
    names = list(turns)
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            print(f"Round {number + 1}: {name if name == _MUSTER else f'Agones, {name}'}", flush=True)
            try:
                results[name].append(await turns[name](Trial(servers, clients, bare_first=bool(number % 2))))
            except (ApiError, ConfigError) as error:
                raise BenchmarkError(f"Agones' cluster: {error}") from error
    ours = results.pop(_MUSTER)
    return list(comparison(ours, results, servers))


def comparison(ours: _Results, theirs: dict[str, _Results], servers: int) -> Iterator[Figure]:
    """Compare Muster with each of Agones' configurations, so that a target also holds against the best one."""

    def middle(results: _Results, key: str) -> float:
        return median(result[key] for result in results)

    def total(results: _Results, *keys: str) -> int:
        return int(sum(result[key] for result in results for key in keys))

    def line(title: str, unit: str, key: str, least: float | None = None, most: float | None = None) -> list[Figure]:
        return [
            Figure(f"{title} ({name})", unit, middle(ours, key), middle(results, key), least, most)
            for name, results in theirs.items()
            if key in results[0]
        ]

    yield from line("Allocations", "per s", "rate", least=2)
    yield Figure("Allocations (bare)", "per s", middle(ours, "rate"), middle(ours, "bare rate"), at_least=0.8)
    yield from line("p99", "ms", "p99", most=0.5)
    yield from line("A lone request, p50", "ms", "lone", most=1)
    yield Figure("A lone request, p50 (bare)", "ms", middle(ours, "lone"), middle(ours, "bare lone"), at_most=1.5)
    yield from line(f"0 to {servers:,} Ready", "s", "start", most=0.5)
    for service in ("controller", "allocator"):
        yield from line(f"RSS: {service}", "MiB", f"rss {service}-1", most=1)
    for process, key in (
        ("API server", "kube-apiserver"),
        ("allocator", "allocator-1"),
        ("controller", "controller-1"),
    ):
        yield from line(f"CPU each: {process}", "ms", f"cpu {key}")
    for process, key in (("API server", "kube-apiserver"), ("controller", "controller-1")):
        yield from line(f"CPU to Ready: {process}", "s", f"start cpu {key}")
    yield never("Failed requests", total(ours, "failed", "bare failed"))
    yield never("Replies repeated or unlike the cluster", total(ours, "wrong", "bare wrong"))
    for name, results in theirs.items():
        yield Figure(f"Agones' failed requests ({name})", "", total(results, "failed"))


BENCHMARK = Benchmark(
    summary="Muster beside Agones, and beside bare conditional patches",
    baseline="Other",
    sandbox=None,
    sizes={"servers": 1000, "clients": 50, "rounds": 3},
    measure=measure,
)
