"""What choosing a server costs among many and among few. Only the rules run: no request is sent."""

import random
import time
from statistics import median

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.choosing.candidates import Candidates
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request import Request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import parse_request
from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.write import allocated
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, key_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.shapes import CounterOrList, GameServer
from ansible_collections.muster.agones.plugins.module_utils._rules.names import FLEET_LABEL
from benchmarks.harness.model import Benchmark, BenchmarkError, Figure

_PER_NODE = 50
_ARENA = {"matchLabels": {FLEET_LABEL: "arena"}}
_REQUESTS: dict[str, Json] = {
    "Packed": {"selectors": [_ARENA]},
    "Distributed": {"selectors": [_ARENA], "scheduling": "Distributed"},
    "strict joins by priority": {
        "selectors": [_ARENA | {"gameServerState": "Allocated"}, _ARENA],
        "priorities": [{"type": "Counter", "key": "seats"}],
        "counters": {"seats": {"action": "Increment", "amount": 1}},
        "strict": True,
    },
}


def _server(number: int, state: str) -> GameServer:
    labels = {FLEET_LABEL: "arena"}
    seats: CounterOrList = {"count": 4 if state == "Allocated" else 0, "capacity": 4}
    return {
        "metadata": {"namespace": "default", "name": f"s{number}", "resourceVersion": "1", "labels": labels},
        "status": {"state": state, "nodeName": f"node-{number // _PER_NODE}", "counters": {"seats": seats}},
    }


def _microseconds(request: Request, servers: int) -> float:
    """The median time to choose a server and update the index, when half of the servers are full."""
    candidates = Candidates(_server(number, ("Ready", "Allocated")[number % 2]) for number in range(servers))
    rng, costs = random.Random(0), []
    for _ in range(min(servers // 2, 400)):
        began = time.perf_counter()
        if (chosen := candidates.choose(request, rng)) is None:
            raise BenchmarkError("no server was chosen")
        candidates.update(key_of(chosen), allocated(chosen, request, 0))
        costs.append(time.perf_counter() - began)
    return 1e6 * median(costs)


async def measure(few: int, many: int, rounds: int) -> list[Figure]:
    figures = []
    for name, document in _REQUESTS.items():
        request = parse_request(document, "default")
        costs = [(_microseconds(request, many), _microseconds(request, few)) for _ in range(rounds)]
        among_many, among_few = map(median, zip(*costs, strict=True))
        figures.append(Figure(f"{name}, {many:,} servers", "µs", among_many, among_few, at_most=1.25))
    return figures


BENCHMARK = Benchmark(
    summary="the cost of choosing among many servers beside that among few",
    baseline="Few",
    sandbox=("--no-install",),
    sizes={"few": 1000, "many": 10_000, "rounds": 5},
    measure=measure,
)
