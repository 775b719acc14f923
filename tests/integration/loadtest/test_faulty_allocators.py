"""Every check can fail: real Locust and a real API server, with an allocator that makes one mistake."""

import html
import time

import psutil
import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS

HEADLESS = ("--headless", "--fleet", "arena")
SPECIAL_RUNS = {
    "count_never": ("allocate", "--total-grace", "1"),
    "recycle_a_match": ("churn", "--hold-seconds", "600"),
    "overbook": ("shared",),
}


@pytest.mark.parametrize(
    ("mistake", "check"),
    [
        ("repeat_a_reply", "double_allocation"),
        ("overwrite_a_match", "double_allocation"),
        ("end_a_match", "removed_while_allocated"),
        ("take_two", "leaked_server"),
        ("forget_a_server", "false_refusal"),
        ("skip_the_write", "unstored_allocation"),
        ("count_twice", "wrong_fleet_total"),
        ("count_never", "wrong_fleet_total"),
        ("recycle_a_match", "double_allocation"),
        ("overbook", "overbooked_server"),
    ],
)
def test_mistake_fails_its_own_check_and_no_other(api, namespace, make_fleet, faulty_allocator, locust, mistake, check):
    make_fleet(replicas=3, counters={"rooms": {"capacity": 1}})
    allocator, url = faulty_allocator(mistake)
    # A server that this allocator forgets stays Ready, so every later refusal is a false one too.
    grace, calls = ("0", 8) if check == "false_refusal" else ("600", 3)
    scenario, *options = SPECIAL_RUNS.get(mistake, ["allocate"])
    run = locust(*HEADLESS, "--host", url, "--ready-grace", grace, *options, scenario=scenario)
    run.until(lambda: allocator.calls >= calls)
    if mistake == "count_twice":
        run.until(lambda: api.get(FLEETS, namespace, "arena")["status"].get("allocations") == 4)
    run.process.terminate()

    assert run.wait() == 1
    assert run.failed_checks == {check: [allocator.culprit]}
    assert run.report["calls"]["failed"] == 0
    assert [name for name, result in run.junit.items() if result == "failure"] == [check]
    message = run.report["checks"][check]["findings"][0]["message"]
    assert message in run.output
    assert message in html.unescape(run.page)


def test_stall_counts_against_every_call_that_was_due_during_it(make_fleet, faulty_allocator, locust):
    make_fleet(replicas=8)
    allocator, url = faulty_allocator("hold_the_reply")
    load = ("--rate", "10", "--connections", "1", "--max-p50-ms", "400")
    run = locust(*HEADLESS, "--host", url, "--ready-grace", "600", *load, scenario="steady")
    run.until(lambda: allocator.culprit)
    time.sleep(1.5)
    allocator.release.set()
    run.until(lambda: allocator.calls > 20)
    run.process.terminate()

    assert run.wait() == 1
    figures = run.report["performance"]
    # The 2nd to 8th calls were due 0 to 0.6 s into the stall, and only the 2nd had been sent.
    assert figures["latency_ms"]["p50"] > max(900, figures["service_ms"]["p50"])
    assert (run.failed_checks, run.junit["max_p50_ms"]) == ({}, "failure")


def test_calls_that_a_stall_kept_from_being_sent_make_the_run_inconclusive(make_fleet, faulty_allocator, locust):
    make_fleet(replicas=2)
    allocator, url = faulty_allocator("hold_the_reply")
    run = locust(*HEADLESS, "--host", url, "--connections", "1", "--calls", "5", "-L", "DEBUG", scenario="burst")
    run.until(lambda: allocator.culprit)
    time.sleep(1)
    run.process.terminate()
    run.until(lambda: "Running teardowns" in run.output)
    allocator.release.set()

    assert run.wait() == 3
    assert (run.report["calls"]["allocated"], run.report["calls"]["unsent"]) == (2, 3)


def test_call_in_flight_at_ctrl_c_is_awaited_and_is_no_leak(make_fleet, faulty_allocator, locust):
    make_fleet(replicas=2)
    allocator, url = faulty_allocator("hold_the_reply")
    run = locust(*HEADLESS, "--host", url, "--loglevel", "DEBUG")
    run.until(lambda: allocator.culprit)
    run.press_ctrl_c()
    run.until(lambda: "Running teardowns" in run.output)
    allocator.release.set()

    assert run.wait() == 0
    assert (run.report["verdict"], run.report["servers"]["received"]) == ("passed", 2)


def test_rate_limit_is_a_failed_call_and_no_refusal(make_fleet, faulty_allocator, locust):
    make_fleet(replicas=2)
    allocator, url = faulty_allocator("throttle")
    run = locust(*HEADLESS, "--host", url, "--ready-grace", "0")
    run.until(lambda: allocator.calls >= 3)
    run.process.terminate()

    assert run.wait() == 1
    assert (run.report["verdict"], run.report["calls"]["failed"], run.failed_checks) == ("failed", 1, {})
    assert run.junit["max_failed_percent"] == "failure"
    assert "slow down" in run.output


def test_worker_that_dies_with_its_replies_makes_the_run_inconclusive(make_fleet, faulty_allocator, locust):
    make_fleet(replicas=2)
    allocator, url = faulty_allocator("hold_the_reply")
    run = locust(*HEADLESS, "--host", url, "--processes", "1")
    run.until(lambda: allocator.culprit)
    [worker] = psutil.Process(run.process.pid).children()
    worker.kill()
    run.process.terminate()

    assert run.wait() == 3
    assert (run.report["verdict"], run.failed_checks) == ("inconclusive", {})
    assert "did not report all of its calls" in run.output
    assert run.junit["double_allocation"] == "error"
