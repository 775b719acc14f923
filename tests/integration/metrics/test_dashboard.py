"""The dashboard's queries and the alerts, on a real Prometheus that scrapes two controllers and two allocators."""

import re
import signal

import pytest
import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import (
    FLEET_AUTOSCALERS,
    FLEETS,
    NODES,
    PODS,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.names import PROGRESS_DEADLINE_ANNOTATION
from tests.support.allocators import allocator
from tests.support.autoscalers import autoscaler, buffer
from tests.support.clusters.nodes import on_private_nodes, private_nodes
from tests.support.fleets import fleet, server_spec, wait_ready
from tests.support.metrics import health_port
from tests.support.prometheus import ALERTS, DASHBOARD, PANELS, expanded, prometheus
from tests.support.servers import allocate, at_once, from_fleet, post, set_state
from tests.support.services import service
from tests.support.waiting import eventually

# The series that Agones' dashboards read, with the labels by which they select or group them.
CONTROLLER = 'app="agones", agones_dev_role="controller", kubernetes_pod_name=~"agones-controller-.+"'
ALLOCATOR = 'app="agones", multicluster_agones_dev_role="allocator", kubernetes_pod_name=~"agones-allocator-.+"'
OF_EACH_PROCESS = (
    *("up", "process_start_time_seconds", "process_cpu_seconds_total", "process_open_fds"),
    *("process_resident_memory_bytes", "process_virtual_memory_bytes", "agones_k8s_client_http_request_total"),
    "agones_k8s_client_http_request_duration_seconds_sum",
)
FOR_AGONES = {
    "gameservers_count gameservers_total gameserver_state_duration_sum": "namespace fleet_name type",
    "fleets_replicas_count fleet_rollout_percent": "namespace name type",
    "fleet_autoscalers_able_to_scale fleet_autoscalers_limited": "namespace name fleet_name",
    "fleet_autoscalers_current_replicas_count fleet_autoscalers_desired_replicas_count": "namespace name",
    "fleet_autoscalers_buffer_size fleet_autoscalers_buffer_limits": "namespace name type",
    "gameserver_allocations_duration_seconds_bucket": "fleet_name status le",
    "gameservers_node_count_bucket": "le",
    "nodes_count": "empty",
    "healthcheck_status": "check",
    "k8s_client_workqueue_depth k8s_client_workqueue_items_total k8s_client_workqueue_retries_total": "queue_name",
    "k8s_client_workqueue_latency_seconds_sum k8s_client_workqueue_work_duration_seconds_sum": "queue_name",
}


@pytest.fixture
def standby(sandbox):
    with service(sandbox, "controller", "--sidecar-image=example.com/sidecar:1", wait=False) as started:
        yield started


@pytest.fixture
def follower(sandbox):
    with allocator(sandbox, wait=False) as started:
        yield started


@pytest.fixture
def monitor(sandbox, standby, follower, tmp_path):
    ports = {
        "controller": [health_port(sandbox, "controller-1"), standby.health_port],
        "allocator": [health_port(sandbox, "allocator-1"), follower.health_port],
    }
    with prometheus(tmp_path, ports) as started:
        yield started


def shows(monitor, namespace, expected, fleet=".*"):
    """Waits until each panel shows its number, or its values by legend, of which those that are 0 may be left out."""

    def matches():
        for title, values in expected.items():
            shown = monitor.shown(title, namespace=namespace, fleet=fleet)
            wanted = dict.fromkeys(shown, 0) | values if isinstance(values, dict) else {title: values}
            assert shown, title
            assert shown == wanted, title
        return True

    eventually(matches, 60, interval=0.5)


def check_that_every_query_has_data(monitor):
    for title, panel in PANELS.items():
        for target in panel["targets"]:
            found = (monitor.now if target["instant"] else monitor.since_start)(expanded(target["expr"]))
            assert found, title
            assert not re.search("'(NaN|.Inf)'", str(found)), title
    for variable in DASHBOARD["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", expanded(variable["query"])).groups()
        assert monitor.get(f"label/{label}/values", **{"match[]": series})
    for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]:
        # With `bool`, a comparison answers 0 where it would drop the series, so a quiet alert has data too.
        assert monitor.now(re.sub(r" (==|>=|>|<) ", r" \1 bool ", rule["expr"])), rule["alert"]


def check_the_series_for_agones(monitor):
    for pods in (CONTROLLER, ALLOCATOR):
        for name in OF_EACH_PROCESS:
            assert len(monitor.now(f"count by (instance) ({name}{{{pods}}})")) == 2, (name, pods)
    for names, labels in FOR_AGONES.items():
        for name in names.split():
            found = monitor.now(f"agones_{name}")
            assert found, name
            assert all(set(labels.split()) <= each["metric"].keys() for each in found), name


def raised(monitor, namespace=None):
    alerts = (each["labels"] for each in monitor.get("alerts")["alerts"])
    return {labels["alertname"] for labels in alerts if labels.get("namespace") == namespace}


