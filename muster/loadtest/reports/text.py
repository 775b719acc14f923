"""The report as text for a terminal. The JUnit and HTML reports quote its lines."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable
from muster.loadtest.audit.findings import Check, Verdict
from muster.loadtest.reports.format import CheckResult, Report, Step, ThresholdResult
from muster.loadtest.settings import EXTERNAL
from muster.loadtest.thresholds import THRESHOLDS

_PROMISES = {
    Check.DOUBLE_ALLOCATION: "no server was given to two callers",
    Check.REMOVED_WHILE_ALLOCATED: "no allocated server was removed",
    Check.LEAKED_SERVER: "every allocation reached its caller",
    Check.FALSE_REFUSAL: "no call was refused while a server had room",
    Check.UNSTORED_ALLOCATION: "every reply is stored in the cluster",
    Check.OVERBOOKED_SERVER: "no shared server had more callers than seats",
    Check.WRONG_FLEET_TOTAL: "the Fleet's total counted each match once",
    Check.UNRECLAIMED_SERVER: "every unclaimed server was taken back",
    Check.ALLOCATED_AGAIN: "no server was allocated again during its match",
}
_MARKS = {Verdict.PASSED: "ok", Verdict.FAILED: "FAILED", Verdict.INCONCLUSIVE: "unknown", Verdict.SKIPPED: "skipped"}
_PRINTED = 3


class Row(NamedTuple):
    """One line of the summary. A row without a mark is a detail of the row above."""

    mark: str
    text: str


@dataclass(frozen=True)
class Line:
    """One check or threshold."""

    name: str
    verdict: Verdict
    statement: str
    details: tuple[str, ...] = ()
    count: int = 0
    """The number of findings, including those that `details` leaves out."""
    reason: str | None = None
    """Why it could not be judged."""

    def first(self, most: int) -> list[str]:
        if self.reason:
            return [f"not checked: {self.reason}"]
        shown = list(self.details[:most])
        return [*shown, f"and {self.count - len(shown)} more"] if self.count > len(shown) else shown


def check_lines(report: Report) -> list[Line]:
    return lines_of(report["checks"])


def lines_of(checks: Mapping[str, CheckResult]) -> list[Line]:
    return [
        Line(
            name,
            Verdict(check["verdict"]),
            _PROMISES[Check(name)],
            tuple(finding["message"] for finding in check["findings"]),
            check["count"],
            check["reason"],
        )
        for name, check in checks.items()
    ]


def threshold_lines(report: Report) -> list[Line]:
    return [_bounded(name, judged, f"{judged['limit']:,.10g}") for name, judged in report["thresholds"].items()]


def capacity_lines(report: Report) -> list[Line]:
    capacity = report["capacity"]
    return [Line("capacity", Verdict(capacity["verdict"]), capacity["summary"])] if capacity else []


def baseline_lines(report: Report) -> list[Line]:
    figures = report["baseline"]["figures"] if report["baseline"] else {}
    return [
        _bounded(name, each, number(each["limit"]), f"baseline: {number(each['baseline'])}{THRESHOLDS[name].unit}; ")
        for name, each in figures.items()
    ]


def _bounded(name: str, judged: ThresholdResult, limit: str, note: str = "") -> Line:
    threshold = THRESHOLDS[name]
    value = "not measured" if judged["value"] is None else number(judged["value"]) + threshold.unit
    bound = f"{'at least' if threshold.is_floor else 'at most'} {limit}{threshold.unit}"
    return Line(name, Verdict(judged["verdict"]), f"{threshold.title}: {value} ({note}wanted: {bound})")


def number(value: float | None) -> str:
    """Round to three significant digits, or from 100 up to a whole number."""
    if value is None:
        return "n/a"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def describe(report: Report) -> str:
    rows = [f"  {mark:<9}{text}" if mark else f"{'':<13}{text}" for mark, text in rows_of(report)]
    return "\n".join(map(printable, [title_of(report), *rows]))


def title_of(report: Report) -> str:
    target = report["target"]
    return f"Load test {report['scenario']['name']} of {target['namespace']}/{target['fleet']}: {report['headline']}"


def rows_of(report: Report) -> list[Row]:
    rows = _figures(report)
    if fault := report["fault"]:
        rows += [Row("fault", said) for said in dict.fromkeys((fault["onset"], fault["outcome"])) if said]
        rows += [Row("excused", finding["message"]) for finding in fault["excused"][:_PRINTED]]
    for line in (*check_lines(report), *threshold_lines(report), *capacity_lines(report), *baseline_lines(report)):
        if line.verdict is not Verdict.SKIPPED or line.reason:
            rows += [Row(_MARKS[line.verdict], line.statement), *(Row("", detail) for detail in line.first(_PRINTED))]
    rows += [Row("error", f"{error['count']} times: {error['message']}") for error in report["errors"][:_PRINTED]]
    return rows + [Row("doubt", doubt) for doubt in report["doubts"]]


def calls_row(calls: Mapping[str, int]) -> Row:
    return Row(
        "calls", f"{calls['allocated']} allocated, {calls['refused']} refused for capacity, {calls['failed']} failed"
    )


def knows_no_calls(report: Report) -> bool:
    return report["target"]["door"] == EXTERNAL and not any(report["calls"].values())


def step_line(step: Step) -> str:
    figures = step["performance"]
    shares = f"{number(figures['refused_percent'])}% refused, {number(figures['failed_percent'])}% failed"
    measured = f"p99 {number(figures['latency_ms']['p99'])} ms, {shares}, down to {step['fewest_ready']} Ready"
    return f"{step['rate']:g}/s {'held' if step['held'] else 'did not hold'}: {measured}"


def _figures(report: Report) -> list[Row]:
    calls, servers, figures = report["calls"], report["servers"], report["performance"]
    before = f"{servers['allocated_before']} allocated before the run"
    rate = f"{number(figures['allocations_per_second'])}/s"
    if knows_no_calls(report):
        return [Row("servers", f"{servers['matches_started']} matches started, at {rate}; {before}")]
    rows = [calls_row(calls), Row("servers", f"{servers['received']} received, {servers['reused']} reused, {before}")]
    if report["capacity"]:
        rows += [Row("step", step_line(step)) for step in report["capacity"]["steps"]]
    elif calls["allocated"]:
        latency = ", ".join(f"{name} {number(value)}" for name, value in figures["latency_ms"].items())
        door = report["target"]["door"]
        rows.append(Row("speed", f"{rate}{'' if door == EXTERNAL else f' over {door}'}; {latency} ms"))
    if retired := servers["retired_idle"]:
        raced = servers["received_during_scale_down"]
        rows.append(Row("race", f"{retired} idle servers retired, with {raced} allocations among them"))
    return rows
