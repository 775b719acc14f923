"""The figures, from caches that are filled by hand."""

import asyncio
import itertools
import re
from types import SimpleNamespace

import pytest
from prometheus_client import Counter, generate_latest

from ansible_collections.muster.agones.plugins.module_utils._rules.allocation.request_format import parse_request
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import FLEETS, GAMESERVERS, NODES
from ansible_collections.muster.agones.plugins.module_utils._rules.names import FLEET_LABEL
from muster.allocator.calls import Mode
from muster.allocator.errors import AllocationError, Code
from muster.allocator.metrics import AllocationMetrics
from muster.controller.metrics.fleets import autoscaler_families, fleet_families
from muster.controller.metrics.queues import QueueMetrics
from muster.controller.metrics.servers import ServerMetrics
from muster.kube import ApiError, Cache, WorkQueue
from muster.service.measured_client import conflicts, endpoint_of
from muster.service.metrics import Metrics, from_zero
from muster.service.runtime import running
from tests.support.autoscalers import autoscaler, buffer
from tests.support.metrics import Scrape

REQUESTS = "agones_gameserver_allocations_duration_seconds_count"

_versions = itertools.count(1)


def stored(name, namespace="games", labels=None, **fields):
    metadata = {"namespace": namespace, "name": name, "uid": name, "resourceVersion": str(next(_versions))}
    return {"metadata": metadata | {"labels": labels}} | fields


def server(name, state, fleet="arena", **status):
    return stored(name, labels={FLEET_LABEL: fleet}, status={"state": state} | status)


def scrape(metrics):
    return Scrape(generate_latest(metrics.registry).decode())


class World:
    def __init__(self):
        self.fleets, self.servers, self.nodes = (Cache(None, each) for each in (FLEETS, GAMESERVERS, NODES))
        self.fleets.remember(stored("arena", spec={}, status={"totalAllocations": 41}))
        self.servers.remember(server("old", "Ready", nodeName="n1"))
        self.now = 0
        self.watcher = ServerMetrics(self.fleets, self.servers, self.nodes, lambda: self.now)
        self.metrics = Metrics("controller")
        self.metrics.add(self.watcher.families)

    def scrape(self):
        return scrape(self.metrics)


def test_states_are_counted_and_timed_from_the_changes_seen():
    world = World()
    world.servers.remember(server("new", "Starting"))
    world.now = 3
    for name in ("new", "new"):
        world.servers.remember(server(name, "Ready"))
    world.servers.remember(server("old", "Allocated", players={"count": 2, "capacity": 10}))
    found = world.scrape()
    assert [found.value("agones_gameservers_count", type=each) for each in ("Ready", "Allocated", "Error")] == [1, 1, 0]
    assert [found.value("agones_gameservers_total", type=each) for each in ("Ready", "Allocated", "Error")] == [1, 1, 0]
    assert found.value("agones_gameserver_state_duration_sum", fleet_name="arena", namespace="games") == 3
    assert found.value("agones_gameservers_allocations_total", fleet_name="arena") == 41
    assert found.value("agones_gameserver_player_connected_total", name="old") == 2
    assert found.value("agones_gameserver_player_capacity_total", name="old") == 8


def test_series_end_with_their_fleet_and_no_other_s_do():
    world = World()
    duel = world.fleets.remember(stored("duel"))
    for fleet, state in itertools.product(("arena", "duel"), ("Starting", "Ready")):
        world.servers.remember(server(f"{fleet}-1", state, fleet))
    assert world.scrape().having("agones_gameserver_state_duration_count", fleet_name="duel")
    world.fleets.forget(duel)
    assert not world.scrape().having(fleet_name="duel")
    assert world.scrape().value("agones_gameservers_total", fleet_name="arena", type="Ready") == 1


def test_labels_and_states_that_name_nothing_make_no_series():
    world = World()
    made = [world.servers.remember(server(f"s{n}", f"Odd{n}", f"fleet{n}")) for n in range(20)]
    for each in made:
        world.servers.remember(server(each["metadata"]["name"], "Allocated", "nowhere"))
    found = world.scrape()
    assert not re.search(r"Odd|fleet[0-9]|nowhere", found.text)
    assert found.value("agones_gameservers_allocations_total", fleet_name="none") == 20
    for each in made:
        world.servers.forget(each)
    assert not world.scrape().having(fleet_name="none")


