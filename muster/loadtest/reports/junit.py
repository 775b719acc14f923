"""The report as JUnit XML: a test case for each check and threshold."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from muster.loadtest.audit.findings import Verdict
from muster.loadtest.reports.format import Report
from muster.loadtest.reports.text import Line, baseline_lines, capacity_lines, check_lines, describe, threshold_lines

# An inconclusive check is an error, because a CI system would show a skipped one as green.
_ELEMENTS = {Verdict.FAILED: "failure", Verdict.INCONCLUSIVE: "error", Verdict.SKIPPED: "skipped"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def as_junit(report: Report) -> str:
    name = f"muster.loadtest.{report['scenario']['name']}.{report['target']['door']}"
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=name, timestamp=report["run"]["started"].removesuffix("Z"))
    groups = {
        "checks": check_lines(report),
        "thresholds": [*threshold_lines(report), *capacity_lines(report)],
        "baseline": baseline_lines(report),
    }
    for group, lines in groups.items():
        for line in lines:
            _add_case(suite, f"{name}.{group}", line, report["doubts"])
    # JUnit has no warnings. A skipped case is the one thing that CI shows without failing.
    if report["warnings"] and report["verdict"] == Verdict.PASSED:
        case = SubElement(suite, "testcase", classname=name, name="warnings", time="0")
        SubElement(case, "skipped", message=report["headline"])
    SubElement(suite, "system-out").text = describe(report)
    counted = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    totals = {key: str(len(suite.findall(path))) for key, path in counted.items()}
    for element in (root, suite):
        element.attrib |= totals | {"time": str(report["performance"]["seconds"])}
    indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + _NOT_XML.sub("?", tostring(root, encoding="unicode")) + "\n"


def _add_case(suite: Element, group: str, line: Line, doubts: list[str]) -> None:
    case = SubElement(suite, "testcase", classname=group, name=line.name, time="0")
    if line.verdict is Verdict.PASSED:
        return
    details = {
        Verdict.FAILED: line.first(len(line.details)) or [line.statement],
        Verdict.INCONCLUSIVE: [f"inconclusive: {doubt}" for doubt in doubts or [line.statement]],
        Verdict.SKIPPED: line.first(1) or ["does not apply to this run"],
    }[line.verdict]
    SubElement(case, _ELEMENTS[line.verdict], message=details[0]).text = "\n".join(details)
