"""Comparing a run with a stored report. The sample is one that the first release wrote."""

import json
from pathlib import Path

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.errors import InvalidError
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.patches import merged
from muster.loadtest.plan import Plan
from muster.loadtest.reports.baseline import Baseline, compare, read_baseline, require_comparable
from muster.loadtest.reports.data import load_in
from muster.loadtest.scenarios import SCENARIOS
from muster.loadtest.settings import read_settings

SAMPLE = Path(__file__).with_name("first-release-report.json")
REPORT = json.loads(SAMPLE.read_text())


def settings_of(scenario="burst", users=None, **options):
    return read_settings(SCENARIOS[scenario], {"fleet": "another"} | options, "http://a", users)


def stored(tmp_path, change):
    (tmp_path / "report.json").write_text(json.dumps(merged(REPORT, change)))
    return tmp_path / "report.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_first_release_s_report_is_a_baseline_for_the_same_load(tmp_path, encoding):
    (tmp_path / "copy").write_text(SAMPLE.read_text(), encoding=encoding)
    baseline = read_baseline(tmp_path / "copy")
    require_comparable(baseline, load_in(settings_of(), Plan("elsewhere", calls=2)))
    assert baseline.figures["max_p99_ms"] == REPORT["performance"]["latency_ms"]["p99"]
    assert len(baseline.figures) == 5


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": "other"}, "is not a load test's report"),
        ({"version": 2}, "has version 2"),
        ({"verdict": "inconclusive"}, "was inconclusive"),
        ({"scenario": {"options": []}}, "scenario.options is missing"),
        ({"performance": {"latency_ms": {"p99": "12"}}}, "performance.latency_ms.p99 must be a number"),
        ({"performance": {"latency_ms": {"p99": float("nan")}}}, "performance.latency_ms.p99 must be a number"),
        ({"performance": {"failed_percent": None}}, "performance.failed_percent is missing"),
    ],
)
def test_report_that_is_no_baseline_is_refused_with_the_cause(tmp_path, change, cause):
    with pytest.raises(InvalidError, match=f"--baseline: .*{cause}"):
        read_baseline(stored(tmp_path, change))


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "cannot read"), (b"<html>", "not JSON"), (b"\xff", "not JSON"), (b"[]", "not a load")]
)
def test_other_file_is_refused_with_the_cause(tmp_path, content, cause):
    if content:
        (tmp_path / "file").write_bytes(content)
    with pytest.raises(InvalidError, match=cause):
        read_baseline(tmp_path / "file")


@pytest.mark.parametrize(
    ("options", "calls", "cause"),
    [
        ({"scenario": "steady", "rate": 1}, 0, "the scenario was 'burst' there, and is 'steady' here"),
        ({}, 3, "--calls was 2 there, and is 3 here"),
        ({"door": "grpc"}, 2, "--door was 'rest' there"),
        ({"fault": "api-slow"}, 2, "--fault was not set there"),
    ],
)
def test_other_load_is_refused_with_the_difference(options, calls, cause):
    with pytest.raises(InvalidError, match=cause):
        require_comparable(read_baseline(SAMPLE), load_in(settings_of(**options), Plan("games", calls=calls)))


def test_users_must_match_if_the_baseline_has_them(tmp_path):
    closed = {"scenario": {"name": "allocate", "options": {"calls": None, "connections": None, "pause": 0}}}
    load = load_in(settings_of("allocate", users=5), Plan("games"))
    require_comparable(read_baseline(stored(tmp_path, closed)), load)
    with pytest.raises(InvalidError, match="--users was 50 there, and is 5 here"):
        require_comparable(read_baseline(stored(tmp_path, closed | {"run": {"users": 50}})), load)


@pytest.mark.parametrize(
    ("name", "before", "options", "kept", "missed"),
    [
        ("max_p99_ms", 100, {}, 120, 121),
        ("max_p99_ms", 100, {"tolerance_percent": 50}, 150, 151),
        ("max_p50_ms", 5, {}, 15, 16),
        ("max_p50_ms", 5, {"tolerance_ms": 0}, 6, 6.1),
        ("min_rate", 100, {}, 80, 79),
        ("max_refused_percent", 0, {}, 1, 1.1),
        ("max_failed_percent", 2, {"tolerance_points": 0}, 2, 2.1),
    ],
)
def test_tolerance_bounds_each_figure(name, before, options, kept, missed):
    baseline = Baseline("0", "", {}, {name: before})
    results = [compare(baseline, {name: value}, settings_of(**options)) for value in (kept, missed, None)]
    assert [each["figures"][name]["verdict"] for each in results] == ["passed", "failed", "inconclusive"]
