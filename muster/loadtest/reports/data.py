"""Builds the report from the audit's result and the run's calls."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from muster.loadtest.audit.findings import Check, Finding, Verdict, worst
from muster.loadtest.audit.verdict import Audit
from muster.loadtest.plan import Plan
from muster.loadtest.recording.evidence import Evidence
from muster.loadtest.reports.baseline import Baseline, compare, load_of
from muster.loadtest.reports.capacity import bounds, capacity_of, is_lower_bound
from muster.loadtest.reports.figures import judge, observed, performance, series, span_of
from muster.loadtest.reports.format import (
    FORMAT,
    VERSION,
    Capacity,
    CheckResult,
    FaultInfo,
    ListedFinding,
    Performance,
    Report,
    Step,
    ThresholdResult,
)
from muster.loadtest.reports.text import number
from muster.loadtest.settings import Settings
from muster.loadtest.thresholds import THRESHOLDS
from muster.sandbox.faults.request import Kind

_LISTED_FINDINGS = 100
_LISTED_TICKETS = 10
_LISTED_ERRORS = 10
_MOST_PERCENT = 50
_EXPECTATIONS = ("match_seconds", "ready_grace", "total_grace", "other_callers", "shared_servers")


@dataclass(frozen=True)
class RunFacts:
    id: str
    started: str
    ended: str
    workers: int
    unsent: int = 0
    marks: Sequence[tuple[float, str]] = ()
    """The time and the description of each change that the scenario made to the fleet."""
    span: tuple[float, float] = (0, 0)
    """From when the load could begin until it was stopped."""
    steps: Sequence[Step] = ()
    fault_onset: str | None = None
    fault_outcome: str | None = None


def build_report(
    result: Audit, evidence: Evidence, settings: Settings, plan: Plan, run: RunFacts, baseline: Baseline | None = None
) -> Report:
    calls, expectations, total = list(evidence.calls.values()), settings.expectations, evidence.total
    is_untold = expectations.external and not calls
    if is_untold:
        start, (figures, over_time) = run.span[0], observed(evidence.windows, run.span)
    else:
        start, figures, over_time = span_of(calls)[0], performance(calls), series(calls, evidence.windows)
    capacity = capacity_of(run.steps, settings) if settings.is_search else None
    judged = _sustained(capacity) if capacity else figures
    thresholds = judge(settings.thresholds, judged)
    if is_untold and settings.thresholds.get("max_failed_percent") == 0:
        # This one is set by default, so it must not put in doubt every locustfile that tells of no call.
        thresholds["max_failed_percent"]["verdict"] = Verdict.SKIPPED.value
    values = {name: dig(judged, *threshold.figure) for name, threshold in THRESHOLDS.items()}
    comparison = compare(baseline, values, settings) if baseline else None
    doubts, verdicts = list(result.doubts), [result.verdict]
    compared: Mapping[str, ThresholdResult] = comparison["figures"] if comparison else {}
    if capacity:
        doubts += _spare_the_cluster(capacity, thresholds, compared)
        verdicts.append(Verdict(capacity["verdict"]))
    verdict = worst([*verdicts, *(Verdict(each["verdict"]) for each in (*thresholds.values(), *compared.values()))])
    warnings = _warnings(result, judged)
    errors = Counter(call.error for call in calls if call.error)
    marks = run.marks if over_time["calls"] else ()
    return {
        "format": FORMAT,
        "version": VERSION,
        "verdict": verdict.value,
        "headline": _headline(verdict, warnings),
        "warnings": warnings,
        "run": {
            "id": run.id,
            "started": run.started,
            "ended": run.ended,
            "workers": run.workers,
            "users": settings.users,
        },
        "target": {"namespace": plan.namespace, "fleet": settings.fleet, "door": settings.door},
        "scenario": {"name": settings.scenario.name, "options": _options(settings, plan)},
        "expectations": {key: getattr(expectations, key) for key in _EXPECTATIONS},
        "calls": {outcome.value: count for outcome, count in result.calls.items()} | {"unsent": run.unsent},
        "errors": [{"message": message, "count": count} for message, count in errors.most_common(_LISTED_ERRORS)],
        "servers": dict(result.servers),
        "fleet_total": {"before": total.before, "after": total.after} if total else None,
        "performance": figures,
        "thresholds": thresholds,
        "checks": {check.value: check_report(result, check) for check in result.checks},
        "doubts": doubts,
        "events": [{"second": round(at - start, 3), "message": message} for at, message in sorted(marks)],
        "series": over_time,
        "capacity": capacity,
        "baseline": comparison,
        "fault": _fault(settings, run, result),
    }


def load_in(settings: Settings, plan: Plan) -> dict[str, object]:
    """What a baseline must share with this run."""
    options, fault = _options(settings, plan), _fault_options(settings)
    return load_of(settings.scenario.name, settings.door, options, settings.thresholds, fault, settings.users)


def check_report(result: Audit, check: Check) -> CheckResult:
    findings = [finding for finding in result.findings if finding.check is check]
    return {
        "verdict": result.verdict_of(check).value,
        "count": len(findings),
        "findings": _listed(findings),
        "reason": result.skipped.get(check) or None,
    }


def _sustained(capacity: Capacity) -> Performance:
    """The figures of the highest rate that held, or else of the one that did not."""
    held, missed = bounds(capacity["steps"])
    figures = step["performance"].copy() if (step := held or missed) else performance(())
    figures["allocations_per_second"] = capacity["rate"]
    return figures


def _spare_the_cluster(capacity: Capacity, *results: Mapping[str, ThresholdResult]) -> list[str]:
    """A search that stopped short of the cluster's limit cannot fail the cluster. Returns the doubts instead."""
    failed = [each for group in results for each in group.values() if each["verdict"] == Verdict.FAILED]
    if not is_lower_bound(capacity) or (capacity["rate"] and not failed):
        return []
    for each in failed:
        each["verdict"] = Verdict.INCONCLUSIVE.value
    return ["the search ended before the cluster reached a limit, so the cluster may be able to meet the target"]


