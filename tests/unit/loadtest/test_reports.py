"""Figures, thresholds, and the report in each of its forms."""

import json
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from muster.loadtest.audit.findings import Check, Finding
from muster.loadtest.audit.verdict import audit
from muster.loadtest.plan import Plan
from muster.loadtest.recording.evidence import Call, Outcome
from muster.loadtest.reports import charts
from muster.loadtest.reports.data import RunFacts, build_report
from muster.loadtest.reports.figures import percentiles, performance, series
from muster.loadtest.reports.files import require_writable, write_report
from muster.loadtest.reports.junit import as_junit
from muster.loadtest.reports.page import as_html
from muster.loadtest.reports.text import describe
from muster.loadtest.scenarios import SCENARIOS
from muster.loadtest.settings import read_settings
from tests.unit.loadtest.histories import ended, evidence_of, refused, server, window

# Ten allocations in ten seconds, the nth answered n * 100 ms after it was due and always 50 ms after it was sent.
SERVED = [Call(f"t{n}", n * 1.1 - 1.05, n * 1.1 - 1, Outcome.ALLOCATED, f"s{n}", n / 10 - 0.05) for n in range(1, 11)]
FLEET = [server(call.server, (0, "Ready"), (call.sent + 0.01, "Allocated", call.ticket)) for call in SERVED]


def report_of(calls=SERVED, *, findings=(), doubts=(), **options):
    settings = read_settings(
        SCENARIOS["steady"], {"fleet": "arena", "rate": 1, "ready_grace": 99} | options, "http://a"
    )
    evidence = evidence_of(calls, [window(*(FLEET if SERVED[0] in calls else ()))], mishaps=doubts)
    result = audit(evidence, settings.expectations)
    run = RunFacts("1", "2030-01-01T00:00:00Z", "2030-01-01T00:00:10Z", 1, marks=[(3, "rollout begins")])
    return build_report(replace(result, findings=[*result.findings, *findings]), evidence, settings, Plan("games"), run)


def test_percentiles_are_times_that_calls_took():
    assert percentiles(n / 1000 for n in range(200, 0, -1)) == {"p50": 100, "p90": 180, "p99": 198, "max": 200}
    assert set(percentiles([0.007]).values()) == {7}


def test_latency_runs_from_when_a_call_was_due_and_leaves_out_refusals():
    figures = performance([*SERVED, *map(refused, range(1, 6)), *(ended(f"f{n}", Outcome.FAILED, n) for n in range(5))])
    assert (figures["latency_ms"]["p50"], figures["latency_ms"]["max"], figures["service_ms"]["max"]) == (500, 1000, 50)
    assert (figures["seconds"], figures["allocations_per_second"]) == (10, pytest.approx(1))
    assert (figures["refused_percent"], figures["failed_percent"]) == (25, 25)


def test_series_holds_every_call_once_and_follows_the_fleet():
    others = (
        server("late", (2.5, "Starting"), (4.5, "Ready")),
        server("x", (0, "Ready"), (2.5, "Shutdown"), (4.5, "deleted")),
    )
    points, fleet = series(SERVED, [window(*FLEET, *others)]).values()
    assert [point["second"] for point in points] == list(range(1, 11))
    assert sum(point["per_second"]["allocated"] for point in points) == 10
    states = {round(point["second"], 1): point["states"] for point in fleet}
    assert states[0] == {"allocated": 0, "ready": 11, "starting": 0, "leaving": 0, "other": 0}
    assert states[3] == {"allocated": 3, "ready": 7, "starting": 1, "leaving": 1, "other": 0}
    assert states[10] == {"allocated": 10, "ready": 1, "starting": 0, "leaving": 0, "other": 0}


def test_series_is_bounded_and_does_not_invent_a_fleet_that_was_not_watched():
    points, fleet = series([refused(second) for second in range(5000)], [window(*FLEET, closed=100)]).values()
    assert len(points) <= len(fleet) == 120
    assert (fleet[1]["states"]["allocated"], fleet[-1]["states"]) == (10, None)


@pytest.mark.parametrize(
    ("name", "kept", "missed"),
    [
        ("max_p50_ms", 500, 499),
        ("max_p99_ms", 1000, 999),
        ("min_rate", 0.99, 1.01),
        ("max_failed_percent", 9, 8),
        ("max_refused_percent", 9, 8),
    ],
)
def test_threshold_decides_the_verdict(name, kept, missed):
    calls = [*SERVED, refused(1), ended("f", Outcome.FAILED, 1)]
    for limit, verdict in ((kept, "passed"), (missed, "failed")):
        report = report_of(calls, **{"max_failed_percent": ""} | {name: limit})
        assert (report["verdict"], report["thresholds"][name]["verdict"]) == (verdict, verdict)
        assert ("FAILED" in describe(report)) == (verdict == "failed")


