"""Each scenario with two workers, against Muster's allocator. Between them they use every door."""

import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import (
    annotations_of,
    dig,
    key_of,
    labels_of,
    name_of,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ALLOCATED, READY
from muster.loadtest.recording.evidence import MATCH_LABEL
from muster.loadtest.running.fleet_changes import BUILD_ANNOTATION
from tests.support.allocators import Pki, allocator
from tests.support.fleets import servers_of
from tests.support.servers import sdk_allocate

# The grace is for a machine that is busy with other tests.
DISTRIBUTED = ("--headless", "--fleet", "arena", "--processes", "2", "--ready-grace", "10")


def passed(run):
    assert run.wait() == 0, run.output
    assert (run.report["verdict"], run.report["run"]["workers"]) == ("passed", 2)
    assert run.report["checks"]["wrong_fleet_total"]["verdict"] == "passed"
    assert set(run.junit.values()) == {"skipped"}
    return run.report


def test_burst_over_grpc_with_mtls_ends_by_itself(sandbox, api, namespace, make_fleet, locust, tmp_path):
    make_fleet(replicas=6)
    make_fleet("bystander", 1)
    pki = Pki(tmp_path / "pki")
    with allocator(sandbox, *pki.flags) as secure:
        door = ("--door", "grpc", "--host", secure.url, "--allocator-ca", "pki/ca.crt")
        stranger = locust("--headless", "--fleet", "arena", *door, scenario="burst")
        assert stranger.wait() == 1
        assert (stranger.report["calls"]["failed"], stranger.report["calls"]["allocated"]) == (6, 0)

        identity = ("--client-cert", "pki/client.crt", "--client-key", "pki/client.key")
        report = passed(locust(*DISTRIBUTED, *door, *identity, "--calls", "9", scenario="burst"))

    assert report["calls"] == {"allocated": 6, "refused": 3, "failed": 0, "abandoned": 0, "unsent": 0}
    assert report["fleet_total"] == {"before": 0, "after": 6}
    assert len(servers_of(api, namespace, "bystander", READY)) == 1


@pytest.mark.parametrize("door", ["rest", "grpc"])
def test_no_capacity_is_a_refusal_whatever_status_the_allocator_gives_it(sandbox, make_fleet, locust, door):
    make_fleet(replicas=1)
    with allocator(sandbox, "--http-unallocated-status-code=503") as other:
        run = locust(
            "--headless", "--fleet", "arena", "--door", door, "--host", other.url, "--calls=2", scenario="burst"
        )
        assert run.wait() == 0, run.output
    assert run.report["calls"] == {"allocated": 1, "refused": 1, "failed": 0, "abandoned": 0, "unsent": 0}


def test_steady_through_kubernetes_shares_its_rate_between_the_workers(api, namespace, make_fleet, locust):
    make_fleet(replicas=5)
    run = locust(*DISTRIBUTED, "--door", "kubernetes", "--rate", "10", "--run-time", "8", scenario="steady")
    report = passed(run)

    calls = report["calls"]
    assert (calls["allocated"], calls["refused"] > 0) == (5, True)
    assert calls["allocated"] + calls["refused"] <= 10 * report["performance"]["seconds"] + 2
    assert len(servers_of(api, namespace, "arena", ALLOCATED)) == 5
    assert report["series"]["servers"][-1]["states"]["allocated"] == 5
    assert "allocate (no capacity)" in run.output


def test_churn_reuses_and_replaces_servers_and_ends_only_its_own_matches(api, namespace, make_fleet, locust):
    [earlier, *_] = make_fleet(replicas=4)
    sdk_allocate(api, *key_of(earlier))
    run = locust(*DISTRIBUTED, "-u", "2", "-r", "2", "--hold-seconds", "0.3", scenario="churn")
    run.until(lambda: dig(api.get(FLEETS, namespace, "arena"), "status", "allocations") > 12)
    run.press_ctrl_c()
    report = passed(run)

    servers = report["servers"]
    assert servers["allocated_before"] == 1
    assert servers["reused"] > 0
    assert servers["received"] > 3
    assert servers["matches_started"] == report["calls"]["allocated"] <= servers["matches_ended"] + 3
    assert report["fleet_total"] == {"before": 1, "after": 1 + report["calls"]["allocated"]}
    assert name_of(earlier) in map(name_of, servers_of(api, namespace, "arena", ALLOCATED))
    assert not any(MATCH_LABEL in labels_of(server) for server in servers_of(api, namespace, "arena", READY))


def test_capacity_finds_the_rate_at_which_a_small_fleet_runs_out(api, namespace, make_fleet, locust):
    make_fleet(replicas=4)
    # The first step has a server for each of its calls, however slow the machine.
    steps = ("--start-rate", "2", "--step-seconds", "2", "--hold-seconds", "1", "--precision-percent", "100")
    report = passed(locust(*DISTRIBUTED, *steps, "--max-p99-ms", "30000", scenario="capacity"))

    found = report["capacity"]
    assert [step["rate"] for step in found["steps"]] == [2 ** (at + 1) for at in range(len(found["steps"]))]
    assert [step["held"] for step in found["steps"]] == [True] * (len(found["steps"]) - 1) + [False]
    assert (found["rate"], found["ran_out"]) == (found["steps"][-2]["rate"], "ready_servers")
    assert sum(report["calls"].values()) == sum(2 * step["rate"] for step in found["steps"])
    assert not servers_of(api, namespace, "arena", ALLOCATED)


def test_shared_servers_are_filled_to_their_capacity(api, namespace, make_fleet, locust):
    make_fleet(replicas=3, lists={"players": {"capacity": 8, "values": ["host"]}})
    run = locust(*DISTRIBUTED, "--door", "grpc", "-u", "10", "-r", "10", scenario="shared")

    def seated():
        return [len(each["status"]["lists"]["players"]["values"]) for each in servers_of(api, namespace, "arena")]

    run.until(lambda: seated() == [8, 8, 8])
    run.process.terminate()
    report = passed(run)

    assert (report["calls"]["allocated"], report["servers"]["matches_started"]) == (21, 3)
    assert report["checks"]["overbooked_server"]["verdict"] == "passed"


def test_scale_down_spares_every_match(api, namespace, make_fleet, locust):
    make_fleet(replicas=24)
    change = ("--change-after", "0", "--scale-seconds", "3")
    report = passed(locust(*DISTRIBUTED, "--rate", "3", *change, scenario="scale_down"))

    matches = len(servers_of(api, namespace, "arena", ALLOCATED))
    assert (report["calls"]["allocated"], report["servers"]["retired_idle"]) == (matches, 24 - matches)
    assert api.get(FLEETS, namespace, "arena")["spec"]["replicas"] == 0
    assert [event["message"] for event in report["events"]] == ["scale-down begins", "scale-down ends"]


def test_rollout_replaces_every_idle_server(api, namespace, make_fleet, locust):
    make_fleet(replicas=10, simulate="slow", simulate_seconds=0.5)
    matches = ("--hold-seconds", "0.5", "--reuse-percent", "100")
    report = passed(locust(*DISTRIBUTED, "--rate", "6", *matches, "--change-after", "0", scenario="rollout"))

    assert report["servers"]["received_during_scale_down"] > 0
    builds = [annotations_of(server).get(BUILD_ANNOTATION) for server in servers_of(api, namespace, "arena", READY)]
    # One of the old build may have come back from a match at the very end.
    assert builds.count(report["run"]["id"]) > builds.count(None)
