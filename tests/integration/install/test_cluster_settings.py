"""The role's settings for Pods, Services, monitoring and network policies, on one simulated node."""

import json
from pathlib import Path

import pytest
import yaml

from ansible_collections.muster.agones.plugins.module_utils._rules.install.objects import (
    CONFIG_MAPS,
    CRDS,
    NETWORK_POLICIES,
    PROMETHEUS_RULES,
    SERVICE_MONITORS,
    SERVICES,
    resource_for,
)
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.objects import labels_of, name_of
from ansible_collections.muster.agones.plugins.module_utils._rules.kube.resources import NAMESPACES, PODS
from tests.support.clusters.api import Api
from tests.support.install.limits import limit_resources
from tests.support.install.playbooks import Operator, installed

pytestmark = pytest.mark.cluster

SYSTEM = "muster-system"
FILES = Path(__file__).parents[3] / "roles/control_plane/files"
ACCOUNTS = resource_for("v1", "ServiceAccount")
OPENSHIFT = resource_for("security.openshift.io/v1", "Constraint")
AWKWARD = 'it\'s: "fine" # $(HOME) é'
MATCHMAKERS = [{"namespaceSelector": {"matchLabels": {"team": "matchmaking"}}}]
SETTINGS = {
    "runtime": "cluster",
    "image": "example.com/muster:1",
    "allocation_api": False,
    "allocator_security": "mtls",
    "controller_replicas": 1,
    "allocator_replicas": 1,
    "ping_replicas": 1,
    "log_level": "warning",
    "allocator_no_capacity_status": 503,
    "ping_http_response": AWKWARD,
    "sidecar_resources": {"limits": {"cpu": "200m"}},
    "allocator_service_annotations": {"older": "kept"},
    "pod_spec": {"nodeSelector": {"example.com/absent": "true"}},
    "pods": {
        "controller": {"host_network": True, "spec": {"nodeSelector": {}}, "env": [{"name": "TZ", "value": "UTC"}]},
        "allocator": {
            "host_network": True,
            "spec": {"nodeSelector": {}},
            "labels": {"team": "games"},
            "annotations": {"note": AWKWARD},
            "ports": {"grpc": "9443", "peers": 9445},
        },
        "ping": {"host_network": True, "spec": {"nodeSelector": {}}},
    },
    "services": {
        "allocator": {
            "type": "LoadBalancer",
            "labels": {"team": "games"},
            "annotations": {"note": AWKWARD},
            "ports": [{"node_port": 30443}, {"name": "grpc", "port": 9090, "app_protocol": "grpc"}],
            "external_traffic_policy": "Local",
            "ip_families": ["IPv4"],
            "ip_family_policy": "PreferDualStack",
            "load_balancer_class": "example.com/internal",
            "load_balancer_ip": "203.0.113.7",
            "load_balancer_source_ranges": ["203.0.113.0/24"],
        },
        "ping_http": {"enabled": False},
        "ping_udp": {"type": "NodePort", "ports": [{"node_port": 30500}], "internal_traffic_policy": "Local"},
    },
    "service_accounts": {
        "controller": {"annotations": {"example.com/role": "games"}},
        "sdk": {"default": {"labels": {"team": "games"}}},
    },
    "monitoring": {
        "service_monitors": True,
        "alert_rules": True,
        "labels": {"release": "kps"},
        "interval": "15s",
        "dashboard": True,
    },
    "network_policies": {"enabled": True, "allocator_from": MATCHMAKERS, "metrics_from": [], "egress": [{}]},
}


def define(api, resource):
    group, version = resource.api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": resource.kind, "plural": resource.plural},
        "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
    }
    api.create(CRDS, None, {"metadata": {"name": f"{resource.plural}.{group}"}, "spec": spec})


def pods_by_service(api):
    return {pod["spec"]["containers"][0]["name"]: pod for pod in api.list(PODS, SYSTEM)}


def selected(api, resource, selector):
    labels = ",".join(f"{key}={value}" for key, value in selector["matchLabels"].items())
    return api.list(resource, SYSTEM, labels=labels)


def check_refusals(api, operator):
    output = operator.fails("install", port_ranges={"default": [7000, 8000], "voice": [7900, 8100]})
    assert "control_plane_port_ranges" in output
    assert "overlap" in output

    define(api, SERVICE_MONITORS)
    assert "alert_rules needs the CRD prometheusrules.monitoring.coreos.com" in operator.fails("install")
    define(api, PROMETHEUS_RULES)

    output = operator.fails("install", resources={"allocator": {"limits": {"memory": "3Gi"}}})
    assert "The Pods of Deployment muster-system/muster-allocator would be refused" in output
    assert "maximum memory usage per Container is 2Gi" in output
    assert "Set control_plane_resources" in output

    assert not installed(api)
    assert not api.get(CRDS, None, "gameservers.agones.dev")


