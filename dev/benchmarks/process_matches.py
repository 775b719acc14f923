"""Whole matches a second on process nodes, where each server starts a real sidecar."""

from benchmarks.harness.matches.turn import MatchTurn
from benchmarks.harness.model import Agones, Benchmark, Figure
from benchmarks.matches import compare


async def measure(agones: Agones | None, servers: int, callers: int, seconds: int, rounds: int) -> list[Figure]:
    return await compare(MatchTurn(servers, callers, seconds, real_sidecars=True), agones, rounds, target=1)


BENCHMARK = Benchmark(
    summary="whole matches a second with real sidecars and, if its programs are given, tuned Agones with its own",
    baseline="Agones",
    sandbox=None,
    sizes={"servers": 30, "callers": 20, "seconds": 30, "rounds": 3},
    measure=measure,
)
