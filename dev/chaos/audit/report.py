"""A run's outcome as JSON and as a summary."""

import json
import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import orjson

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import Json
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.timestamps import timestamp
from ansible_collections.muster.agones.plugins.module_utils._rules.names import VERSION
from chaos.audit.checks import judge
from chaos.audit.evidence import Evidence
from chaos.faults.schedule import Kind, Options

REPORT, LOGS = "chaos.json", "chaos-logs"

_EXAMPLES_KEPT, _EXAMPLES_SHOWN = 100, 3


def write(folder: Path, options: Options, evidence: Evidence, seconds: float) -> None:
    (folder / LOGS).mkdir(parents=True, exist_ok=True)
    with (folder / LOGS / "history.jsonl").open("wb") as history:
        history.writelines(orjson.dumps(change) + b"\n" for change in evidence.changes)
    (folder / REPORT).write_text(json.dumps(document(options, evidence, seconds), indent=2) + "\n")


def document(options: Options, evidence: Evidence, seconds: float) -> Json:
    judgement = judge(evidence, options.allocations)
    effective = Counter(injection.kind for injection in evidence.injections if injection.effect)
    return {
        "format": "muster-chaos",
        "version": 1,
        "muster": VERSION,
        "ended": timestamp(time.time()),
        "seconds": round(seconds, 1),
        "options": asdict(options),
        "verdict": judgement.verdict,
        "doubts": judgement.doubts,
        "checks": {
            name: {"violations": len(found), "examples": found[:_EXAMPLES_KEPT]}
            for name, found in judgement.violations.items()
        },
        "allocations": len(evidence.answers),
        "attempts": evidence.attempts,
        "exercised": judgement.exercised,
        "faults": {kind: effective[kind] for kind in Kind},
        "timeline": [asdict(injection) for injection in sorted(evidence.injections, key=lambda each: each.began)],
    }


def summary(report: Json) -> str:
    lines = []
    for title, counts in (("Faults that took effect", "faults"), ("Calls", "attempts"), ("Exercised", "exercised")):
        lines += ["", title, *(_row(name, count) for name, count in report[counts].items())]
    lines += ["", "Violations"]
    for name, check in report["checks"].items():
        lines += [_row(name, check["violations"]), *(f"    {each}" for each in check["examples"][:_EXAMPLES_SHOWN])]
    if report["doubts"]:
        lines += ["", "Doubts", *(f"  {doubt}" for doubt in report["doubts"])]
    totals = f"{report['allocations']:,} allocations and {sum(report['faults'].values())} faults"
    lines += ["", f"Seed {report['options']['seed']}, {totals} in {report['seconds']:.0f} s: {report['verdict']}"]
    return "\n".join(lines)


def _row(name: str, count: int) -> str:
    return f"  {name:<28}{count:>8,}"