def test_nodes():
    world = World()
    for name, taints in (("n1", []), ("n2", []), ("n3", [{"key": "agones.dev/agones-system"}])):
        world.nodes.remember(stored(name, "", spec={"taints": taints}))
    found = world.scrape()
    assert [found.value("agones_nodes_count", empty=each) for each in ("true", "false")] == [1, 1]
    assert [found.value(f"agones_gameservers_node_count_{part}") for part in ("count", "sum")] == [2, 1]


def test_only_a_leader_reports_fleets_and_autoscalers():
    spec = {"replicas": 9, "template": {"spec": {"counters": {"rooms": {}}, "lists": {"players": {}}}}}
    status = {"readyReplicas": 4, "updatedReplicas": 6, "conditions": [{"type": "Stalled", "status": "True"}]}
    status |= {"counters": {"rooms": {"allocatedCount": 3}, "stray": {}}, "lists": {"players": {"capacity": 90}}}
    scaler = autoscaler(buffer("20%", 50, minReplicas=2)) | stored("scaler", status={"ableToScale": True})
    metrics = Metrics("controller")
    fleets = [stored("arena", spec=spec, status=status)]
    with metrics.leading(lambda: fleet_families(fleets), lambda: autoscaler_families([scaler])):
        found = scrape(metrics)
    for metric, labels, value in [
        ("muster_leader", {}, 1),
        ("muster_fleet_condition", {"type": "Stalled"}, 1),
        ("agones_fleets_replicas_count", {"name": "arena", "namespace": "games", "type": "desired"}, 9),
        ("agones_fleets_replicas_count", {"type": "ready"}, 4),
        ("agones_fleet_rollout_percent", {"type": "current_replicas"}, 6),
        ("agones_fleet_counters", {"type": "allocated_count"}, 3),
        ("agones_fleet_lists", {"list": "players", "type": "total_capacity"}, 90),
        ("agones_fleet_autoscalers_able_to_scale", {"name": "scaler", "fleet_name": "arena"}, 1),
        ("agones_fleet_autoscalers_limited", {}, 0),
        ("agones_fleet_autoscalers_buffer_limits", {"type": "max"}, 50),
        ("agones_fleet_autoscalers_buffer_size", {"type": "percentage"}, 20),
    ]:
        assert found.value(metric, **labels) == value, metric
    assert not scrape(metrics).having(namespace="games")
    assert scrape(metrics).value("muster_leader") == 0


async def test_a_caller_cannot_make_up_a_label():
    metrics = Metrics("allocator")
    allocations = AllocationMetrics(Cache(None, FLEETS), metrics.registry)
    arena, namesake = (allocations.fleets.remember(stored("arena", each)) for each in ("games", "other"))

    def asking(fleet, namespace="games"):
        return parse_request({"namespace": namespace, "selectors": [{"matchLabels": {FLEET_LABEL: fleet}}]})

    async def granted(request, _mode):
        fleet = dict(request.selectors[0].labels.labels)[FLEET_LABEL]
        conflicts.get().count += fleet == "arena"
        return {"metadata": {"labels": {FLEET_LABEL: fleet}}}

    async def refused(_request, _mode):
        raise AllocationError(Code.RESOURCE_EXHAUSTED, "none left")

    for fleet in ("arena", "made-up-1", "made-up-2"):
        await allocations.measuring(granted)(asking(fleet), Mode.ALLOCATE)
        with pytest.raises(AllocationError):
            await allocations.measuring(refused)(asking(fleet), Mode.ALLOCATE)
    with pytest.raises(AllocationError):
        await allocations.measuring(refused)(asking("arena"), Mode.DRY_RUN)
    found = scrape(metrics)
    counts = {(each.labels["fleet_name"], each.labels["status"]): each.value for each in found.having(REQUESTS)}
    made = {(f, s): n for f, n in (("arena", 1), ("none", 2)) for s in ("Allocated", "UnAllocated")}
    assert counts == made | {("none", "error"): 0}
    found = scrape(metrics)
    by_namespace = [each for each in found.having("muster_allocation_requests_total") if each.value]
    assert {tuple(each.labels[name] for name in ("fleet_name", "status")): each.value for each in by_namespace} == made
    assert {each.labels["namespace"] for each in by_namespace} == {"games"}
    assert found.value("muster_allocation_wait_seconds_count", namespace="games", fleet_name="arena") == 1
    assert found.value("muster_allocation_requests_total", namespace="other", fleet_name="arena", status="error") == 0
    assert found.value("agones_gameserver_allocations_retry_total_sum") == 1
    allocations.fleets.forget(arena)
    assert scrape(metrics).having(fleet_name="arena")
    allocations.fleets.forget(namesake)
    assert not scrape(metrics).having(fleet_name="arena")
    with pytest.raises(AllocationError):
        await allocations.measuring(refused)(asking("arena", "made-up"), Mode.ALLOCATE)
    found = scrape(metrics)
    assert {each.labels.get("namespace") for each in found.samples} == {None, "none"}
    assert found.value("muster_allocation_requests_total", status="UnAllocated") == 1


