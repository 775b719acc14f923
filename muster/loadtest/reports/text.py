"""The report as text for a terminal. The JUnit and HTML reports quote its lines."""

from dataclasses import dataclass

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable
from muster.loadtest.audit.findings import Check, Verdict
from muster.loadtest.reports.format import Report
from muster.loadtest.thresholds import THRESHOLDS

_PROMISES = {
    Check.DOUBLE_ALLOCATION: "no server was given to two callers",
    Check.REMOVED_WHILE_ALLOCATED: "no allocated server was removed",
    Check.LEAKED_SERVER: "every allocation reached its caller",
    Check.FALSE_REFUSAL: "no call was refused while a server had room",
    Check.UNSTORED_ALLOCATION: "every reply is stored in the cluster",
    Check.OVERBOOKED_SERVER: "no shared server had more callers than seats",
    Check.WRONG_FLEET_TOTAL: "the Fleet's total counted each match once",
}
_MARKS = {Verdict.PASSED: "ok", Verdict.FAILED: "FAILED", Verdict.INCONCLUSIVE: "unknown"}
_PRINTED = 3


@dataclass(frozen=True)
class Line:
    """One check or threshold."""

    name: str
    verdict: Verdict
    statement: str
    details: tuple[str, ...] = ()
    count: int = 0
    """The number of findings, including those that `details` leaves out."""

    def first(self, most: int) -> list[str]:
        shown = list(self.details[:most])
        return [*shown, f"and {self.count - len(shown)} more"] if self.count > len(shown) else shown


def check_lines(report: Report) -> list[Line]:
    return [
        Line(
            name,
            Verdict(check["verdict"]),
            _PROMISES[Check(name)],
            tuple(finding["message"] for finding in check["findings"]),
            check["count"],
        )
        for name, check in report["checks"].items()
    ]


def threshold_lines(report: Report) -> list[Line]:
    lines = []
    for name, judged in report["thresholds"].items():
        threshold = THRESHOLDS[name]
        value = "not measured" if judged["value"] is None else number(judged["value"]) + threshold.unit
        bound = f"{'at least' if threshold.is_floor else 'at most'} {judged['limit']:,.10g}{threshold.unit}"
        lines.append(Line(name, Verdict(judged["verdict"]), f"{threshold.title}: {value} (wanted: {bound})"))
    return lines


def number(value: float | None) -> str:
    """Round to three significant digits, or from 100 up to a whole number."""
    if value is None:
        return "n/a"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def describe(report: Report) -> str:
    calls, servers, target, figures = report["calls"], report["servers"], report["target"], report["performance"]
    fleet = f"{target['namespace']}/{target['fleet']}"
    lines = [
        f"Load test {report['scenario']['name']} of {fleet}: {report['verdict'].upper()}",
        f"  calls    {calls['allocated']} allocated, {calls['refused']} refused for capacity, {calls['failed']} failed",
        f"  servers  {servers['received']} received, {servers['reused']} reused, "
        f"{servers['allocated_before']} allocated before the run",
    ]
    if calls["allocated"]:
        latency = ", ".join(f"{name} {number(value)}" for name, value in figures["latency_ms"].items())
        lines.append(f"  speed    {number(figures['allocations_per_second'])}/s over {target['door']}; {latency} ms")
    if servers["retired_idle"]:
        raced = servers["received_during_scale_down"]
        lines.append(f"  race     {servers['retired_idle']} idle servers retired, with {raced} allocations among them")
    for line in (*check_lines(report), *threshold_lines(report)):
        if line.verdict is not Verdict.SKIPPED:
            lines.append(f"  {_MARKS[line.verdict]:<9}{line.statement}")
            lines += [f"{'':<13}{detail}" for detail in line.first(_PRINTED)]
    lines += [f"  error    {error['count']} times: {error['message']}" for error in report["errors"][:_PRINTED]]
    lines += [f"  doubt    {doubt}" for doubt in report["doubts"]]
    return "\n".join(map(printable, lines))
