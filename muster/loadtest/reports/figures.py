"""Throughput, latency and the fleet's states: over the whole run, and over time."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from ansible_collections.muster.agones.plugins.module_utils._rules.servers import states
from muster.loadtest.audit.timeline import allocations_of
from muster.loadtest.recording.evidence import DELETED, Call, Outcome, Sighting, Window
from muster.loadtest.reports.format import CallsPoint, Performance, Series, ThresholdResult
from muster.loadtest.thresholds import THRESHOLDS

STATE_GROUPS = ("allocated", "ready", "starting", "leaving", "other")
ANSWERS = (Outcome.ALLOCATED, Outcome.REFUSED, Outcome.FAILED)

_PERCENTILES = {"p50": 50, "p90": 90, "p99": 99, "max": 100}
_STEPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600, 86400)
_MOST_POINTS = 120
_FEWEST_POINTS = 12
_CALLS_PER_POINT = 10


def span_of(calls: Sequence[Call]) -> tuple[float, float]:
    """From when the first call was due until the last was answered."""
    return min((call.due for call in calls), default=0), max((call.answered for call in calls), default=0)


def percentiles(seconds: Iterable[float]) -> dict[str, float | None]:
    """The result is in milliseconds. It uses the nearest rank, so each figure is a time that some call took."""
    ordered = sorted(seconds)
    return {
        name: round(1000 * ordered[math.ceil(len(ordered) * percent / 100) - 1], 2) if ordered else None
        for name, percent in _PERCENTILES.items()
    }


def performance(calls: Sequence[Call]) -> Performance:
    """Latency counts only the calls that got a server, because quick refusals would make it look better."""
    start, end = span_of(calls)
    served = [call for call in calls if call.outcome is Outcome.ALLOCATED]
    outcomes = Counter(call.outcome for call in calls)
    return {
        "seconds": round(end - start, 3),
        "allocations_per_second": len(served) / (end - start) if end > start else None,
        "failed_percent": 100 * outcomes[Outcome.FAILED] / len(calls) if calls else None,
        "refused_percent": 100 * outcomes[Outcome.REFUSED] / len(calls) if calls else None,
        "latency_ms": percentiles(call.answered - call.due for call in served),
        "service_ms": percentiles(call.answered - call.sent for call in served),
    }


def judge(limits: Mapping[str, float], figures: Performance) -> dict[str, ThresholdResult]:
    judged = {}
    for name, limit in limits.items():
        value = dig(figures, *THRESHOLDS[name].figure)
        judged[name] = ThresholdResult(verdict=THRESHOLDS[name].verdict(value, limit).value, limit=limit, value=value)
    return judged


def observed(windows: Sequence[Window], span: tuple[float, float]) -> tuple[Performance, Series]:
    """The figures of a run whose calls are unknown. The cluster shows when matches start, and nothing of latency."""
    start, end = span
    times = [each.seen for window in windows for each in allocations_of(window) if start <= each.seen]
    # The watch may show the last ones after the load has ended.
    span = start, max([end, *times])
    over_time = series([Call("", at, at, Outcome.ALLOCATED) for at in times], windows, span)
    for point in over_time["calls"]:
        point["latency_ms"] = percentiles(())
        point["per_second"] = {Outcome.ALLOCATED.value: point["per_second"][Outcome.ALLOCATED]}
    figures, seconds = performance(()), span[1] - start
    figures["seconds"], figures["allocations_per_second"] = round(seconds, 3), len(times) / seconds if seconds else None
    return figures, over_time


def series(calls: Sequence[Call], windows: Sequence[Window], span: tuple[float, float] | None = None) -> Series:
    """A point of `calls` covers the answers since the last point. A point of `servers` is the fleet at that time."""
    start, end = span or span_of(calls)
    if end <= start:
        return {"calls": [], "servers": []}
    edges = _edges(end - start, len(calls))
    answered: list[list[Call]] = [[] for _ in edges]
    for call in calls:
        answered[min(bisect_left(edges, call.answered - start), len(edges) - 1)].append(call)
    steps = zip(pairwise([0, *edges]), answered, strict=True)
    moments = [(end - start) * number / (_MOST_POINTS - 1) for number in range(_MOST_POINTS)]
    fleets = zip(moments, _fleet_at([start + moment for moment in moments], windows), strict=True)
    return {
        "calls": [_point(after, after - before, group) for (before, after), group in steps],
        "servers": [{"second": round(moment, 6), "states": fleet} for moment, fleet in fleets],
    }


def _edges(seconds: float, calls: int) -> list[float]:
    points = min(max(calls / _CALLS_PER_POINT, _FEWEST_POINTS), _MOST_POINTS)
    step = next((step for step in _STEPS if seconds / step <= points), _STEPS[-1])
    # The remainder joins the last step, since a rate over a sliver of time is noise.
    return [step * number for number in range(1, round(seconds / step))] + [seconds]


def _point(second: float, width: float, calls: Sequence[Call]) -> CallsPoint:
    outcomes = Counter(call.outcome for call in calls)
    return {
        "second": round(second, 6),
        "per_second": {outcome.value: round(outcomes[outcome] / width, 2) for outcome in ANSWERS},
        "latency_ms": percentiles(call.answered - call.due for call in calls if call.outcome is Outcome.ALLOCATED),
    }


def _fleet_at(times: Sequence[float], windows: Sequence[Window]) -> list[dict[str, int] | None]:
    """Count the servers in each state at each time. The entry is None if the fleet was not being watched then."""
    found: list[dict[str, int] | None] = [None] * len(times)
    for window in windows:
        changes: list[Counter[str]] = [Counter() for _ in range(len(times) + 1)]
        for history in window.histories:
            before = DELETED
            for sighting in history.sightings:
                change = changes[bisect_left(times, sighting.seen)]
                change[before] -= 1
                change[before := _group_of(sighting)] += 1
        counts: Counter[str] = Counter()
        for at in range(bisect_right(times, window.closed)):
            counts.update(changes[at])
            if times[at] >= window.opened:
                found[at] = {group: counts[group] for group in STATE_GROUPS}
    return found


def _group_of(sighting: Sighting) -> str:
    if sighting.state == DELETED:
        return DELETED
    if sighting.leaving:
        return "leaving"
    if sighting.state in states.PENDING:
        return "starting"
    return {states.ALLOCATED: "allocated", states.READY: "ready"}.get(sighting.state, "other")
