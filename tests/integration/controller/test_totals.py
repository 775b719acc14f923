import pytest

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS
from ansible_collections.muster.agones.plugins.module_utils._rules.servers.states import ready_patch
from tests.support.fleets import wait_ready
from tests.support.servers import allocate, change, sdk_allocate, set_state, wait_state
from tests.support.services import service
from tests.support.waiting import eventually


def wait_total(api, namespace, total):
    def reached():
        status = api.get(FLEETS, namespace, "arena")["status"]
        assert (status["totalAllocations"], status["allocations"]) == (total, total)
        return not status["ledger"]["counted"]

    eventually(reached, 60)


def test_every_way_into_allocated_counts_once_and_outlives_its_server(api, namespace, make_fleet, allocator_url):
    make_fleet(replicas=3)
    reused = allocate(allocator_url, namespace)
    sdk_allocate(api, namespace, reused)
    change(api, namespace, reused, ready_patch)
    sdk_allocate(api, namespace, reused)
    brief = allocate(allocator_url, namespace)
    api.delete(GAMESERVERS, namespace, brief)
    wait_state(api, namespace, brief, None)
    as_upstream_does = {
        "status": {"state": "Allocated"},
        "metadata": {"annotations": {"agones.dev/last-allocated": "2026-01-01T00:00:00Z"}},
    }
    foreign = name_of(wait_ready(api, namespace, "arena", 2)[0])
    api.patch(GAMESERVERS, namespace, foreign, as_upstream_does)
    for name in (foreign, reused):
        set_state(api, namespace, name, "Shutdown")
    for name in (foreign, reused):
        wait_state(api, namespace, name, None)
    wait_total(api, namespace, 4)


@pytest.mark.exclusive
def test_the_total_is_exact_across_an_outage_and_a_change_of_leader(
    api, sandbox, namespace, make_fleet, allocator_url, faults
):
    make_fleet(replicas=15)
    taken = [allocate(allocator_url, namespace) for _ in range(5)]
    faults.stop("controller")
    taken += [allocate(allocator_url, namespace) for _ in range(10)]
    for name in taken[::2]:
        set_state(api, namespace, name, "Shutdown")

    with service(sandbox, "controller", "--sidecar-image=sidecar:1", "--lease-seconds=2") as leader:
        faults.start("controller")
        wait_total(api, namespace, 15)
        assert "leading as" in leader.log()
        for name in taken[1::2]:
            set_state(api, namespace, name, "Shutdown")
        leader.process.kill()
    for name in taken:
        wait_state(api, namespace, name, None)
    wait_ready(api, namespace, "arena", 15)
    wait_total(api, namespace, 15)
