"""A check's results, as text for people and as JUnit XML."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.printable import printable
from ansible_collections.muster.agones.plugins.module_utils._rules.sdk import versions
from muster.check_game.findings import Finding, Verdict
from muster.check_game.journal import Journal, Kind
from muster.check_game.plan import Check

_SUITE = "muster.check-game"
_WIDTH = 100
_SHOWN_LINES = 40
_SHOWN_CHARACTERS = 500


@dataclass(frozen=True)
class Report:
    findings: Mapping[Check, Finding]
    journals: Sequence[Journal]
    output: Sequence[str]
    seconds: float
    strict: bool

    def is_failure(self, finding: Finding) -> bool:
        return finding.verdict is Verdict.FAILED or (self.strict and finding.verdict is Verdict.NOT_OBSERVED)

    @property
    def has_failed(self) -> bool:
        return any(map(self.is_failure, self.findings.values()))

    def details(self, kind: Kind) -> list[str]:
        return [event.detail for journal in self.journals for event in journal.all(kind)]


def as_text(report: Report) -> str:
    shown = [f"  {line[:_SHOWN_CHARACTERS]}" for line in report.output[-_SHOWN_LINES:]]
    output = ["The end of the game's output:", *shown] if report.has_failed else []
    return _paragraphs(output, _checks(report), _refusals(report), _methods(report), [_summary(report)])


def as_junit(report: Report) -> bytes:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=_SUITE, time=f"{report.seconds:.1f}")
    tags: Counter[str] = Counter()
    for check, finding in report.findings.items():
        case = ElementTree.SubElement(suite, "testcase", classname=_SUITE, name=check)
        text = printable(f"{finding.evidence} {finding.advice}".strip())
        if finding.verdict is Verdict.PASSED:
            ElementTree.SubElement(case, "system-out").text = text
            continue
        tag = "failure" if finding.verdict is Verdict.FAILED else "error" if report.is_failure(finding) else "skipped"
        ElementTree.SubElement(case, tag, message=printable(f"{finding.verdict}: {finding.evidence}")).text = text
        tags[tag] += 1
    totals = {"tests": len(report.findings), "failures": tags["failure"], "errors": tags["error"]}
    suite.attrib |= {name: str(count) for name, count in (totals | {"skipped": tags["skipped"]}).items()}
    ElementTree.SubElement(suite, "system-out").text = _paragraphs(_refusals(report), _methods(report))
    ElementTree.SubElement(suite, "system-err").text = "\n".join(report.output)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _paragraphs(*groups: list[str]) -> str:
    return "\n\n".join("\n".join(map(printable, lines)) for lines in groups if lines)


def _checks(report: Report) -> list[str]:
    lines = []
    for check, finding in report.findings.items():
        head = f"{finding.verdict.upper() if report.is_failure(finding) else finding.verdict:<14}{check:<12}"
        blank = " " * len(head)
        for start, text in ((head, finding.evidence), (blank, finding.advice and f"Advice: {finding.advice}")):
            lines += textwrap.wrap(text, _WIDTH, initial_indent=start, subsequent_indent=blank, break_on_hyphens=False)
    return lines


def _refusals(report: Report) -> list[str]:
    """The first for each method. A refusal can be part of normal play, as when a list is full."""
    firsts = {detail.partition(":")[0]: detail for detail in reversed(report.details(Kind.REFUSAL))}
    if not firsts:
        return []
    return [
        "Calls that the sidecar refused:",
        *(f"  {detail[:_SHOWN_CHARACTERS]}" for detail in sorted(firsts.values())),
        "Counters and lists come from --manifest, and the methods for players need --player-tracking.",
    ]


def _methods(report: Report) -> list[str]:
    calls = Counter(report.details(Kind.CALL))
    if not (used := [name for name in versions.METHODS if name in calls]):
        return ["The game called no SDK method."]
    return [
        f"{'SDK method':<22}{'Stability':<11}Calls",
        *(f"{name:<22}{versions.METHODS[name].level_in(versions.NEWEST):<11}{calls[name]}" for name in used),
        "",
        "For the upgrade playbook, add this line to your variables, with any method that this run did not reach:",
        f"control_plane_sdk_methods: [{', '.join(used)}]",
    ]


def _summary(report: Report) -> str:
    counts = Counter(each.verdict for each in report.findings.values())
    return ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict]) + "."
