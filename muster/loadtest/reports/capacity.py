"""Judges the steps of a capacity search: whether each rate held, and if not, what ran out first."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

from muster.loadtest.audit.findings import Verdict
from muster.loadtest.recording.evidence import Call, Outcome
from muster.loadtest.reports.figures import judge, performance
from muster.loadtest.reports.format import Capacity, Performance, Step
from muster.loadtest.reports.text import number
from muster.loadtest.settings import Settings

# Locust warns of its own CPU at the same figure.
_BUSY_PERCENT = 90
# The percentage of calls that may be slower than each threshold.
_MAY_BE_SLOW = {"max_p50_ms": 50, "max_p99_ms": 1}


class Resource(StrEnum):
    READY_SERVERS = "ready_servers"
    LATENCY = "latency"
    ERRORS = "errors"
    LOAD_GENERATOR = "load_generator"


_CAUSES = {
    Resource.READY_SERVERS: "Ready servers ran out first",
    Resource.LATENCY: "latency ran out first",
    Resource.ERRORS: "errors came first",
    Resource.LOAD_GENERATOR: "the load generator ran out first, so the cluster may sustain more",
}


@dataclass(frozen=True)
class Trial:
    """What was measured at one rate."""

    rate: float
    calls: Sequence[Call]
    fewest_ready: int
    cpu_percent: float
    queued: int = 0
    unsent: int = 0


def judge_step(trial: Trial, settings: Settings, earlier: Sequence[Step]) -> Step:
    figures = performance(trial.calls)
    breaches = _breaches(trial, figures, settings.thresholds)
    ran_out = evidence = None
    if breaches:
        first = min(breaches, key=breaches.__getitem__)
        ran_out, evidence = _blame(first, trial, figures, settings, earlier)
    return Step(
        rate=trial.rate,
        held=not breaches,
        ran_out=ran_out.value if ran_out else None,
        evidence=evidence,
        performance=figures,
        unsent=trial.unsent,
        fewest_ready=trial.fewest_ready,
        cpu_percent=round(trial.cpu_percent, 1),
    )


def bounds(steps: Sequence[Step]) -> tuple[Step | None, Step | None]:
    """The highest step that held, and the lowest that did not."""
    ordered = sorted(steps, key=lambda step: step["rate"])
    held = next((step for step in reversed(ordered) if step["held"]), None)
    return held, next((step for step in ordered if not step["held"]), None)


def next_rate(steps: Sequence[Step], settings: Settings) -> float | None:
    """Doubles the rate until one does not hold, and then halves the gap. None ends the search."""
    held, missed = bounds(steps)
    if not held:
        return None if missed else settings.start_rate
    if not missed:
        return min(2 * held["rate"], settings.max_rate) if held["rate"] < settings.max_rate else None
    if missed["rate"] <= held["rate"] * (1 + settings.precision_percent / 100):
        return None
    return float(f"{(held['rate'] + missed['rate']) / 2:.4g}")


def capacity_of(steps: Sequence[Step], settings: Settings) -> Capacity:
    held, missed = bounds(steps)
    summary = f"sustained {held['rate']:g} calls a second" if held else "no rate held"
    verdict = Verdict.PASSED if held else Verdict.FAILED
    if not held and missed and missed["ran_out"] == Resource.LOAD_GENERATOR:
        verdict = Verdict.INCONCLUSIVE
    if next_rate(steps, settings) is not None:
        summary, verdict = f"the search did not finish; so far, {summary}", Verdict.INCONCLUSIVE
    elif not missed:
        summary += ", which is --max-rate: no limit was reached"
    if missed:
        summary += f"; at {missed['rate']:g}, {_CAUSES[Resource(str(missed['ran_out']))]}: {missed['evidence']}"
    rate, ran_out = held["rate"] if held else None, missed["ran_out"] if missed else None
    return Capacity(verdict=verdict.value, rate=rate, ran_out=ran_out, summary=summary, steps=list(steps))


def is_lower_bound(capacity: Capacity) -> bool:
    """Whether the search stopped before the cluster reached a limit."""
    return capacity["ran_out"] in (None, Resource.LOAD_GENERATOR) or capacity["verdict"] == Verdict.INCONCLUSIVE


def _breaches(trial: Trial, figures: Performance, limits: Mapping[str, float]) -> dict[Resource, float]:
    """For each kind of threshold that was missed: when the call was due that went past it."""
    served = [call for call in trial.calls if call.outcome is Outcome.ALLOCATED]
    missed = {name for name, each in judge(limits, figures).items() if each["verdict"] == Verdict.FAILED}
    found: dict[Resource, float] = {}

    def note(resource: Resource, offenders: list[Call], allowed: float) -> None:
        due = sorted(call.due for call in offenders)[math.floor(allowed) :] or [math.inf]
        found[resource] = min(found.get(resource, math.inf), due[0])

    for name, outcome, resource in (
        ("max_refused_percent", Outcome.REFUSED, Resource.READY_SERVERS),
        ("max_failed_percent", Outcome.FAILED, Resource.ERRORS),
    ):
        offenders = [call for call in trial.calls if call.outcome is outcome]
        # Whatever the thresholds allow, a rate at which nobody got a server did not hold.
        if name in missed or (offenders and not served):
            note(resource, offenders, len(trial.calls) * limits.get(name, 0) / 100)
    for name in missed & _MAY_BE_SLOW.keys():
        slow = [call for call in served if 1000 * (call.answered - call.due) > limits[name]]
        note(Resource.LATENCY, slow, len(served) * _MAY_BE_SLOW[name] / 100)
    if trial.unsent:
        found.setdefault(Resource.LATENCY, math.inf)
    return found


def _blame(
    first: Resource, trial: Trial, figures: Performance, settings: Settings, earlier: Sequence[Step]
) -> tuple[Resource, str]:
    if first is Resource.ERRORS:
        error = next(call.error for call in trial.calls if call.outcome is Outcome.FAILED)
        return first, f"{number(figures['failed_percent'])}% of the calls failed, the first with {error}"
    # A busy Locust reads its replies late, and ends its matches late.
    if trial.cpu_percent >= _BUSY_PERCENT:
        return Resource.LOAD_GENERATOR, f"a Locust process used {trial.cpu_percent:.0f}% of a core; add --processes"
    if first is Resource.LATENCY:
        return _blame_for_delay(trial, figures, settings, earlier)
    refused = f"{number(figures['refused_percent'])}% of the calls were refused"
    # A few servers always look Ready to us while they are being taken, or before the allocator has heard of them.
    if trial.fewest_ready > max(trial.rate * settings.expectations.ready_grace, 1):
        return Resource.ERRORS, f"{refused}, although at least {trial.fewest_ready} servers were Ready throughout"
    return first, f"{refused}, and the fleet was down to {trial.fewest_ready} Ready servers"


def _blame_for_delay(
    trial: Trial, figures: Performance, settings: Settings, earlier: Sequence[Step]
) -> tuple[Resource, str]:
    """A call is late either because its answer was slow, or because it was sent late."""
    service, since_sent = figures["service_ms"], figures.copy()
    since_sent["latency_ms"] = service
    judged = judge({name: limit for name, limit in settings.thresholds.items() if name in _MAY_BE_SLOW}, since_sent)
    took = f"answers took {number(service['p50'])} ms at the median and {number(service['p99'])} ms at p99"
    if any(each["verdict"] == Verdict.FAILED for each in judged.values()):
        return Resource.LATENCY, took
    if not trial.queued:
        return Resource.LOAD_GENERATOR, f"Locust sent calls late with connections to spare, while {took}"
    # With every connection busy, the queue in front of a saturated cluster forms in Locust.
    at_ease = earlier[0]["performance"]["service_ms"]["p50"] if earlier else None
    if at_ease and (service["p50"] or 0) >= 2 * at_ease:
        return Resource.LATENCY, f"{took}, up from a median of {number(at_ease)} ms, and calls queued behind them"
    return Resource.LOAD_GENERATOR, f"{trial.queued} calls waited for a connection, while {took}; raise --connections"
