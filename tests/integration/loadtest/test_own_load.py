"""The audit of a load that is not the harness's: an outside program's, and a studio's own locustfile's."""

import shlex
import sys

import psutil
import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import key_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import shutdown_patch
from tests.support.servers import change, sdk_allocate

HEADLESS = ("--headless", "--fleet", "arena")
LOCUSTFILE = """
from locust import HttpUser, constant, events, task
from muster.loadtest import attach_audit, audited_call

attach_audit()

@events.quitting.add_listener
def own_exit_code(environment, **_):
    environment.process_exit_code = 0 if environment.parsed_options.worker else {code}

class Player(HttpUser):
    wait_time = constant(0.1)

    @task
    def find_a_match(self):
        with audited_call() as call:
            reply = self.client.post("/", json={{"metadata": {{}}}})
            call.allocated(reply.json()["gameServerName"]) if reply.ok else call.refused()
"""


@pytest.fixture
def own_locustfile(make_fleet, faulty_allocator, locust, tmp_path):
    def start(behaviour, *options, exit_code=0):
        make_fleet(replicas=3)
        allocator, url = faulty_allocator(behaviour)
        (path := tmp_path / "studio/locustfile.py").parent.mkdir()
        path.write_text(LOCUSTFILE.format(code=exit_code))
        return allocator, locust(*HEADLESS, "--host", url, "--ready-grace", "600", *options, scenario=path)

    return start


@pytest.mark.parametrize(
    ("mistake", "check", "options"),
    [("repeat_a_reply", "double_allocation", ("--processes", "1")), ("take_two", "leaked_server", ())],
)
def test_audit_fails_a_locustfile_that_would_exit_with_0(own_locustfile, mistake, check, options):
    allocator, run = own_locustfile(mistake, *options)
    run.until(lambda: allocator.calls >= 3)
    run.process.terminate()

    assert run.wait() == 1
    assert run.failed_checks == {check: [allocator.culprit]}


def test_locustfile_keeps_its_exit_code_and_its_call_in_flight_is_awaited(own_locustfile):
    allocator, run = own_locustfile("hold_the_reply", "--loglevel", "DEBUG", exit_code=7)
    run.until(lambda: allocator.culprit)
    run.press_ctrl_c()
    run.until(lambda: "Running teardowns" in run.output)
    allocator.release.set()

    assert run.wait() == 7
    assert (run.report["headline"], run.report["servers"]["received"]) == ("PASSED", 2)


def test_watch_finds_what_the_cluster_shows_and_ends_its_command(api, namespace, make_fleet, locust):
    ended, twice, _ = make_fleet(replicas=3)
    run = locust(*HEADLESS, "--command", "sleep 600", scenario="watch")
    [command] = run.until(lambda: "The audit is watching" in run.output and psutil.Process(run.process.pid).children())
    for server in (ended, twice, twice):
        sdk_allocate(api, *key_of(server))
    change(api, *key_of(ended), shutdown_patch)
    run.process.terminate()

    assert run.wait() == 1
    assert run.failed_checks == {"removed_while_allocated": [name_of(ended)], "allocated_again": [name_of(twice)]}
    assert (run.report["fleet_total"], run.junit["double_allocation"]) == ({"before": 0, "after": 2}, "skipped")
    assert not command.is_running()


def test_watch_of_a_command_that_fails_is_inconclusive(make_fleet, locust):
    make_fleet(replicas=1)
    run = locust(*HEADLESS, "--command", shlex.join([sys.executable, "-Ic", "raise SystemExit(4)"]), scenario="watch")
    assert run.wait() == 3
    assert "--command ended with exit code 4" in run.output
