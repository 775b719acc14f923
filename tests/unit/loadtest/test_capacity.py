"""The search for the highest rate, and what it blames."""

import pytest

from muster.loadtest.audit.verdict import audit
from muster.loadtest.plan import Plan
from muster.loadtest.recording.evidence import Call, Expectations, Outcome
from muster.loadtest.reports.baseline import Baseline
from muster.loadtest.reports.capacity import Trial, capacity_of, judge_step, next_rate
from muster.loadtest.reports.data import RunFacts, build_report
from muster.loadtest.reports.junit import as_junit
from muster.loadtest.reports.page import as_html
from muster.loadtest.reports.text import describe
from muster.loadtest.scenarios import SCENARIOS
from muster.loadtest.settings import read_settings
from tests.unit.loadtest.histories import evidence_of, given_to, server, window


def settings_of(**options):
    return read_settings(SCENARIOS["capacity"], {"fleet": "arena"} | options, "http://a")


def calls(count, start=0, outcome=Outcome.ALLOCATED, took=0.01, waited=0):
    sent = [start + number / 100 + waited for number in range(count)]
    return [Call(f"{outcome}{at}", at, at + took, outcome, waited=waited, error="HTTP 500") for at in sent]


GOOD, REFUSED, FAILED = calls(100), calls(10, 1, Outcome.REFUSED), calls(10, 1, Outcome.FAILED)


def trial(made, rate=10, fewest_ready=0, cpu_percent=20, **more):
    return Trial(rate, made, fewest_ready, cpu_percent, **more)


@pytest.mark.parametrize(
    ("tried", "ran_out", "evidence"),
    [
        (trial(GOOD + REFUSED[:1], cpu_percent=99), None, None),
        (trial(GOOD + REFUSED), "ready_servers", "down to 0 Ready"),
        (trial(GOOD + REFUSED, fewest_ready=80), "errors", "at least 80 servers were Ready"),
        (trial(GOOD + FAILED), "errors", "HTTP 500"),
        (trial(calls(100, took=2)), "latency", "2,000 ms"),
        (trial(calls(100, took=2) + REFUSED), "latency", "2,000 ms"),
        (trial(calls(100, 2, took=2) + REFUSED), "ready_servers", "refused"),
        (trial(calls(100, took=2), cpu_percent=97), "load_generator", "97% of a core"),
        (trial(calls(100, waited=2)), "load_generator", "sent calls late"),
        (trial(calls(100, waited=2), queued=90), "load_generator", "raise --connections"),
        (trial(calls(100, took=0.5, waited=2), queued=90), "latency", "up from a median of 10 ms"),
        (trial(GOOD, unsent=5), "load_generator", "sent calls late"),
    ],
)
def test_step_names_what_ran_out_first(tried, ran_out, evidence):
    step = judge_step(tried, settings_of(), [judge_step(trial(GOOD), settings_of(), [])])
    assert (step["held"], step["ran_out"]) == (ran_out is None, ran_out)
    assert evidence in step["evidence"] if evidence else step["evidence"] is None


def test_rate_that_served_nobody_does_not_hold_without_thresholds():
    assert judge_step(trial(REFUSED), settings_of(max_refused_percent=""), [])["ran_out"] == "ready_servers"


def search(limit, settings, beyond=GOOD + REFUSED, **more):
    steps = []
    while (rate := next_rate(steps, settings)) is not None:
        steps.append(judge_step(trial(GOOD if rate <= limit else beyond, rate, **more), settings, steps))
    return steps


@pytest.mark.parametrize("limit", [5, 7, 40, 333, 999])
def test_search_ends_within_its_precision_below_the_limit(limit):
    found = capacity_of(search(limit, settings_of()), settings_of())
    assert found["rate"] <= limit < found["rate"] * 1.1
    assert len(found["steps"]) <= 13


def report_of(steps, settings, baseline=None):
    evidence = evidence_of([given_to("a", "s", 1)], [window(server("s", (0, "Ready"), (1.1, "Allocated", "a")))])
    run = RunFacts("1", "2030-01-01T00:00:00Z", "2030-01-01T00:00:10Z", 1, steps=steps)
    return build_report(audit(evidence, Expectations()), evidence, settings, Plan("games"), run, baseline)


@pytest.mark.parametrize(
    ("limit", "options", "cpu", "verdict", "words"),
    [
        (40, {}, 20, "passed", "sustained 40 calls a second; at 42.5, Ready servers ran out first"),
        (40, {"min_rate": 41}, 20, "failed", "allocations: 40/s (wanted: at least 41/s)"),
        (40, {"min_rate": 41}, 95, "inconclusive", "the cluster may sustain more"),
        (99, {"max_rate": 30}, 20, "passed", "sustained 30 calls a second, which is --max-rate: no limit was reached"),
        (99, {"max_rate": 30, "min_rate": 50}, 20, "inconclusive", "no limit was reached"),
        (1, {}, 20, "failed", "rate held; at 5, Ready servers ran out first"),
        (1, {}, 95, "inconclusive", "rate held; at 5, the load generator ran out first"),
    ],
)
def test_verdict_of_a_search(limit, options, cpu, verdict, words):
    settings = settings_of(**options)
    report = report_of(search(limit, settings, cpu_percent=cpu), settings)
    assert report["verdict"] == verdict
    assert all(words.lower() in form(report).lower() for form in (describe, as_html, as_junit))


@pytest.mark.parametrize("played", [0, 2])
def test_unfinished_search_is_inconclusive(played):
    report = report_of(search(40, settings_of())[:played], settings_of())
    assert (report["verdict"], "did not finish" in describe(report)) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("before", "cpu", "verdict"), [(50, 20, "passed"), (51, 20, "failed"), (51, 95, "inconclusive")]
)
def test_rate_is_compared_with_the_baselines(before, cpu, verdict):
    baseline = Baseline("0", "2029-01-01T00:00:00Z", {}, {"min_rate": before})
    assert report_of(search(40, settings_of(), cpu_percent=cpu), settings_of(), baseline)["verdict"] == verdict