def _warnings(result: Audit, figures: Performance) -> list[str]:
    found = []
    if (refused := figures["refused_percent"] or 0) > _MOST_PERCENT:
        found.append(f"most calls were refused for lack of capacity ({number(refused)}%)")
    if unmade := sum(map(bool, result.skipped.values())):
        found.append(f"{unmade} of the checks could not be made")
    return found


def _headline(verdict: Verdict, warnings: Sequence[str]) -> str:
    return verdict.upper() + (f", but {', and '.join(warnings)}" if warnings and verdict is Verdict.PASSED else "")


def _options(settings: Settings, plan: Plan) -> dict[str, str | float | None]:
    """The scenario's options, without those that had no effect on this run."""
    planned: dict[str, str | float | None] = {"calls": plan.calls, "seats": plan.seats.key if plan.seats else None}
    # A command may hold a secret, and reports get passed around.
    idle = {
        "other_callers",
        "shared_servers",
        "command",
        *(["pause"] if settings.is_open_loop else ["rate", "connections"]),
    }
    if not settings.hold_seconds:
        idle |= {"hold_seconds", "reuse_percent"}
    return {key: planned.get(key, getattr(settings, key)) for key in settings.scenario.options if key not in idle}


def _fault_options(settings: Settings) -> dict[str, str | float]:
    if not (fault := settings.fault):
        return {}
    own: dict[Kind, dict[str, float]] = {
        Kind.REPLY_LOST: {"fault_replies": fault.replies},
        Kind.API_SLOW: {"fault_delay": fault.delay},
    }
    return {
        "fault": fault.kind.value,
        "fault_after": fault.after,
        "fault_seconds": fault.seconds,
        **own.get(fault.kind, {}),
    }


def _fault(settings: Settings, run: RunFacts, result: Audit) -> FaultInfo | None:
    if not (options := _fault_options(settings)):
        return None
    return FaultInfo(options=options, onset=run.fault_onset, outcome=run.fault_outcome, excused=_listed(result.excused))


def _listed(findings: Sequence[Finding]) -> list[ListedFinding]:
    return [
        {"server": finding.server, "tickets": list(finding.tickets[:_LISTED_TICKETS]), "message": finding.message}
        for finding in findings[:_LISTED_FINDINGS]
    ]
