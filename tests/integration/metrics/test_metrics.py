from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEET_AUTOSCALERS, FLEETS
from tests.support.autoscalers import autoscaler, buffer
from tests.support.metrics import promtool, scrape
from tests.support.servers import allocate, from_fleet, post, set_state
from tests.support.waiting import eventually

REQUESTS = "agones_gameserver_allocations_duration_seconds_count"


def test_series_follow_a_fleet_and_end_with_it(sandbox, api, namespace, make_fleet, allocator_url):
    # The allocator's series have no namespace, so the name must be this test's alone.
    fleet = namespace
    make_fleet(fleet, 2)
    api.create(FLEET_AUTOSCALERS, namespace, autoscaler(buffer(2, 2), fleet=fleet))
    matches = [allocate(allocator_url, namespace, fleet) for _ in range(2)]
    assert [post(allocator_url, from_fleet(namespace, name))[0] for name in (fleet, "made-up")] == [429, 429]

    def counted():
        found = scrape(sandbox, "controller-1")
        assert found.value("agones_gameservers_allocations_total", namespace=namespace, fleet_name=fleet) == 2
        assert found.value("agones_fleets_replicas_count", name=fleet, type="allocated") == 2
        assert found.value("agones_gameservers_count", fleet_name=fleet, type="Allocated") == 2
        assert found.value("agones_gameservers_total", fleet_name=fleet, type="Ready") == 2
        assert found.value("agones_gameserver_state_duration_count", fleet_name=fleet, type="Ready") == 2
        assert found.value("agones_fleet_autoscalers_limited", fleet_name=fleet) == 1
        assert found.value("agones_gameserver_creation_duration_count", type="none") >= 2
        for queue in ("gameserver", "gameserverset", "fleet", "fleetautoscaler"):
            assert found.value("agones_k8s_client_workqueue_work_duration_seconds_count", queue_name=queue) > 0
        return found

    assert not any(fleet in each.labels.get("endpoint", "") for each in eventually(counted).samples)
    found = scrape(sandbox, "allocator-1")
    assert [found.value(REQUESTS, fleet_name=fleet, status=each) for each in ("Allocated", "UnAllocated")] == [2, 1]
    assert "made-up" not in found.text

    api.delete(FLEET_AUTOSCALERS, namespace, "scaler")
    api.delete(FLEETS, namespace, fleet)
    for name in matches:
        set_state(api, namespace, name, "Shutdown")
    eventually(lambda: all(fleet not in scrape(sandbox, each).text for each in ("controller-1", "allocator-1")))


def test_prometheus_can_read_what_is_served(sandbox):
    for service in ("controller-1", "allocator-1"):
        text = scrape(sandbox, service).text
        assert "muster_leader{" in text
        checked = promtool("check", "metrics", text=text)
        # The names that Agones chose break Prometheus' conventions for suffixes.
        complaints = [
            line for line in checked.stderr.splitlines() if not line.startswith("agones_") or "suffix" not in line
        ]
        assert not complaints
