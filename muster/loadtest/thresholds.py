"""Limits on a run's speed and errors. A run that misses one fails, as it does for a finding of the audit."""

from dataclasses import dataclass

from muster.loadtest.audit.findings import Verdict


@dataclass(frozen=True)
class Threshold:
    title: str
    unit: str
    figure: tuple[str, ...]
    """Its path in the report's `performance`."""
    is_floor: bool = False

    def verdict(self, value: float | None, limit: float) -> Verdict:
        if value is None:
            return Verdict.INCONCLUSIVE
        return Verdict.PASSED if (value >= limit if self.is_floor else value <= limit) else Verdict.FAILED


THRESHOLDS = {
    "max_p50_ms": Threshold("median latency", " ms", ("latency_ms", "p50")),
    "max_p99_ms": Threshold("latency at p99", " ms", ("latency_ms", "p99")),
    "min_rate": Threshold("allocations", "/s", ("allocations_per_second",), is_floor=True),
    "max_failed_percent": Threshold("failed calls", "%", ("failed_percent",)),
    "max_refused_percent": Threshold("refused calls", "%", ("refused_percent",)),
}
