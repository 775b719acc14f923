"""Builds the report from the audit's result and the run's calls."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import dig
from muster.loadtest.audit.findings import Check, Verdict, worst
from muster.loadtest.audit.verdict import Audit
from muster.loadtest.plan import Plan
from muster.loadtest.recording.evidence import Evidence
from muster.loadtest.reports.figures import performance, series, span_of
from muster.loadtest.reports.format import FORMAT, VERSION, CheckResult, Performance, Report, ThresholdResult
from muster.loadtest.settings import Settings
from muster.loadtest.thresholds import THRESHOLDS

_LISTED_FINDINGS = 100
_LISTED_TICKETS = 10
_LISTED_ERRORS = 10


@dataclass(frozen=True)
class RunFacts:
    id: str
    started: str
    ended: str
    workers: int
    unsent: int = 0
    marks: Sequence[tuple[float, str]] = ()
    """The time and the description of each change that the scenario made to the fleet."""


def build_report(result: Audit, evidence: Evidence, settings: Settings, plan: Plan, run: RunFacts) -> Report:
    calls = list(evidence.calls.values())
    figures = performance(calls)
    thresholds = _judge(settings.thresholds, figures)
    errors = Counter(call.error for call in calls if call.error)
    expectations, total, (start, _) = settings.expectations, evidence.total, span_of(calls)
    return {
        "format": FORMAT,
        "version": VERSION,
        "verdict": worst([result.verdict, *(Verdict(each["verdict"]) for each in thresholds.values())]).value,
        "run": {"id": run.id, "started": run.started, "ended": run.ended, "workers": run.workers},
        "target": {"namespace": plan.namespace, "fleet": settings.fleet, "door": settings.door},
        "scenario": {"name": settings.scenario.name, "options": _options(settings, plan)},
        "expectations": {
            key: getattr(expectations, key) for key in ("match_seconds", "ready_grace", "total_grace", "other_callers")
        },
        "calls": {outcome.value: count for outcome, count in result.calls.items()} | {"unsent": run.unsent},
        "errors": [{"message": message, "count": count} for message, count in errors.most_common(_LISTED_ERRORS)],
        "servers": dict(result.servers),
        "fleet_total": {"before": total.before, "after": total.after} if total else None,
        "performance": figures,
        "thresholds": thresholds,
        "checks": {check.value: _check_report(result, check) for check in Check},
        "doubts": list(result.doubts),
        "events": [{"second": round(at - start, 3), "message": message} for at, message in run.marks if calls],
        "series": series(calls, evidence.windows),
    }


def _judge(limits: Mapping[str, float], figures: Performance) -> dict[str, ThresholdResult]:
    judged = {}
    for name, limit in limits.items():
        value = dig(figures, *THRESHOLDS[name].figure)
        judged[name] = ThresholdResult(verdict=THRESHOLDS[name].verdict(value, limit).value, limit=limit, value=value)
    return judged


def _options(settings: Settings, plan: Plan) -> dict[str, str | float | None]:
    """The scenario's options, without those that had no effect on this run."""
    planned: dict[str, str | float | None] = {"calls": plan.calls, "seats": plan.seats.key if plan.seats else None}
    idle = {"other_callers", *(["pause"] if settings.is_open_loop else ["rate", "connections"])}
    if not settings.hold_seconds:
        idle |= {"hold_seconds", "reuse_percent"}
    return {key: planned.get(key, getattr(settings, key)) for key in settings.scenario.options if key not in idle}


def _check_report(result: Audit, check: Check) -> CheckResult:
    findings = [finding for finding in result.findings if finding.check is check]
    return {
        "verdict": result.verdict_of(check).value,
        "count": len(findings),
        "findings": [
            {"server": finding.server, "tickets": list(finding.tickets[:_LISTED_TICKETS]), "message": finding.message}
            for finding in findings[:_LISTED_FINDINGS]
        ],
    }