def check_pods(api):
    pods = pods_by_service(api)
    arguments = {service: pod["spec"]["containers"][0]["args"] for service, pod in pods.items()}
    assert sorted(pods) == ["allocator", "controller", "ping"]
    for service, pod in pods.items():
        assert (pod["spec"]["hostNetwork"], pod["spec"]["dnsPolicy"]) == (True, "ClusterFirstWithHostNet")
        assert not {"runAsUser", "runAsGroup", "fsGroup"} & set(pod["spec"]["securityContext"])
        assert "--log-level=warning" in arguments[service]
    assert {"--assigned-user-ids", '--sidecar-resources={"limits": {"cpu": "200m"}}'} < set(arguments["controller"])
    assert pods["controller"]["spec"]["containers"][0]["env"] == [{"name": "TZ", "value": "UTC"}]
    assert "--http-response=" + AWKWARD.replace("$", "$$") in arguments["ping"]

    allocator = pods["allocator"]
    flags = {"--http-unallocated-status-code=503", "--grpc-port=9443", "--peer-port=9445", "--health-port=8121"}
    assert flags < set(arguments["allocator"])
    assert labels_of(allocator)["team"] == "games"
    assert allocator["metadata"]["annotations"].items() >= {"note": AWKWARD, "prometheus.io/port": "8121"}.items()
    assert {each["secret"]["defaultMode"] for each in allocator["spec"]["volumes"] if "secret" in each} == {0o444}
    assert api.get(ACCOUNTS, SYSTEM, "muster-controller")["metadata"]["annotations"] == {"example.com/role": "games"}
    assert labels_of(api.get(ACCOUNTS, "default", "agones-sdk"))["team"] == "games"


def check_services(api):
    allocator = api.get(SERVICES, SYSTEM, "muster-allocator")
    assert allocator["metadata"]["annotations"] == {"older": "kept", "note": AWKWARD}
    assert labels_of(allocator)["team"] == "games"
    wanted = {
        "type": "LoadBalancer",
        "externalTrafficPolicy": "Local",
        "ipFamilyPolicy": "PreferDualStack",
        "loadBalancerClass": "example.com/internal",
        "loadBalancerIP": "203.0.113.7",
        "loadBalancerSourceRanges": ["203.0.113.0/24"],
    }
    assert {key: allocator["spec"][key] for key in wanted} == wanted
    https, grpc = allocator["spec"]["ports"]
    assert (https["port"], https["nodePort"], grpc["port"], grpc["appProtocol"]) == (443, 30443, 9090, "grpc")
    udp = api.get(SERVICES, SYSTEM, "muster-ping-udp")["spec"]
    assert (udp["type"], udp["internalTrafficPolicy"], udp["ports"][0]["nodePort"]) == ("NodePort", "Local", 30500)
    assert not api.get(SERVICES, SYSTEM, "muster-ping-http")


def check_monitoring(api):
    (dashboard,) = api.list(CONFIG_MAPS, SYSTEM, labels="grafana_dashboard=1")
    assert json.loads(dashboard["data"]["muster.json"]) == json.loads((FILES / "dashboard.json").read_text())
    assert api.get(PROMETHEUS_RULES, SYSTEM, "muster")["spec"] == yaml.safe_load((FILES / "alerts.yml").read_text())
    for name in ("muster-controller", "muster-allocator"):
        monitor = api.get(SERVICE_MONITORS, SYSTEM, name)
        (service,), (endpoint,) = selected(api, SERVICES, monitor["spec"]["selector"]), monitor["spec"]["endpoints"]
        assert (name_of(service), service["spec"]["ports"][0]["name"]) == (f"{name}-metrics", endpoint["port"])
        assert (labels_of(monitor)["release"], endpoint["interval"], endpoint["honorLabels"]) == ("kps", "15s", True)


def check_network_policies(api):
    """No node here enforces them, so this checks that each rule names a real port of the Pods that it selects."""
    callers = {}
    for policy in api.list(NETWORK_POLICIES, SYSTEM):
        (pod,) = selected(api, PODS, policy["spec"]["podSelector"])
        ports = {(each["name"], each["protocol"]) for each in pod["spec"]["containers"][0]["ports"]}
        for rule in policy["spec"].get("ingress", ()):
            assert {(each["port"], each["protocol"]) for each in rule["ports"]} <= ports
            callers |= {each["port"]: rule.get("from", "anyone") for each in rule["ports"]}
    allocators = [{"podSelector": {"matchLabels": {"app.kubernetes.io/name": "muster-allocator"}}}]
    anyone = dict.fromkeys(("api", "ping-http", "ping-udp"), "anyone")
    assert callers == {"allocation": MATCHMAKERS, "grpc": MATCHMAKERS, "peers": allocators, **anyone}


@pytest.mark.timeout(600)
def test_settings_are_checked_first_then_applied_and_removed(bare):
    api, operator = Api(bare.kubeconfig), Operator(bare, **SETTINGS)
    api.create(NAMESPACES, None, {"metadata": {"name": SYSTEM}})
    limit_resources(api, SYSTEM)
    define(api, OPENSHIFT)
    check_refusals(api, operator)

    operator.succeeds("install")
    check_pods(api)
    check_services(api)
    check_monitoring(api)
    check_network_policies(api)
    assert operator.succeeds("install") == 0, operator.output

    # The one node has no ports for a further Pod, so this rollout ends only if the old Pods go first.
    fewer = {"monitoring": {"alert_rules": True}, "network_policies": {}, "services": {}}
    operator.succeeds("install", image="example.com/muster:2", assigned_user_ids=False, **fewer)
    assert [pod["spec"]["securityContext"]["runAsUser"] for pod in pods_by_service(api).values()] == [1000] * 3
    assert [len(api.list(kind, SYSTEM)) for kind in (NETWORK_POLICIES, SERVICE_MONITORS, PROMETHEUS_RULES)] == [0, 0, 1]
    assert not api.get(CONFIG_MAPS, SYSTEM, "muster-dashboard")
    assert api.get(SERVICES, SYSTEM, "muster-allocator")["spec"]["type"] == "ClusterIP"

    operator.succeeds("uninstall")
    assert not installed(api)
    assert not api.list(PROMETHEUS_RULES, SYSTEM)
