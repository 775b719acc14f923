"""An audit as JSON for programs and as text for people."""

from dataclasses import asdict
from pathlib import Path

import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules.objects import Json
from loadtest.harness.audit import Audit, Check, Verdict
from loadtest.harness.settings import Settings

FORMAT = "muster-loadtest-report"
# Adding a field keeps the version. Changing or removing one raises it.
VERSION = 1

_PROMISES = {
    Check.DOUBLE_ALLOCATION: "no server was given to two callers",
    Check.REMOVED_WHILE_ALLOCATED: "no allocated server was removed",
    Check.LEAKED_SERVER: "every Allocated server reached its caller",
    Check.FALSE_REFUSAL: "no call was refused while a server stayed Ready",
    Check.UNSTORED_ALLOCATION: "every reply is stored in the cluster",
}
_LISTED_FINDINGS = 100
_LISTED_TICKETS = 10
_PRINTED_FINDINGS = 3


def build_report(result: Audit, settings: Settings, run: Json) -> Json:
    return {
        "format": FORMAT,
        "version": VERSION,
        "verdict": result.verdict.value,
        "run": run,
        "target": {"namespace": settings.namespace, "fleet": settings.fleet},
        "expectations": asdict(settings.expectations),
        "calls": {outcome.value: count for outcome, count in result.calls.items()},
        "servers": dict(result.servers),
        "checks": {check.value: _check_report(result, check) for check in Check},
        "doubts": list(result.doubts),
    }


def _check_report(result: Audit, check: Check) -> Json:
    findings = [finding for finding in result.findings if finding.check is check]
    clear = Verdict.INCONCLUSIVE if result.doubts else Verdict.PASSED
    return {
        "verdict": (Verdict.FAILED if findings else clear).value,
        "count": len(findings),
        "findings": [
            {"server": finding.server, "tickets": list(finding.tickets[:_LISTED_TICKETS]), "message": finding.message}
            for finding in findings[:_LISTED_FINDINGS]
        ],
    }


def write_report(report: Json, path: Path) -> None:
    """A reader never sees half a report."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(orjson.dumps(report, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
    partial.replace(path)


def describe(report: Json) -> str:
    calls, servers, target = report["calls"], report["servers"], report["target"]
    lines = [
        f"Audit of fleet {target['namespace']}/{target['fleet']}: {report['verdict'].upper()}",
        f"  calls    {calls['allocated']} allocated, {calls['refused']} refused for capacity, {calls['failed']} failed",
        f"  servers  {servers['received']} received, {servers['reused']} reused, "
        f"{servers['allocated_before']} allocated before the run",
    ]
    if servers["retired_idle"]:
        raced = servers["received_during_scale_down"]
        lines.append(f"  race     {servers['retired_idle']} idle servers retired, with {raced} allocations among them")
    marks = {Verdict.PASSED: "ok", Verdict.FAILED: "FAILED", Verdict.INCONCLUSIVE: "unknown"}
    for check, promise in _PROMISES.items():
        part = report["checks"][check]
        lines.append(f"  {marks[part['verdict']]:<9}{promise}")
        lines += [f"{'':<13}{finding['message']}" for finding in part["findings"][:_PRINTED_FINDINGS]]
        if part["count"] > _PRINTED_FINDINGS:
            lines.append(f"{'':<13}and {part['count'] - _PRINTED_FINDINGS} more")
    lines += [f"  doubt    {doubt}" for doubt in report["doubts"]]
    return "\n".join(lines)
