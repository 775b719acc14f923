"""Whole matches a second, where each match gets a new server: Muster beside tuned Agones and beside bare Pods."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.harness.matches.turn import MatchTurn
from benchmarks.harness.model import Agones, Benchmark, BenchmarkError, Figure, never
from benchmarks.harness.turns import MUSTER, Result, Turn, middle, take_turns, total

_AGONES, _BARE, _MIXED = "Agones tuned", "bare Pods", "Muster with Agones' sidecar"
# Rarer calls, such as a Lease's renewals, do not grow with the matches.
_FEWEST_CALLS = 0.05


async def compare(ours: MatchTurn, agones: Agones | None, rounds: int, target: float | None) -> list[Figure]:
    turns: dict[str, Turn] = {MUSTER: ours.in_new_sandbox}
    if agones:
        if not agones.programs:
            raise BenchmarkError("it ends thousands of matches, so it uses no running cluster; give --agones-programs")
        turns[_AGONES] = replace(ours, programs=str(agones.programs)).in_new_sandbox
        if ours.real_sidecars:
            turns[_MIXED] = replace(ours, programs=str(agones.programs), only_their_sidecar=True).in_new_sandbox
    if not ours.real_sidecars:
        turns[_BARE] = replace(ours, bare=True).in_new_sandbox
    return list(comparison(await take_turns(turns, rounds), target))


def comparison(results: dict[str, list[Result]], target: float | None) -> Iterator[Figure]:
    ours, theirs = results[MUSTER], results.get(_AGONES)

    def beside_agones(title: str, unit: str, key: str, at_least: float | None = None) -> Figure:
        return Figure(title, unit, middle(ours, key), middle(theirs, key) if theirs else None, at_least)

    def keys(prefix: str) -> list[str]:
        return sorted({key for result in [*ours, *(theirs or ())] for key in result if key.startswith(prefix)})

    yield beside_agones("Whole matches", "per s", "rate", target if theirs else None)
    for name, pick in (("slowest", min), ("fastest", max)):
        mine, other = (pick(result["rate"] for result in side) if side else None for side in (ours, theirs))
        yield Figure(f"Whole matches, {name} round", "per s", mine or 0, other)
    if bare := results.get(_BARE):
        yield Figure("Whole matches (bare Pods)", "per s", middle(ours, "rate"), middle(bare, "rate"))
        yield never("Failed bare Pods", total(bare, "failed"))
    if theirs and (mixed := results.get(_MIXED)):
        yield Figure(f"Whole matches ({_MIXED})", "per s", middle(mixed, "rate"), middle(theirs, "rate"))
        yield Figure(f"CPU each: nodes ({_MIXED})", "ms", middle(mixed, "cpu nodes"), middle(theirs, "cpu nodes"))
        yield never(f"Failed or repeated matches ({_MIXED})", total(mixed, "failed", "repeats"))
    yield never("Failed matches", total(ours, "failed"))
    yield never("Servers given twice", total(ours, "repeats"))
    if theirs:
        yield Figure("Agones' failed matches", "", total(theirs, "failed"))
    for key in keys("cpu "):
        yield beside_agones(f"CPU each: {key.removeprefix('cpu ')}", "ms", key)
    for key in keys("calls "):
        figure = beside_agones(f"Calls each: {key.removeprefix('calls ')}", "", key)
        if max(figure.value, figure.baseline or 0) >= _FEWEST_CALLS:
            yield figure


async def measure(agones: Agones | None, servers: int, callers: int, seconds: int, rounds: int) -> list[Figure]:
    return await compare(MatchTurn(servers, callers, seconds), agones, rounds, target=4)


BENCHMARK = Benchmark(
    summary="whole matches a second, beside bare Pods and, if its programs are given, tuned Agones",
    baseline="Other",
    sandbox=None,
    sizes={"servers": 200, "callers": 20, "seconds": 60, "rounds": 3},
    measure=measure,
)