async def test_a_queue_shows_what_waits_what_runs_and_what_failed(monkeypatch):
    stuck, clock = asyncio.Event(), SimpleNamespace(now=0, perf_counter=lambda: clock.now)
    monkeypatch.setattr("muster.kube.queue.time", clock)

    async def reconcile(key):
        clock.now += 3 if key[1] == "failing" else 5
        if key[1] == "failing":
            raise ApiError(500, "down")
        stuck.set()
        await asyncio.Event().wait()

    def figure(name):
        return scrape(metrics).value(f"agones_k8s_client_workqueue_{name}", queue_name="fleet")

    queue, metrics = WorkQueue("fleet", reconcile, workers=1), Metrics("controller")
    metrics.add(QueueMetrics([queue]).families)
    for name in ("failing", "stuck", "waiting", "waiting"):
        queue.add(("games", name))
    assert [figure(name) for name in ("depth", "items_total", "unfinished_work_seconds")] == [3, 3, 0]
    clock.now += 2
    async with running(queue.run()):
        await stuck.wait()
        assert [figure(name) for name in ("retries_total", "latency_seconds_count")] == [1, 1]
        assert (figure("latency_seconds_sum"), figure("work_duration_seconds_sum")) == (2, 3)
        assert (figure("unfinished_work_seconds"), figure("longest_running_processor")) == (5, 5e6)
        assert scrape(metrics).value("agones_healthcheck_status", check="fleet-workerqueue") == 0
        clock.now += 30
        assert scrape(metrics).value("agones_healthcheck_status", check="fleet-workerqueue") == 1


@pytest.mark.parametrize(
    ("path", "endpoint"),
    [
        (NODES.path(), "/api/v1/nodes"),
        (NODES.path(None, "n1"), "/api/v1/nodes/{name}"),
        ("/api/v1/namespaces/games", "/api/v1/namespaces/{name}"),
        (FLEETS.path("games"), "/apis/agones.dev/v1/namespaces/{namespace}/fleets"),
        (FLEETS.path("games", "a/b", "status"), "/apis/agones.dev/v1/namespaces/{namespace}/fleets/{name}/status"),
    ],
)
def test_an_endpoint_names_no_object(path, endpoint):
    assert endpoint_of(path) == endpoint


@pytest.mark.parametrize(("unscraped_for", "first"), [(30, 0), (3600, 2)])
def test_a_new_counter_is_first_scraped_as_zero_unless_its_count_may_be_old(unscraped_for, first):
    counter, metrics, now = Counter("ends_total", "", ["fleet"], registry=None), Metrics("controller"), [0]
    metrics.add(from_zero(counter.collect, lambda: now[0]))
    counter.labels("arena").inc(2)
    now[0] += unscraped_for
    assert scrape(metrics).value("ends_total") == first
    counter.labels("duel").inc()
    for expected in ([2, 0], [2, 1]):
        assert [each.value for each in scrape(metrics).having("ends_total")] == expected
