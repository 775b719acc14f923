"""Bounds on a run's figures. One that is missed fails the run, as a finding does."""

from collections.abc import Mapping
from dataclasses import dataclass

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json, dig
from muster.loadtest.audit.findings import Verdict


@dataclass(frozen=True)
class Threshold:
    title: str
    unit: str
    figure: tuple[str, ...]
    """Its path in the report's `performance`."""
    is_floor: bool = False


THRESHOLDS = {
    "max_p50_ms": Threshold("median latency", " ms", ("latency_ms", "p50")),
    "max_p99_ms": Threshold("latency at p99", " ms", ("latency_ms", "p99")),
    "min_rate": Threshold("allocations", "/s", ("allocations_per_second",), is_floor=True),
    "max_failed_percent": Threshold("failed calls", "%", ("failed_percent",)),
    "max_refused_percent": Threshold("refused calls", "%", ("refused_percent",)),
}


def judge(limits: Mapping[str, float], performance: Json) -> Json:
    judged = {}
    for name, limit in limits.items():
        threshold = THRESHOLDS[name]
        if (value := dig(performance, *threshold.figure)) is None:
            verdict = Verdict.INCONCLUSIVE
        else:
            verdict = Verdict.PASSED if (value >= limit if threshold.is_floor else value <= limit) else Verdict.FAILED
        judged[name] = {"verdict": verdict.value, "limit": limit, "value": value}
    return judged