@pytest.mark.exclusive
def test_the_dashboard_tells_what_happened(faults, api, namespace, allocator_url, standby, follower, monitor):
    with private_nodes(api, namespace, 1, pods=1) as (node,):
        # The fleet duel wants more servers than its autoscaler allows, and than its only node has room for.
        duel = on_private_nodes(fleet("duel", 2), namespace)
        duel["metadata"]["annotations"] = {PROGRESS_DEADLINE_ANNOTATION: "5"}
        for manifest in (fleet("arena", 12), duel):
            api.create(FLEETS, namespace, manifest)
        api.create(FLEET_AUTOSCALERS, namespace, autoscaler(buffer(2, 2), fleet="duel"))
        api.create(FLEET_AUTOSCALERS, namespace, autoscaler(buffer(2, 2), "lost", fleet="missing"))
        wait_ready(api, namespace, "arena", 12)
        eventually(lambda: len(monitor.now("up == 1")) == 4 and follower.is_ready() and standby.is_ready(), 60)
        quiet = ("Fleets with none", "Requests that got no server", "Matches cut short", "Share cut short")
        shows(monitor, namespace, {"Servers to hand out": 13, "Control plane": 2} | dict.fromkeys(quiet, 0))
        shows(monitor, "empty", dict.fromkeys(["Servers to hand out", "Matches running", *quiet], 0))

        urls = [allocator_url, follower.url]
        matches = at_once(lambda url: allocate(url, namespace), urls * 6)
        assert [post(url, from_fleet(namespace))[0] for url in urls * 2] == [429] * 4
        allocate(allocator_url, namespace, "duel")
        shows(
            monitor,
            namespace,
            {
                "Servers to hand out": 0,
                "Fleets with none": 2,
                "Requests that got no server": pytest.approx(4 / 17, abs=0.02),
                "Autoscalers' use of maxReplicas": {f"{namespace}/duel": 1},
                "Matches running": 13,
                "Servers that fit on no node": 1,
            },
        )
        assert monitor.shown("Fullest nodes")[node] == 1
        # The alert's series has only now appeared, and it takes refusals that go on.
        statuses = set()

        def ask_and_list_alerts():
            statuses.add(post(allocator_url, from_fleet(namespace))[0])
            return raised(monitor)

        eventually(lambda: "AllocationsAreRefused" in ask_and_list_alerts(), interval=0.5)
        assert statuses == {429}
        api.patch(NODES, None, node, {"spec": {"unschedulable": True}})

        for name, state in zip(matches, ("Shutdown", "Shutdown", "Ready"), strict=False):
            set_state(api, namespace, name, state)
        for name in matches[3:9]:
            api.patch(PODS, namespace, name, {"status": {"phase": "Failed"}}, subresource="status")
        api.patch(
            FLEETS, namespace, "arena", {"spec": {"template": {"spec": server_spec(image="example.com/arena:2")}}}
        )
        rolled_out = {
            "Servers, by build": {"newest ready": 9, "older in_use": 3},
            "Servers of older builds": 3,
            "Servers to hand out": 9,
            "Ended matches, by reason": {"shutdown": 2, "reused": 1, "crashed": 6},
            "Matches ended": pytest.approx(9, abs=1),
            "Share cut short": pytest.approx(6 / 9, abs=0.02),
        }
        shows(monitor, namespace, rolled_out, fleet="arena")
        troubles = {
            "State of each fleet": {f"{namespace}/arena": 1, f"{namespace}/duel": 3},
            "Fleets that are stalled": 1,
            "Fleets that are rolling out": 0,
            "Matches on closed nodes": 1,
        }
        shows(monitor, namespace, troubles)
        expected = {"FleetHasNoReadyServer", "FleetIsStalled", "GameServersAreFailing"}
        expected |= {"AutoscalerCannotScale", "AutoscalerIsAtItsMaximum"}
        eventually(lambda: raised(monitor, namespace) >= expected)
        assert raised(monitor, namespace) == expected
        assert "AllocationsAreRefused" in raised(monitor)
        check_that_every_query_has_data(monitor)
        check_the_series_for_agones(monitor)

        # increase() adds half a scrape interval to a series that has ended, which rounds away only in a long one.
        crashes = f'muster_matches_ended_total{{namespace="{namespace}", fleet_name="arena", reason="crashed"}}'
        eventually(lambda: monitor.now(f"count_over_time({crashes}[1h]) >= 16"))

        # A match ends while no controller leads, and the standby then takes over.
        standby.process.send_signal(signal.SIGSTOP)
        try:
            faults.stop("controller")
            set_state(api, namespace, matches[9], "Shutdown")
            eventually(lambda: "MusterHasNoLeader" in raised(monitor))
            assert monitor.shown("Control plane") == {"Control plane": 1}
            assert monitor.shown("Fleets with none") == {}
        finally:
            standby.process.send_signal(signal.SIGCONT)
        taken_over = {
            "Control plane": 2,
            "Servers, by build": {"newest ready": 10, "older in_use": 2},
            "Ended matches, by reason": {"shutdown": 3, "reused": 1, "crashed": 6},
        }
        shows(monitor, namespace, taken_over, fleet="arena")
