"""Every check can fail: real Locust and a real API server, with an allocator that makes one mistake."""

import psutil
import pytest

HEADLESS = ("--headless", "--fleet", "arena")


def failed_checks(report):
    return {
        name: [finding["server"] for finding in check["findings"]]
        for name, check in report["checks"].items()
        if check["verdict"] == "failed"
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
    ],
)
def test_mistake_fails_its_own_check_and_no_other(make_fleet, faulty_allocator, locust, mistake, check):
    make_fleet(replicas=3)
    allocator, url = faulty_allocator(mistake)
    # A server that this allocator forgets stays Ready, so every later refusal is a false one too.
    grace, calls = ("0", 8) if check == "false_refusal" else ("600", 3)
    run = locust(*HEADLESS, "--host", url, "--ready-grace", grace)
    run.until(lambda: allocator.calls >= calls)
    run.process.terminate()

    assert run.wait() == 1
    assert failed_checks(run.report) == {check: [allocator.culprit]}
    assert run.report["calls"]["failed"] == 0
    assert allocator.culprit in run.output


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
    assert (run.report["verdict"], run.report["calls"]["failed"]) == ("passed", 1)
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
    assert (run.report["verdict"], failed_checks(run.report)) == ("inconclusive", {})
    assert "did not report all of its calls" in run.output