@pytest.mark.parametrize(("refusals", "is_said"), [(10, False), (30, True)])
def test_run_in_which_most_calls_were_refused_passes_and_says_so(refusals, is_said):
    report = report_of([*SERVED, *(refused(number / 10) for number in range(refusals))])
    words = "most calls were refused for lack of capacity (75%)"
    assert (report["verdict"], report["warnings"]) == ("passed", [words] * is_said)
    assert (f"PASSED, but {words}" in describe(report).splitlines()[0]) == is_said
    assert (f"but {words}" in as_html(report)) == is_said
    [suite] = ElementTree.fromstring(as_junit(report).encode())
    assert any(words in each.get("message") for each in suite.iter("skipped")) == is_said
    assert (suite.get("failures"), suite.get("errors")) == ("0", "0")


def test_one_failed_call_fails_a_run_unless_it_is_allowed():
    assert report_of([*SERVED, ended("f", Outcome.FAILED, 1)])["verdict"] == "failed"


@pytest.mark.parametrize("calls", [[], [refused(1)]], ids=["no call", "no allocation"])
def test_latency_that_was_never_measured_meets_no_threshold(calls):
    report = report_of(calls, max_p99_ms=5)
    assert (report["verdict"], report["thresholds"]["max_p99_ms"]["verdict"]) == ("inconclusive",) * 2
    assert all("not measured" in form(report) for form in (describe, as_html, as_junit))


def test_report_counts_every_finding_but_lists_a_bounded_number(tmp_path):
    findings = [Finding(Check.LEAKED_SERVER, f"s{n}", ("t",) * 50, f"s{n} leaked") for n in range(150)]
    write_report(report_of(findings=findings), "audit_report", tmp_path / "new" / "audit.json")
    report = json.loads((tmp_path / "new" / "audit.json").read_text())
    leaks = report["checks"]["leaked_server"]
    assert (report["format"], report["version"], report["verdict"]) == ("muster-loadtest-report", 1, "failed")
    assert (leaks["count"], len(leaks["findings"]), len(leaks["findings"][0]["tickets"])) == (150, 100, 10)
    assert report["checks"]["double_allocation"]["verdict"] == "passed"
    assert all(part in describe(report) for part in ("games/arena: FAILED", "s0 leaked", "and 147 more"))


def test_no_check_is_called_passed_under_doubt():
    report = report_of(doubts=["the watch expired"])
    assert {check["verdict"] for check in report["checks"].values()} == {"inconclusive", "skipped"}
    assert all("the watch expired" in form(report) for form in (describe, as_html, as_junit))


HOSTILE = '<script src="//example.com/x">\x1b&'


def test_junit_has_a_case_for_each_check_and_threshold():
    report = report_of(findings=[Finding(Check.LEAKED_SERVER, "s", (), HOSTILE)], doubts=["unseen"], max_p50_ms=1)
    [suite] = ElementTree.fromstring(as_junit(report).encode())
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["9", "2", "4", "2"]
    failures = {case.get("name"): each.get("message") for case in suite for each in case.iter("failure")}
    assert failures == {
        "leaked_server": HOSTILE.replace("\x1b", "?"),
        "max_p50_ms": "median latency: 500 ms (wanted: at most 1 ms)",
    }


def test_page_stands_alone_and_shows_what_a_server_said_as_text():
    tags, links = [], []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append(tag)
            links.extend(value for name, value in attributes if name in ("src", "href"))

    failure = Call("f", 1, 2, Outcome.FAILED, error=HOSTILE)
    page = as_html(report_of([*SERVED, failure], findings=[Finding(Check.LEAKED_SERVER, "s", (), HOSTILE)]))
    Reader().feed(page)
    assert ("script" in tags, links, tags.count("svg")) == (False, ["data:,"], 3)
    assert not re.search(r"url\(|@import", page)
    assert all(part in page for part in ("<h1>Failed</h1>", "&lt;script", "rollout begins"))


def test_charts_are_drawn_to_scale():
    low, half, top = charts.BOTTOM, (charts.TOP + charts.BOTTOM) / 2, charts.TOP
    left, middle, right = charts.LEFT, (charts.LEFT + charts.RIGHT) / 2, charts.RIGHT
    chart = charts.stacked([1, 2], {"a": [20, None], "b": [20, 40], "unused": [0, 0]})
    assert {shape.name: list(map(float, re.findall(r"[\d.]+", shape.path))) for shape in chart.shapes} == {
        "a": [left, low, half, middle, low],
        "b": [left, half, top, middle, half, middle, low, top, right, low],
    }
    assert [label for _, label in chart.y_ticks] == ["0", "10", "20", "30", "40"]
    assert charts.lines([1, 2, 3], {"p50": [5, None, 5]}).shapes[0].path.count("M") == 2


@pytest.mark.parametrize(("other", "problem"), [("a", "names the same file"), (".", "cannot write")])
def test_report_file_is_checked_before_the_run(tmp_path, other, problem):
    with pytest.raises(InvalidError, match=f"--html-report: {problem}"):
        require_writable({"audit_report": tmp_path / "a", "html_report": tmp_path / other})
