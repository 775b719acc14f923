"""What the Pod affinity of a Packed fleet costs: whole matches on it, beside a Distributed fleet, which has none."""

from benchmarks.harness.matches.turn import MatchTurn
from benchmarks.harness.model import Agones, Benchmark, Figure
from benchmarks.harness.turns import middle, take_turns

_FIGURES = {"rate": ("Whole matches", "per s"), "cpu kube-scheduler": ("CPU each: the scheduler", "ms")}


async def measure(agones: Agones | None, servers: int, callers: int, seconds: int, rounds: int) -> list[Figure]:
    turns = {
        name: MatchTurn(servers, callers, seconds, packed=name == "Packed").in_new_sandbox
        for name in ("Packed", "Distributed")
    }
    results = await take_turns(turns, rounds)
    return [
        Figure(title, unit, middle(results["Packed"], key), middle(results["Distributed"], key))
        for key, (title, unit) in _FIGURES.items()
    ]


BENCHMARK = Benchmark(
    summary="whole matches on a Packed fleet, beside a Distributed one",
    baseline="Distributed",
    sandbox=None,
    sizes={"servers": 200, "callers": 20, "seconds": 20, "rounds": 2},
    measure=measure,
)
