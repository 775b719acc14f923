"""Compares Muster with Agones. They take turns, each time in a new sandbox of the same kind."""

from collections.abc import Iterator
from dataclasses import asdict

from benchmarks.harness.model import Agones, Benchmark, BenchmarkError, Figure, never
from benchmarks.harness.trial import Trial
from benchmarks.harness.turns import MUSTER, Result, Turn, in_new_sandbox, middle, take_turns, total
from muster.kube import ApiError, ConfigError


def _contestants(agones: Agones, servers: int, clients: int) -> dict[str, Turn]:
    def in_sandbox(programs: str = "", *, tuned: bool = False) -> Turn:
        return lambda number: in_new_sandbox(
            Trial.__module__,
            asdict(Trial(servers, clients, bool(number % 2), programs, tuned)),
            ["--no-install"] if programs else [],
            isolated=bool(programs),
        )

    if (kubeconfig := agones.kubeconfig) and (url := agones.url):
        return {MUSTER: in_sandbox(), "running": lambda _: Trial(servers, clients).on_cluster(kubeconfig, url)}
    programs = str(agones.programs)
    return {MUSTER: in_sandbox(), "default": in_sandbox(programs), "tuned": in_sandbox(programs, tuned=True)}


async def measure(agones: Agones, servers: int, clients: int, rounds: int) -> list[Figure]:
    try:
        results = await take_turns(_contestants(agones, servers, clients), rounds)
    except (ApiError, ConfigError) as error:
        raise BenchmarkError(f"Agones' cluster: {error}") from error
    ours = results.pop(MUSTER)
    return list(comparison(ours, results, servers))


def comparison(ours: list[Result], theirs: dict[str, list[Result]], servers: int) -> Iterator[Figure]:
    """Compare Muster with each of Agones' configurations, so that a target also holds against the best one."""

    def line(title: str, unit: str, key: str, least: float | None = None, most: float | None = None) -> list[Figure]:
        return [
            Figure(f"{title} ({name})", unit, middle(ours, key), middle(results, key), least, most)
            for name, results in theirs.items()
            if key in results[0]
        ]

    yield from line("Allocations", "per s", "rate", least=2.5)
    yield Figure("Allocations (bare)", "per s", middle(ours, "rate"), middle(ours, "bare rate"), at_least=0.85)
    yield from line("p99", "ms", "p99", most=0.5)
    yield from line("A lone request, p50", "ms", "lone", most=1)
    yield Figure("A lone request, p50 (bare)", "ms", middle(ours, "lone"), middle(ours, "bare lone"), at_most=1.3)
    yield from line(f"0 to {servers:,} Ready", "s", "start", most=round(1 / 3.5, 3))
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
    needs_agones=True,
)
